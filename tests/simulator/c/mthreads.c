/* libmtml. A value that the description leaves out is "not supported". Instances are devices past "count". */
#include "mthreads_types.h"
#include "sim.h"

enum { OK, INVALID_ARGUMENT = 3, NOT_SUPPORTED, TOO_SMALL = 6, NOT_FOUND };

/* Wider than 32 bits and of a kind, so that a handle passed as an int, or in another's place, is caught. */
enum { LIBRARY = 0x71, SYSTEM, DEVICE, GPU, MEMORY };
#define HANDLE(kind, device) ((void *)sim_answer((long)(kind) << 40 | (device)))
#define KIND(handle) ((unsigned long)(handle) >> 40)
#define NUMBER(handle) ((int)((long)(handle) & 0xffff))

#define ABOUT_HOST(kind) if (KIND(handle) != kind) return INVALID_ARGUMENT; ENTER(HOST)
#define ABOUT(kind) if (KIND(handle) != kind) return INVALID_ARGUMENT; int device = NUMBER(handle); ENTER(device)
#define NEEDS(key) if (!sim_has(device, key)) return NOT_SUPPORTED
#define VALUE(key) sim_int(device, key)
#define NUMBER_GETTER(name, kind, type, key) \
    API int name(void *handle, type *out) { ABOUT(kind); NEEDS(key); *out = VALUE(key); return OK; }
#define TEXT_GETTER(name, key, least) \
    API int name(void *handle, char *out, unsigned size) { ABOUT(DEVICE); return text(device, key, out, size, least); }
#define PART_GETTER(name, kind) API int name(void *handle, void **out) { ABOUT(DEVICE); *out = HANDLE(kind, device); return OK; }
#define RELEASE(name, kind) API int name(void *handle) { return KIND(handle) == kind ? OK : INVALID_ARGUMENT; }

static int text(int device, const char *key, char *out, unsigned size, unsigned least) {
    NEEDS(key);
    if (size < least) return TOO_SMALL;
    sim_text(device, key, out, size);
    return OK;
}

static long long numbered(int device, const char *name, int number, long long fallback) {
    char key[32];
    snprintf(key, sizeof key, "%s%d", name, number);
    return sim_setting(device, key, fallback);
}

API int mtmlLibraryInit(void **out) { ENTER(HOST); *out = HANDLE(LIBRARY, 0); return OK; }
API int mtmlLibraryInitSystem(void *handle, void **out) { ABOUT_HOST(LIBRARY); *out = HANDLE(SYSTEM, 0); return OK; }
API int mtmlLibraryCountDevice(void *handle, unsigned *out) { ABOUT_HOST(LIBRARY); *out = sim_int(HOST, "count"); return OK; }
API const char *mtmlErrorString(int status) { return status ? "simulated error" : "success"; }

API int mtmlSystemGetDriverVersion(void *handle, char *out, unsigned size) {
    ABOUT_HOST(SYSTEM);
    return text(HOST, "driver_version", out, size, 80);
}

API int mtmlLibraryInitDeviceByIndex(void *handle, unsigned index, void **out) {
    if (KIND(handle) != LIBRARY || index >= sim_setting(HOST, "count", 0)) return INVALID_ARGUMENT;
    ENTER(index);
    *out = HANDLE(DEVICE, index);
    return OK;
}

PART_GETTER(mtmlDeviceInitGpu, GPU)
PART_GETTER(mtmlDeviceInitMemory, MEMORY)
RELEASE(mtmlLibraryShutDown, LIBRARY)
RELEASE(mtmlLibraryFreeSystem, SYSTEM)
RELEASE(mtmlLibraryFreeDevice, DEVICE)
RELEASE(mtmlDeviceFreeGpu, GPU)
RELEASE(mtmlDeviceFreeMemory, MEMORY)

