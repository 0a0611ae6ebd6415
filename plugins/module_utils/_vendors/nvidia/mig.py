"""MIG instances."""

from __future__ import annotations

from collections.abc import Iterator

from ..._records import Device, Partition
from ..native import text
from ..nvml.binding import NOT_FOUND, Queries
from ..nvml.reader import memory_mib
from .procfs import Capabilities

_MAX_SLOTS = 64


def instances(parent: Queries) -> Iterator[tuple[int, Queries]]:
    """Each instance with its slot. An empty slot is not the end of the list."""
    for slot in range(min(parent.get("DeviceGetMaxMigDeviceCount") or 0, _MAX_SLOTS)):
        handle = parent.get("DeviceGetMigDeviceHandleByIndex", slot)
        if handle is not None:
            yield slot, Queries(parent.nvml, handle)
        elif parent.status == NOT_FOUND:
            parent.errors.pop()


def partitions(device: Device, parent: Queries, capabilities: Capabilities) -> list[Partition]:
    found = []
    for slot, queries in instances(parent):
        # The name ends in the profile; the call that gives the profile outright needs privilege.
        profile = (text(queries.get("DeviceGetName")) or "").partition(" MIG ")[2]
        partition = Partition(text(queries.get("DeviceGetUUID")), profile or None, memory_mib(queries))
        ids = (device.minor_number, queries.get("DeviceGetGpuInstanceId"), queries.get("DeviceGetComputeInstanceId"))
        nodes = None if None in ids else capabilities.nodes(*ids)  # type: ignore[arg-type]
        if nodes and device.device_nodes:
            partition.device_nodes = [*device.device_nodes, *nodes]
            partition.cdi_id = f"{device.index}:{slot}"
        found.append(partition)
    return found
