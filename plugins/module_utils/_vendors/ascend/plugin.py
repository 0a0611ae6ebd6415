"""Huawei Ascend: DCMI for the inventory, and /dev/davinciN for containers."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..._host import Host
from ..._pci import PciFunction
from ..._records import VendorReport
from ..plugin import Reader, VendorPlugin
from . import families

if TYPE_CHECKING:
    from ..edits import EditOptions, VendorEdits


class Ascend(VendorPlugin):
    models = families.BY_DEVICE_ID
    kernel_modules = ("drv_pcie_host", "asdrv_pbl")

    def open(self, host: Host, functions: list[PciFunction]) -> Reader:
        from .reader import AscendReader

        return AscendReader(host, functions)

    def container_edits(self, host: Host, report: VendorReport, options: EditOptions) -> VendorEdits:
        from .edits import container_edits

        return container_edits(host, report)
