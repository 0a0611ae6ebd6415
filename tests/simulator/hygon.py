"""Simulated Hygon cards: K100_AI, with the figures of a real host.

By default sysfs has only what Hygon's own tools are known to read, so that the rest must come from the library, which
lists the cards in another order.
"""

from tests.simulator import drm, kfd

START = "rsmi_init"
METRIC_CALLS = (
    "rsmi_dev_memory_usage_get",
    "rsmi_dev_busy_percent_get",
    "rsmi_dev_temp_metric_get",
    "rsmi_dev_power_get",
    "rsmi_dev_power_ave_get",
    "rsmi_dev_ecc_count_get",
)
NEWER_CALLS = ("rsmi_dev_cu_num_get", "rsmi_dev_power_get", "rsmi_topo_is_hylink")
SHARED_NODES = {"/dev/kfd": kfd.KFD_NODE, "/dev/mkfd": (236, 0)}
HYHAL_LIBRARIES = "/opt/hyhal/lib"
own_nodes = kfd.own_nodes


def cards(count):
    return [
        kfd.Card(
            index=index,
            address=f"0020:{0x07 + 0x13 * index:02x}:00.0",
            unique_id=0x0700F95CEE823041 + index * 0x1100000000000B00,
            drm_card=80 + (index + 1) % count,
            render=208 + count - 1 - index,
            kfd_order=(index + 2) % count,
            name="K100_AI",
            vendor_id=0x1D94,
            device_id=0x6210,
            class_code=0x0B40,
            gfx_version=90208,
            cores=120,
            memory_mib=65520,
            power_limit_w=400,
            memory_used_mib=2 + 700 * index,
            utilization=4 + 9 * index,
            temperature=60 + index,
            power_w=104 + 3 * index,
            serial=f"TPXS30000210{601 + index:04}",
        )
        for index in range(count)
    ]


def install(host, cards, old=False, *, driver=None, amdgpu_files=False, pci_ids=True, library_order=None):
    module = "hydcu" if old else "hycu"
    host.add_module(module, None if old else "6.3.8")
    for card in cards:
        kfd.add_card(host, card, driver or module, module)
        if amdgpu_files:
            kfd.add_amdgpu_files(host, card)
    kfd.add_topology(host, cards, banks=False)
    host.add_major("mkfd", SHARED_NODES["/dev/mkfd"][0])
    host.add_node("/dev/mkfd", *SHARED_NODES["/dev/mkfd"], 0o660, drm.VIDEO_GID)
    host.write("/opt/dtk-24.04.3/.info/version-dev", "24.04.3")
    host.link("/opt/dtk", "dtk-24.04.3")
    if pci_ids:
        kfd.add_pci_ids(host, cards)
    library = kfd.install_rsmi(host, HYHAL_LIBRARIES, library_order or cards[::-1], old=old)
    if old:
        library.remove(*NEWER_CALLS)
    return library
