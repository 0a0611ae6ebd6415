"""Integrated GPUs, and the Jetsons up to JetPack 5, which have no NVML."""

from __future__ import annotations

import re

from ..._host import Host
from ..._records import Device, VendorReport
from ..plugin import Reader, Reading

TEGRA_NAME = re.compile(r"\(nvgpu\)|\bThor\b")
INTEGRATED_NAME = re.compile(rf"{TEGRA_NAME.pattern}|\bGB10\b")


def is_jetson(host: Host) -> bool:
    return host.exists("/etc/nv_tegra_release") or host.read("/sys/devices/soc0/family") == "Tegra"


def system_memory_mib(host: Host) -> int | None:
    match = re.search(r"^MemTotal:\s*(\d+) kB", host.read("/proc/meminfo") or "", re.MULTILINE)
    return int(match.group(1)) // 1024 if match else None


class BoardReader(Reader):
    """What the board's own files say of its one GPU."""

    def __init__(self, host: Host) -> None:
        self._host = host

    def inventory(self) -> VendorReport:
        name = (self._host.read("/proc/device-tree/model") or "").strip("\0") or None
        chip = re.search(r"orin|xavier|tx\d|nano", (name or "").lower())
        device = Device("nvidia", 0, name=name, model=chip.group() if chip else None, cdi_id="0")
        device.integrated = device.unified_memory = True
        device.memory_mib = system_memory_mib(self._host)
        return VendorReport("nvidia", [device], details={"platform": "tegra"})

    def usage(self) -> list[Reading]:
        return []
