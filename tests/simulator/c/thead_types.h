/* T-Head's form of the NVML structs. */
#pragma once
#define WITH_GLOBAL_PPU_ID
#include "nvml_types.h"
