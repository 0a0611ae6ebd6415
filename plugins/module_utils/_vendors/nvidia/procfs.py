"""What NVIDIA's kernel driver tells under /proc, with no library."""

from __future__ import annotations

import re
from functools import cached_property

from ..._host import Host
from ..._records import Device
from ..nvml.kernel_list import listed_devices, read_fields


def known_devices(host: Host) -> list[Device]:
    return listed_devices(host, "nvidia", "/proc/driver/nvidia/gpus", "GPU UUID")


class Capabilities:
    """The nodes in /dev/nvidia-caps that open one MIG instance."""

    def __init__(self, host: Host) -> None:
        self._host = host

    @cached_property
    def _minors(self) -> dict[str, str]:
        table = self._host.read("/proc/driver/nvidia-caps/mig-minors") or ""
        return dict(re.findall(r"^(\S+) (\d+)$", table, re.MULTILINE))

    def nodes(self, parent_minor: int | None, gpu_instance: int, compute_instance: int) -> list[str] | None:
        paths = (f"gi{gpu_instance}/access", f"gi{gpu_instance}/ci{compute_instance}/access")
        minors = [self._minor(f"gpu{parent_minor}", path) for path in paths]
        return [f"/dev/nvidia-caps/nvidia-cap{minor}" for minor in minors] if all(map(str.isdecimal, minors)) else None

    def _minor(self, gpu: str, path: str) -> str:
        # The table lists every instance that could exist; the tree, where it is there, only those that do.
        tree = f"/proc/driver/nvidia/capabilities/{gpu}/mig"
        if any(entry.startswith("gi") for entry in self._host.entries(tree)):
            return read_fields(self._host, f"{tree}/{path}").get("DeviceFileMinor", "")
        return self._minors.get(f"{gpu}/{path}", "")
