/* A simulated librocm_smi64.so, with Hygon's additions. */
#include <stdbool.h>

#include "kfd_common.h"

enum { OK, INVALID, NOT_SUPPORTED, INIT_ERROR = 8 };

static bool started;

#define DEVICE(device) \
    do { ENTER(device); if (!started) return INIT_ERROR; if (!sim_has(device, "location")) return INVALID; } while (0)
#define GETTER(name, type, value) API int rsmi_##name(uint32_t device, type *out) { DEVICE(device); *out = sim_answer(value); return OK; }
#define OWN(key) sim_setting(device, key, 0)

API int rsmi_init(uint64_t flags) { ENTER(HOST); started = true; return flags ? INVALID : OK; }
API int rsmi_num_monitor_devices(uint32_t *out) { ENTER(HOST); *out = sim_int(HOST, "count"); return OK; }

GETTER(dev_pci_id_get, uint64_t, OWN("domain") << 32 | OWN("location"))
GETTER(dev_unique_id_get, uint64_t, unique_id(device))
GETTER(dev_drm_render_minor_get, uint32_t, OWN("render"))
GETTER(dev_cu_num_get, int, OWN("cores"))
GETTER(dev_busy_percent_get, uint32_t, OWN("utilization"))

API int rsmi_dev_name_get(uint32_t device, char *out, size_t size) { DEVICE(device); sim_text(device, "name", out, size); return OK; }
API int rsmi_dev_serial_number_get(uint32_t device, char *out, uint32_t size) { DEVICE(device); sim_text(device, "serial", out, size); return OK; }

API int rsmi_dev_memory_total_get(uint32_t device, int type, uint64_t *out) {
    DEVICE(device);
    *out = type ? 1 << 28 : sim_int(device, "memory");
    return OK;
}

API int rsmi_dev_memory_usage_get(uint32_t device, int type, uint64_t *out) {
    DEVICE(device);
    *out = type ? 1 << 27 : sim_int(device, "memory_used");
    return OK;
}

static int microwatts(uint32_t device, uint32_t sensor, const char *key, uint64_t *out) {
    *out = sim_answer(OWN(key) * 1000000);
    return sensor ? INVALID : OK;
}

API int rsmi_dev_power_cap_get(uint32_t device, uint32_t sensor, uint64_t *out) { DEVICE(device); return microwatts(device, sensor, "power_limit_w", out); }
API int rsmi_dev_power_ave_get(uint32_t device, uint32_t sensor, uint64_t *out) { DEVICE(device); return microwatts(device, sensor, "power_w", out); }
API int rsmi_dev_power_get(uint32_t device, uint64_t *out, int *kind) { DEVICE(device); *kind = 1; return microwatts(device, 0, "power_w", out); }

/* Sensors before `first_sensor` are absent. The junction is hotter than the edge, and the regulators hotter still. */
API int rsmi_dev_temp_metric_get(uint32_t device, uint32_t sensor, int metric, int64_t *out) {
    DEVICE(device);
    if (metric || sensor < sim_setting(HOST, "first_sensor", 0)) return NOT_SUPPORTED;
    *out = sim_answer(1000 * (OWN("temperature") + 9 * sensor));
    return OK;
}

API int rsmi_dev_ecc_count_get(uint32_t device, uint64_t block, ErrorCount *out) {
    DEVICE(device);
    if (block != 1) return NOT_SUPPORTED;
    ErrorCount counts = {17, sim_int(device, "ecc_uncorrected"), 5};
    memcpy(out, &counts, sim_setting(HOST, "old", 0) ? 16 : sizeof counts);
    return OK;
}

static bool joined(uint32_t device, uint32_t other, const char *key) { return OWN(key) && OWN(key) == sim_setting(other, key, 0); }

API int rsmi_topo_is_hylink(uint32_t device, uint32_t other, bool *out) {
    DEVICE(device);
    *out = joined(device, other, "hylink");
    return OK;
}

/* Calls a HyLink PCIe. */
API int rsmi_topo_get_link_type(uint32_t device, uint32_t other, uint64_t *hops, int *type) {
    DEVICE(device);
    *hops = 2, *type = sim_answer(joined(device, other, "hive") ? 2 : 1);
    return OK;
}
