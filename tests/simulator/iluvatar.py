"""Simulated Iluvatar MR-V100 cards and their driver."""

from tests.simulator import nvidia
from tests.simulator.library import SimulatedLibrary

MAJOR = 505
START = "nvmlInit_v2"
METRIC_CALLS = (*nvidia.METRIC_CALLS, "ixmlDeviceGetHealth", "ixmlDeviceGetEccErros")
SHARED_NODES = {"/dev/itrctl": (MAJOR, 255)}


def cards(count):
    figures = {"memory_mib": 32768, "power_limit_w": 150, "capability": (7, 1), "cores": 4096, "architecture": None}
    identity = {"name": "Iluvatar MR-V100", "vendor_id": 0x1E3E, "device_id": 0x0002}
    return nvidia.cards(count, seed="iluvatar", first_domain=0x40, **identity, **figures)


def own_nodes(card):
    return {f"/dev/iluvatar{card.minor}": (MAJOR, card.minor)}


def install(host, cards, old=False):
    version = "3.2.0" if old else "4.4.0"
    host.add_module("iluvatar", version)
    nvidia.add_to_bus(host, cards, "iluvatar", class_code=0x1200)
    for nodes in (SHARED_NODES, *map(own_nodes, cards)):
        for path, numbers in nodes.items():
            host.add_node(path, *numbers)
    path = f"/usr/local/corex-{version}/lib64/libixml.so"
    library = SimulatedLibrary(host, path, "iluvatar.c", "libixml.so", nvidia.describe(cards, version, 10020))
    # As its installer does it: an absolute link, which must be followed below the root.
    host.path("/usr/local/corex").unlink(missing_ok=True)
    host.path("/usr/local/corex").symlink_to(f"/usr/local/corex-{version}")
    if old:
        library.remove("nvmlDeviceGetMemoryInfo_v2", "nvmlDeviceGetNumGpuCores")
    return library
