/* A simulated libnvidia-ml.so.1. MIG instances are devices too, numbered from 1000. */
#define NAME(name) nvml##name
#include "nvml_common.h"

NUMBER_GETTER(DeviceGetArchitecture, unsigned, "architecture")
NUMBER_GETTER(DeviceGetEnforcedPowerLimit, unsigned, "power_limit_mw")
NUMBER_GETTER(DeviceGetMaxMigDeviceCount, unsigned, "mig_slots")
NUMBER_GETTER(DeviceGetGpuInstanceId, unsigned, "gpu_instance")
NUMBER_GETTER(DeviceGetComputeInstanceId, unsigned, "compute_instance")
NUMBER_GETTER(DeviceGetVirtualizationMode, unsigned, "virtualization")

API int nvmlSystemGetCudaDriverVersion(int *out) { ENTER(HOST); *out = sim_int(HOST, "cuda_version"); return OK; }
API int nvmlSystemGetCudaDriverVersion_v2(int *out) { ENTER(HOST); *out = sim_int(HOST, "cuda_version"); return OK; }

API int nvmlDeviceGetCudaComputeCapability(void *handle, int *major, int *minor) {
    DEVICE(handle);
    NEEDS("capability_major");
    *major = sim_int(device, "capability_major");
    *minor = sim_int(device, "capability_minor");
    return OK;
}

API int nvmlDeviceGetTemperatureV(void *handle, Temperature *out) {
    DEVICE(handle);
    if (out->version != 0x0100000C) return STRUCT_VERSION;
    NEEDS("temperature");
    out->temperature = sim_int(device, "temperature");
    return OK;
}

API int nvmlDeviceGetTotalEccErrors(void *handle, unsigned uncorrected, unsigned lifetime, unsigned long long *out) {
    DEVICE(handle);
    NEEDS("ecc_uncorrected");
    /* Corrected and lifetime errors are always there, so that asking for the wrong counter shows. */
    *out = uncorrected && !lifetime ? sim_int(device, "ecc_uncorrected") : 77;
    return OK;
}

API int nvmlDeviceGetRemappedRows(void *handle, unsigned *corrected, unsigned *uncorrected, unsigned *pending, unsigned *failed) {
    DEVICE(handle);
    NEEDS("remap_pending");
    *corrected = 3, *uncorrected = 2;
    *pending = sim_int(device, "remap_pending");
    *failed = sim_int(device, "remap_failed");
    return OK;
}

static int list_processes(int device, const char *kind, unsigned *count, ProcessInfo *out) {
    NEEDS(kind);
    unsigned room = *count, present = sim_setting(device, kind, 0);
    *count = present;
    if (room < present) return INSUFFICIENT_SIZE;
    for (unsigned at = 0; at < present; at++) {
        char pid[40], memory[40];
        snprintf(pid, sizeof pid, "%s.%u.pid", kind, at);
        snprintf(memory, sizeof memory, "%s.%u.memory", kind, at);
        out[at] = (ProcessInfo){sim_int(device, pid), sim_int(device, memory), ~0u, ~0u};
    }
    return OK;
}

#define PROCESS_GETTER(name, kind) \
    API int name(void *handle, unsigned *count, ProcessInfo *out) { DEVICE(handle); return list_processes(device, kind, count, out); }
PROCESS_GETTER(nvmlDeviceGetComputeRunningProcesses_v2, "compute")
PROCESS_GETTER(nvmlDeviceGetComputeRunningProcesses_v3, "compute")
PROCESS_GETTER(nvmlDeviceGetGraphicsRunningProcesses_v2, "graphics")
PROCESS_GETTER(nvmlDeviceGetGraphicsRunningProcesses_v3, "graphics")

#define FILL_FABRIC                                                                  \
    NEEDS("fabric_state");                                                           \
    for (int at = 0; at < 16; at++) out->clusterUuid[at] = sim_int(device, "fabric_cluster") * (at + 1); \
    out->state = sim_int(device, "fabric_state");                                    \
    out->status = sim_int(device, "fabric_status");                                  \
    out->cliqueId = sim_int(device, "fabric_clique");                                \
    return OK

API int nvmlDeviceGetGpuFabricInfo(void *handle, FabricInfo *out) { DEVICE(handle); FILL_FABRIC; }

API int nvmlDeviceGetGpuFabricInfoV(void *handle, FabricInfoV2 *out) {
    DEVICE(handle);
    if (out->version != 0x02000024) return STRUCT_VERSION;
    FILL_FABRIC;
}

API int nvmlDeviceGetMigMode(void *handle, unsigned *current, unsigned *pending) {
    DEVICE(handle);
    NEEDS("mig_mode");
    *current = sim_int(device, "mig_mode");
    *pending = !*current;
    return OK;
}

API int nvmlDeviceGetMigDeviceHandleByIndex(void *handle, unsigned slot, void **out) {
    DEVICE(handle);
    int instance = 1000 + device * 10 + slot;
    if (!sim_has(instance, "uuid")) return NOT_FOUND;
    *out = (void *)sim_answer((long)HANDLE(instance));
    return OK;
}

#define LINK(field)                                                  \
    DEVICE(handle);                                                  \
    NEEDS("links");                                                  \
    if (link >= sim_setting(device, "links", 0)) return INVALID_ARGUMENT; \
    char key[40];                                                    \
    snprintf(key, sizeof key, "link.%u.%s", link, field)

API int nvmlDeviceGetNvLinkState(void *handle, unsigned link, unsigned *out) { LINK("up"); *out = sim_int(device, key); return OK; }
API int nvmlDeviceGetNvLinkRemoteDeviceType(void *handle, unsigned link, unsigned *out) { LINK("type"); *out = sim_int(device, key); return OK; }
API int nvmlDeviceGetNvLinkRemotePciInfo_v2(void *handle, unsigned link, PciInfo *out) { LINK("peer"); NEEDS(key); fill_pci(device, key, out); return OK; }

API int nvmlDeviceGetP2PStatus(void *handle, void *other, unsigned capability, unsigned *out) {
    DEVICE(handle);
    return capability == 2 ? pair_value(device, "nvlink_p2p", other, out) : INVALID_ARGUMENT;
}
