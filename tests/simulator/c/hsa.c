/* A simulated libhsa-runtime64.so.1. The first agent is the processor, with no PCI address. */
#include "kfd_common.h"

enum { OK, INVALID = 0x1001 };
#define PROCESSOR 0x7f0000000000ULL /* handles are wider than an int */

API int hsa_init(void) { ENTER(HOST); return OK; }

API int hsa_iterate_agents(int (*visit)(uint64_t, void *), void *data) {
    ENTER(HOST);
    int cards = getenv("ROCR_VISIBLE_DEVICES") ? 0 : sim_setting(HOST, "count", 0), status = OK;
    for (int agent = 0; agent <= cards && !status; agent++) status = visit(PROCESSOR + agent, data);
    return status;
}

API int hsa_agent_get_info(uint64_t agent, int attribute, void *out) {
    if (agent < PROCESSOR) return INVALID;
    int device = agent - PROCESSOR - 1;
    ENTER(device);
    uint32_t *number = out;
    if (attribute == 17) return *number = agent != PROCESSOR, OK;
    if (agent == PROCESSOR) return INVALID;
    switch (attribute) {
    case 0: strcpy(out, "gfx"), sim_text(device, "gfx", (char *)out + 3, 61); break;
    case 0xA000: *number = sim_int(device, "device_id"); break;
    case 0xA002: *number = sim_int(device, "cores"); break;
    case 0xA006: *number = sim_int(device, "location"); break;
    case 0xA009: sim_text(device, "name", out, 64); break;
    case 0xA00F: *number = sim_int(device, "domain"); break;
    case 0xA011: snprintf(out, 21, "GPU-%016llx", unique_id(device)); break;
    default: return INVALID;
    }
    return OK;
}
