"""NVIDIA's inventory, usage and links."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from ..._host import Host
from ..._records import UNADDRESSABLE, Device, Usage, VendorReport
from ..._sizes import MIB
from ..._vendor_table import WSL_NODE
from ..native import CallError, text
from ..nvml.binding import UNAVAILABLE, VERSION_MISMATCH, Queries
from ..nvml.reader import NvmlReader, memory_used_mib
from ..plugin import DriverError, Reading
from ..processes import describe_process
from . import mig, nvlink, procfs
from .fabric import card_fabric
from .library import open_nvml

_ARCHITECTURES = {
    2: "Kepler",
    3: "Maxwell",
    4: "Pascal",
    5: "Volta",
    6: "Turing",
    7: "Ampere",
    8: "Ada",
    9: "Hopper",
    10: "Blackwell",
    13: "Rubin",
}
_TEGRA = re.compile(r"\(nvgpu\)|\bThor\b")
_INTEGRATED = re.compile(rf"{_TEGRA.pattern}|\bGB10\b")
_FIRST_SHARED_MINOR = 254  # nvidia-modeset, then nvidiactl
_UNCORRECTED, _SINCE_LOAD = 1, 0
_UNKNOWN_BYTES = 2**64 - 1


class NvidiaReader(NvmlReader):
    vendor = "nvidia"

    def __init__(self, host: Host, kernel_version: str | None) -> None:
        self._kernel_version = kernel_version
        self._wsl = host.exists(WSL_NODE)
        self._known = procfs.known_devices(host)
        super().__init__(host, open_nvml(host))

    def start_failure(self, error: CallError) -> DriverError:
        if error.status != VERSION_MISMATCH:
            return super().start_failure(error)
        from .mismatch import explain_mismatch

        return DriverError("driver_mismatch", explain_mismatch(self.host, self._kernel_version))

    def inventory(self) -> VendorReport:
        report = super().inventory()
        tegra = any(_TEGRA.search(device.name or "") for device in report.devices)
        report.details["platform"] = "wsl" if self._wsl else "tegra" if tegra else "pci"
        return report

    def complete(self, device: Device, queries: Queries) -> None:
        device.architecture = _ARCHITECTURES.get(queries.get("DeviceGetArchitecture"))
        device.fabric = card_fabric(queries)
        if _INTEGRATED.search(device.name or ""):
            device.integrated = device.unified_memory = True
            if device.details["memory_unsupported"]:
                device.memory_mib = _system_memory_mib(self.host)
        if self._wsl:
            # One node stands for all cards, so there is no name for a single one.
            device.device_nodes, device.cdi_id = [WSL_NODE], "all"
        elif not _TEGRA.search(device.name or ""):  # a Jetson's nodes are all shared, and listed in its CSV files
            self._address(device)
            self._add_partitions(device, queries)

    def _address(self, device: Device) -> None:
        """Name the node by the minor, once the kernel's own list does not contradict the library."""
        by_uuid = [known for known in self._known if known.uuid and known.uuid == device.uuid]
        by_address = [known for known in self._known if known.pci_address == device.pci_address]
        known = (by_uuid if len(by_uuid) == 1 else by_address) or [device]
        device.pci_address = known[0].pci_address
        minors = {device.minor_number, known[0].minor_number} - {None}
        minor = minors.pop() if len(minors) == 1 else None
        if minor is not None and minor < _FIRST_SHARED_MINOR:
            device.minor_number, device.device_nodes = minor, [f"/dev/nvidia{minor}"]
            node = self.host.node(device.device_nodes[0])
            if node and node.minor not in (None, minor):
                device.reason = f"{device.device_nodes[0]} has the minor number {node.minor}, which is another card's"
        elif len(minors) > 1:
            device.reason = f"NVML gives the minor number {device.minor_number}, the kernel {known[0].minor_number}"
        else:
            device.reason = "the driver gives no usable minor number, and the index does not name a node"
        if device.reason:
            device.state, device.minor_number, device.device_nodes = UNADDRESSABLE, None, []

    def _add_partitions(self, device: Device, queries: Queries) -> None:
        mode = queries.get("DeviceGetMigMode")
        if mode and mode[0] == 1:
            device.cdi_id = None
            device.partitions = mig.partitions(device, queries, self._capabilities)
        elif (mode and mode[0] != 0) or (not mode and queries.status not in UNAVAILABLE):
            device.state, device.reason = UNADDRESSABLE, "the driver does not say whether MIG is on"

    def add_health(self, usage: Usage, queries: Queries) -> None:
        usage.ecc_uncorrected = queries.get("DeviceGetTotalEccErrors", _UNCORRECTED, _SINCE_LOAD)
        _corrected, _uncorrected, pending, failed = queries.get("DeviceGetRemappedRows") or (0, 0, 0, 0)
        if usage.ecc_uncorrected:
            usage.faults.append(f"{usage.ecc_uncorrected} uncorrected ECC errors since the driver was loaded")
        if pending:
            usage.faults.append("a memory row remapping waits for a reset")
        if failed:
            usage.faults.append("a memory row remapping failed")
        answered = usage != Usage() and not queries.errors
        usage.healthy = False if usage.faults else answered or None
        usage.processes = self._processes(queries)

    def readings(self, queries: Queries) -> Iterator[Reading]:
        yield from super().readings(queries)
        if (queries.get("DeviceGetMigMode") or [0])[0] == 1:
            for _slot, instance in mig.instances(queries):
                usage = Usage(memory_used_mib=memory_used_mib(instance), processes=self._processes(instance))
                yield Reading(text(instance.get("DeviceGetUUID")), usage)

    def fast_link(self, one: Device, other: Device) -> str | None:
        (one_ends, one_queries), (other_ends, other_queries) = self._link_ends[one.index], self._link_ends[other.index]
        direct = other.pci_address in one_ends.addresses
        switched = one_ends.switched and other_ends.switched and nvlink.through_switch(one_queries, other_queries)
        return "nvlink" if direct or switched else None

    def _processes(self, queries: Queries) -> list[dict[str, Any]] | None:
        lists = [queries.get(f"DeviceGet{kind}RunningProcesses") for kind in ("Compute", "Graphics")]
        if lists[0] is None:
            return None
        used = {process.pid: process.usedGpuMemory for processes in lists for process in processes or ()}
        return [
            describe_process(self.host, pid, None if size in (None, _UNKNOWN_BYTES) else size // MIB)
            for pid, size in sorted(used.items())
        ]

    @cached_property
    def _capabilities(self) -> procfs.Capabilities:
        return procfs.Capabilities(self.host)

    @cached_property
    def _link_ends(self) -> dict[int | None, tuple[nvlink.Ends, Queries]]:
        return {device.index: (nvlink.link_ends(queries), queries) for device, queries in self.cards}


def _system_memory_mib(host: Host) -> int | None:
    match = re.search(r"^MemTotal:\s*(\d+) kB", host.read("/proc/meminfo") or "", re.MULTILINE)
    return int(match.group(1)) // 1024 if match else None