TEXT_GETTER(mtmlDeviceGetName, "name", 32)
TEXT_GETTER(mtmlDeviceGetUUID, "uuid", 48)
TEXT_GETTER(mtmlDeviceGetGpuPath, "gpu_path", 64)
TEXT_GETTER(mtmlDeviceGetPrimaryPath, "card_path", 64)
TEXT_GETTER(mtmlDeviceGetRenderPath, "render_path", 64)
NUMBER_GETTER(mtmlDeviceCountGpuCores, DEVICE, unsigned, "cores")
NUMBER_GETTER(mtmlDeviceGetPowerUsage, DEVICE, unsigned, "milliwatts")
NUMBER_GETTER(mtmlDeviceCountMpcInstances, DEVICE, unsigned, "instances")
NUMBER_GETTER(mtmlMemoryGetTotal, MEMORY, uint64_t, "total")
NUMBER_GETTER(mtmlMemoryGetUsed, MEMORY, uint64_t, "used")
NUMBER_GETTER(mtmlGpuGetUtilization, GPU, unsigned, "utilization")
NUMBER_GETTER(mtmlGpuGetTemperature, GPU, int, "temperature")

API int mtmlDeviceGetSerialNumber(void *handle, unsigned size, char *out) {
    ABOUT(DEVICE);
    return text(device, "serial", out, size, 64);
}

API int mtmlDeviceGetPciInfo(void *handle, PciInfo *out) {
    ABOUT(DEVICE);
    NEEDS("bus");
    *out = (PciInfo){.segment = VALUE("domain"), .bus = VALUE("bus"), .device = VALUE("slot"), .pciMaxWidth = 16};
    sim_text(device, "sbdf", out->sbdf, sizeof out->sbdf);
    return OK;
}

API int mtmlDeviceGetProperty(void *handle, DeviceProperty *out) {
    ABOUT(DEVICE);
    *out = (DeviceProperty){VALUE("property")};
    return OK;
}

API int mtmlMemoryGetEccMode(void *handle, int *current, int *pending) {
    ABOUT(MEMORY);
    NEEDS("ecc_mode");
    *current = VALUE("ecc_mode");
    *pending = !*current;
    return OK;
}

/* Corrected and lifetime errors are never zero: neither makes a card sick. */
API int mtmlMemoryGetEccErrorCounter(void *handle, int error, int counter, int location, uint64_t *out) {
    ABOUT(MEMORY);
    NEEDS("ecc_mode");
    if (location != 1) return INVALID_ARGUMENT;
    *out = error == 1 && counter == 0 ? VALUE("ecc") : 41;
    return OK;
}

API int mtmlDeviceGetTopologyLevel(void *handle, void *other, int *out) {
    ABOUT(DEVICE);
    if (KIND(other) != DEVICE) return INVALID_ARGUMENT;
    *out = sim_answer(numbered(device, "level", NUMBER(other), 5));
    return OK;
}

API int mtmlDeviceGetMtLinkSpec(void *handle, MtLinkSpec *out) {
    ABOUT(DEVICE);
    NEEDS("state0");
    *out = (MtLinkSpec){10500, 56, VALUE("links")};
    return OK;
}

API int mtmlDeviceGetMtLinkState(void *handle, unsigned link, int *out) {
    ABOUT(DEVICE);
    if (numbered(device, "state", link, -1) < 0) return INVALID_ARGUMENT;
    *out = sim_answer(numbered(device, "state", link, 0));
    return OK;
}

static int other_device(int number, void **out) {
    if (number < 0) return NOT_FOUND;
    *out = HANDLE(DEVICE, number);
    return OK;
}

API int mtmlDeviceGetMtLinkRemoteDevice(void *handle, unsigned link, void **out) {
    ABOUT(DEVICE);
    return other_device(numbered(device, "peer", link, -1), out);
}

API int mtmlDeviceGetMpcInstanceByIndex(void *handle, unsigned index, void **out) {
    ABOUT(DEVICE);
    return other_device(numbered(device, "instance", index, -1), out);
}

API int mtmlDeviceGetMpcProfileInfo(void *handle, MpcProfile *out) {
    ABOUT(DEVICE);
    NEEDS("profile");
    *out = (MpcProfile){1, VALUE("cores"), VALUE("total") >> 20};
    sim_text(device, "profile", out->name, sizeof out->name);
    return OK;
}
