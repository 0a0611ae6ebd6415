"""NVIDIA: NVML for the inventory, and /dev/nvidia<minor> for containers."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

from ..._host import Host
from ..._pci import PciFunction
from ..._records import Device, VendorReport
from ..plugin import DriverError, Reader, VendorPlugin
from . import models

if TYPE_CHECKING:
    from ..edits import EditOptions, VendorEdits


class Nvidia(VendorPlugin):
    models = models.BY_DEVICE_ID
    integrated_ids = frozenset({0x2E12})
    kernel_modules = ("nvidia", "nvgpu")
    foreign_drivers = ("nouveau", "nova", "nvidiafb")
    switch_class = "0680"

    def open(self, host: Host, functions: list[PciFunction]) -> Reader:
        from .integrated import BoardReader, is_jetson
        from .reader import NvidiaReader

        try:
            return NvidiaReader(host, self.kernel_version(host))
        except DriverError as error:
            if error.code == "no_library" and not functions and is_jetson(host):
                return BoardReader(host)
            raise

    def container_edits(self, host: Host, report: VendorReport, options: EditOptions) -> VendorEdits:
        from .edits import container_edits

        return container_edits(host, report, options)

    def model(self, device_id: int | None, name: str | None) -> str | None:
        return models.model(device_id, name)

    def kernel_version(self, host: Host) -> str | None:
        banner = (host.read("/proc/driver/nvidia/version") or "").partition("\n")[0]
        match = re.search(r"\s(\d{2,}\.\d+(?:\.\d+)?)(?:\s|$)", banner)
        return match.group(1) if match else super().kernel_version(host)

    def known_devices(self, host: Host) -> list[Device]:
        from .procfs import known_devices

        return known_devices(host)

    def fabric_manager(self, host: Host) -> dict[str, Any] | None:
        from .fabric import fabric_manager

        return fabric_manager(host)
