"""Every vendor's simulator. Each module has the same few names, so that one test can run on all of them.

cards(count)                     dataclasses with index, uuid, address, name, memory_mib and memory_used_mib
install(host, cards, old=False)  lays out the driver; returns its SimulatedLibrary, or None if it needs none
own_nodes(card), SHARED_NODES    {path in a container: (major, minor)}
START, METRIC_CALLS              the library's init function; those that only a usage query may call
"""

import importlib

from ansible_collections.gpufleet.core.plugins.module_utils._vendor_table import VENDORS


def simulator(vendor):
    return importlib.import_module(f"tests.simulator.{vendor}")


NAMES = list(VENDORS)
