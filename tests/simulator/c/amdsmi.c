/* A simulated libamd_smi.so with one processor to a socket. With `old`, the ASIC's struct is ROCm 6.0's short one. */
#include "kfd_common.h"

enum { OK, INVALID, NOT_SUPPORTED };
#define FIRST_HANDLE 0x7f0000000000ULL /* wider than an int */

#define DEVICE(handle)                                     \
    if ((uintptr_t)handle < FIRST_HANDLE) return INVALID;  \
    int device = (uintptr_t)handle - FIRST_HANDLE;         \
    ENTER(device)

API int amdsmi_not_supported(void) { return NOT_SUPPORTED; }
API int amdsmi_init(uint64_t flags) { ENTER(HOST); return flags == 2 ? OK : INVALID; }

API int amdsmi_get_socket_handles(uint32_t *count, void **out) {
    ENTER(HOST);
    if (!out) *count = sim_int(HOST, "count");
    for (uint32_t at = 0; out && at < *count; at++) out[at] = (void *)(FIRST_HANDLE + at);
    return OK;
}

API int amdsmi_get_processor_handles(void *socket, uint32_t *count, void **out) {
    DEVICE(socket);
    if (!out) *count = sim_answer(1);
    else if (*count) *out = socket;
    return OK;
}

API int amdsmi_get_gpu_device_bdf(void *handle, uint64_t *out) {
    DEVICE(handle);
    *out = sim_answer(sim_setting(device, "domain", 0) << 16 | sim_setting(device, "location", 0));
    return OK;
}

API int amdsmi_get_gpu_asic_info(void *handle, AsicInfo *out) {
    DEVICE(handle);
    int old = sim_setting(HOST, "old", 0);
    memset(out, 0, old ? 256 : sizeof *out);
    sim_text(device, "name", out->market_name, old ? 64 : sizeof out->market_name);
    if (old) return memcpy((char *)out + 64, "\x02\x10\0\0AMD", 8), OK;
    out->vendor_id = 0x1002, out->device_id = sim_int(device, "device_id");
    out->num_of_compute_units = sim_int(device, "cores");
    out->target_graphics_version = strtoll(sim_find(device, "gfx"), NULL, 16);
    snprintf(out->asic_serial, sizeof out->asic_serial, "%llX", unique_id(device));
    return OK;
}

API int amdsmi_get_gpu_driver_info(void *handle, DriverInfo *out) {
    DEVICE(handle);
    *out = (DriverInfo){.name = "amdgpu"};
    sim_text(HOST, "driver_version", out->version, sizeof out->version);
    return OK;
}

API int amdsmi_get_gpu_vram_usage(void *handle, VramUsage *out) {
    DEVICE(handle);
    *out = (VramUsage){sim_int(device, "memory") >> 20, sim_int(device, "memory_used") >> 20};
    return OK;
}

API int amdsmi_get_power_info(void *handle, PowerInfo *out) {
    DEVICE(handle);
    *out = (PowerInfo){.current_socket_power = sim_int(device, "power_w"), .average_socket_power = 0xFFFF};
    out->power_limit = sim_int(device, "power_limit_w") * 1000000;
    return OK;
}
