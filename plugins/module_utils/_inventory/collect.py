"""Takes a host's inventory: scan the bus, and go on only for the vendors that are there."""

from __future__ import annotations

from collections.abc import Iterable

from .._host import Host
from .._pci import PCI_DEVICES
from .._records import Inventory, Problem
from .._vendor_table import VENDORS, WSL_NODE
from . import bus


def collect(
    host: Host,
    vendors: Iterable[str] = VENDORS,
    *,
    usage: bool = False,
    topology: bool = False,
    timeout: float = 60,
) -> Inventory:
    """A driver's fault is a problem in the result, never an error."""
    inventory = Inventory(wsl=host.exists(WSL_NODE))
    mounted = bool(host.entries("/sys"))
    rows = [VENDORS[name] for name in vendors] if mounted else []
    functions = bus.scan(host, (row.pci_vendor for row in rows))
    present = {}
    for row in rows:
        own = [function for function in functions if function.vendor_id == row.pci_vendor]
        if any(function.class_code.startswith(row.pci_classes) for function in own) or bus.is_bypassed(host, row):
            present[row.name] = own
    if present:
        from .survey import survey

        inventory.reports = survey(host, present, usage=usage, topology=topology, timeout=timeout)
    if not (inventory.reports or (inventory.wsl and mounted) or host.exists(PCI_DEVICES)):
        where = host.outside(PCI_DEVICES)
        message = (
            f"{where} does not exist, so no card can be seen. Mount sysfs, or set root to where the host is mounted."
        )
        inventory.problems.append(Problem("no_sysfs", message))
    inventory.problems.extend(problem for report in inventory.reports.values() for problem in report.problems)
    return inventory
