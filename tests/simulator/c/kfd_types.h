/* The layouts of rocm-smi's and amd-smi's structs. */
#pragma once
#include <stdint.h>

typedef struct { uint64_t correctable, uncorrectable, deferred, reserved[5]; } ErrorCount;

typedef struct {
    char market_name[256];
    uint32_t vendor_id;
    char vendor_name[256];
    uint32_t subvendor_id;
    uint64_t device_id;
    uint32_t rev_id;
    char asic_serial[256];
    uint32_t oam_id, num_of_compute_units;
    uint64_t target_graphics_version;
    uint32_t subsystem_id, reserved[21];
} AsicInfo;

typedef struct { char version[256], date[256], name[256]; } DriverInfo;
typedef struct { uint32_t total, used, reserved[2]; } VramUsage;

typedef struct {
    uint64_t socket_power;
    uint32_t current_socket_power, average_socket_power;
    uint64_t voltages[3];
    uint32_t power_limit;
    uint64_t reserved[18];
} PowerInfo;
