/* Loads the driver's libraries by bare name, as a CUDA program does, and says what it found. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

static void *load(const char *name)
{
    char origin[PATH_MAX], directory[PATH_MAX];
    void *library = dlopen(name, RTLD_NOW);

    if (!library || dlinfo(library, RTLD_DI_ORIGIN, origin) != 0 || !realpath(origin, directory)) {
        fprintf(stderr, "cannot load %s: %s\n", name, dlerror());
        exit(1);
    }
    printf("%s: %s/%s\n", name, directory, name);
    return library;
}

int main(void)
{
    char version[96];

    load("libcuda.so.1");
    void *nvml = load("libnvidia-ml.so.1");
    int (*init)(void) = dlsym(nvml, "nvmlInit_v2");
    int (*get_version)(char *, unsigned) = dlsym(nvml, "nvmlSystemGetDriverVersion");
    int status = init && get_version ? init() : -1;

    if (status == 0)
        status = get_version(version, sizeof version);
    if (status != 0) {
        fprintf(stderr, "NVML failed with %d\n", status);
        return 1;
    }
    printf("driver: %s\n", version);
    return 0;
}
