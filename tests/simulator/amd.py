"""Simulated AMD cards: MI300X, with the figures of a real host. Address, KFD, card and render order all differ."""

from dataclasses import replace

from tests.simulator import kfd
from tests.simulator.library import SimulatedLibrary

START = None
METRIC_CALLS = ()
SHARED_NODES = {"/dev/kfd": kfd.KFD_NODE}
ROCM_LIBRARIES = "/opt/rocm/lib"
DRIVER_VERSION = "6.10.5"
own_nodes = kfd.own_nodes

MODELS = {
    "mi300x": {},
    "rx7800xt": {
        "name": "AMD Radeon RX 7800 XT",
        "device_id": 0x747E,
        "revision": 0xC8,
        "class_code": 0x0300,
        "gfx_version": 110001,
        "cores": 60,
        "memory_mib": 16368,
        "power_limit_w": 236,
        "hive": 0,
        "modes": None,
        "serial": None,
    },
    "raphael": {
        "name": "Raphael",
        "device_id": 0x164E,
        "class_code": 0x0300,
        "gfx_version": 100306,
        "cores": 2,
        "memory_mib": 31200,
        "hive": 0,
        "modes": None,
        "serial": None,
        "unique_id": 0,
    },
}


def cards(count, model="mi300x"):
    made = (
        kfd.Card(
            index=index,
            address=f"0010:{0x06 + 0x18 * index:02x}:00.0",
            unique_id=0x0CEE36DDC4255115 + index * 0x1B00000000000A01,
            drm_card=1 + 8 * ((index + 1) % count),
            render=128 + 8 * (count - 1 - index),
            kfd_order=(index + 2) % count,
            name="AMD Instinct MI300X OAM",
            vendor_id=0x1002,
            device_id=0x74A1,
            class_code=0x1200,
            gfx_version=90402,
            cores=304,
            memory_mib=196592,
            power_limit_w=750,
            memory_used_mib=284 + 1000 * index,
            utilization=5 + 7 * index,
            temperature=34 + index,
            power_w=132 + 9 * index,
            serial=f"69241700{4310 + index}",
            numa=index // 4,
            hive=0x1D1523C4B5A69788,
            modes=("SPX", "NPS1"),
        )
        for index in range(count)
    )
    return [replace(card, **MODELS[model]) for card in made]


def install(host, cards, old=False, pci_ids=True):
    """Only the kernel's side: nothing of ROCm. The old driver is the kernel's own, which has no version."""
    host.add_module("amdgpu", None if old else DRIVER_VERSION)
    for card in cards:
        kfd.add_card(host, card, "amdgpu", "amdgpu", platform_devices=7 if card.modes else 0)
        kfd.add_amdgpu_files(host, card, old)
    kfd.add_topology(host, cards, old)
    if pci_ids:
        kfd.add_pci_ids(host, cards)


def install_amdsmi(host, cards, names=None, old=False, unsupported=()):
    """ROCm 7.0's library, or with `old` 6.0's. `unsupported` are further symbols, which only say that they are."""
    values = {**kfd.description(cards, names), "old": old, "driver_version": DRIVER_VERSION}
    aliases = (f"-Wl,--defsym={symbol}=amdsmi_not_supported" for symbol in unsupported)
    return SimulatedLibrary(host, f"{ROCM_LIBRARIES}/libamd_smi.so", "amdsmi.c", "libamd_smi.so", values, *aliases)
