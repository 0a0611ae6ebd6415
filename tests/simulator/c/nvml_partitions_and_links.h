/* The calls that NVIDIA's and T-Head's libraries share. Define FAST_LINK(x) to name the interconnect's calls. */
#pragma once
#include "nvml_common.h"

NUMBER_GETTER(DeviceGetMaxMigDeviceCount, unsigned, "mig_slots")
NUMBER_GETTER(DeviceGetGpuInstanceId, unsigned, "gpu_instance")
NUMBER_GETTER(DeviceGetComputeInstanceId, unsigned, "compute_instance")

API int NAME(DeviceGetTemperatureV)(void *handle, Temperature *out) {
    DEVICE(handle);
    if (out->version != 0x0100000C) return STRUCT_VERSION;
    NEEDS("temperature");
    out->temperature = sim_int(device, "temperature");
    return OK;
}

API int NAME(DeviceGetMigMode)(void *handle, unsigned *current, unsigned *pending) {
    DEVICE(handle);
    NEEDS("mig_mode");
    *current = sim_int(device, "mig_mode");
    *pending = !*current;
    return OK;
}

API int NAME(DeviceGetMigDeviceHandleByIndex)(void *handle, unsigned slot, void **out) {
    DEVICE(handle);
    int instance = 1000 + device * 10 + slot;
    if (!sim_has(instance, "uuid")) return NOT_FOUND;
    if (sim_has(instance, "slot_status")) return sim_setting(instance, "slot_status", 0);
    *out = (void *)sim_answer((long)HANDLE(instance));
    return OK;
}

#define LINK(field)                                                  \
    DEVICE(handle);                                                  \
    NEEDS("links");                                                  \
    if (link >= sim_setting(device, "links", 0)) return INVALID_ARGUMENT; \
    char key[40];                                                    \
    snprintf(key, sizeof key, "link.%u.%s", link, field)

API int FAST_LINK(State)(void *handle, unsigned link, unsigned *out) { LINK("up"); *out = sim_int(device, key); return OK; }
API int FAST_LINK(RemoteDeviceType)(void *handle, unsigned link, unsigned *out) { LINK("type"); *out = sim_int(device, key); return OK; }
API int FAST_LINK(RemotePciInfo_v2)(void *handle, unsigned link, PciInfo *out) { LINK("peer"); NEEDS(key); fill_pci(device, key, out); return OK; }

API int NAME(DeviceGetP2PStatus)(void *handle, void *other, unsigned capability, unsigned *out) {
    DEVICE(handle);
    return capability == 2 ? pair_value(device, "nvlink_p2p", other, out) : INVALID_ARGUMENT;
}
