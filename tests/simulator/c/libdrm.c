/* A simulated libdrm_amdgpu.so.1. It knows a card by the name of the file that the caller opened. */
#include <errno.h>

#include "kfd_common.h"

#define FIRST_HANDLE 0x7f0000000000ULL /* wider than an int */

API int amdgpu_device_initialize(int descriptor, uint32_t *major, uint32_t *minor, void **handle) {
    ENTER(HOST);
    char link[64], path[1024] = "", render[32], card[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    if (readlink(link, path, sizeof path - 1) < 0) return -EBADF;
    const char *name = strrchr(path, '/');
    for (int device = 0; device < sim_setting(HOST, "count", 0); device++) {
        snprintf(render, sizeof render, "/renderD%lld", sim_setting(device, "render", 0));
        snprintf(card, sizeof card, "/card%lld", sim_setting(device, "drm_card", 0));
        if (strcmp(name, render) && strcmp(name, card)) continue;
        *major = 3, *minor = 57, *handle = (void *)(FIRST_HANDLE + device);
        return 0;
    }
    return -ENODEV;
}

API const char *amdgpu_get_marketing_name(void *handle) {
    static char name[129];
    if ((uintptr_t)handle < FIRST_HANDLE) raise(SIGSEGV);
    int device = (uintptr_t)handle - FIRST_HANDLE;
    if (sim_enter(__func__, device) || !sim_has(device, "name")) return NULL;
    sim_text(device, "name", name, sizeof name - 1);
    return name;
}

API int amdgpu_query_gpu_info(void *handle, void *out) { ENTER(HOST); return -ENOSYS; }
API int amdgpu_device_deinitialize(void *handle) { ENTER(HOST); return 0; }
