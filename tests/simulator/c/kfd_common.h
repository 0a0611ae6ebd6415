/* What the libraries of AMD's stack and of its fork share. */
#pragma once
#include "kfd_types.h"
#include "sim.h"

static inline unsigned long long unique_id(int device) {
    return (unsigned long long)sim_setting(device, "unique_high", 0) << 32 | sim_setting(device, "unique_low", 0);
}
