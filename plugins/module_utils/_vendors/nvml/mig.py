"""MIG instances, which T-Head's cards have as NVIDIA's do."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from ..._records import UNADDRESSABLE, Device, Partition
from ..native import text
from .binding import NOT_FOUND, UNAVAILABLE, Queries
from .figures import memory_mib

_MAX_SLOTS = 64
_OFF, _ON = 0, 1


def add_partitions(device: Device, parent: Queries, capabilities: Callable[[int, int], list[str] | None]) -> None:
    """`capabilities` gives the nodes that open an instance, from its GPU instance id and its compute instance id."""
    mode = _mode(parent)
    if mode == _ON:
        device.cdi_id = None
        device.partitions = [_partition(device, slot, queries, capabilities) for slot, queries in _instances(parent)]
    elif mode != _OFF:
        device.state, device.reason = UNADDRESSABLE, "the driver does not say whether it is partitioned"


def instances(parent: Queries) -> list[Queries]:
    return [queries for _slot, queries in _instances(parent)] if _mode(parent) == _ON else []


def _mode(parent: Queries) -> int | None:
    current, _pending = parent.get("DeviceGetMigMode") or (_OFF if parent.status in UNAVAILABLE else None, None)
    return current


def _instances(parent: Queries) -> Iterator[tuple[int, Queries]]:
    for slot in range(min(parent.get("DeviceGetMaxMigDeviceCount") or 0, _MAX_SLOTS)):
        handle = parent.get("DeviceGetMigDeviceHandleByIndex", slot)
        if handle is not None:
            yield slot, Queries(parent.nvml, handle)
        elif parent.status == NOT_FOUND:
            parent.errors.pop()  # an empty slot, which is neither a fault nor the end


def _partition(
    device: Device, slot: int, queries: Queries, capabilities: Callable[[int, int], list[str] | None]
) -> Partition:
    # The name ends in the profile; the call that gives the profile outright needs privilege.
    profile = (text(queries.get("DeviceGetName")) or "").partition(" MIG ")[2]
    partition = Partition(text(queries.get("DeviceGetUUID")), profile or None, memory_mib(queries))
    ids = (queries.get("DeviceGetGpuInstanceId"), queries.get("DeviceGetComputeInstanceId"))
    nodes = capabilities(*ids) if device.device_nodes and None not in ids else None
    if nodes:
        partition.device_nodes, partition.cdi_id = [*device.device_nodes, *nodes], f"{device.index}:{slot}"
    return partition
