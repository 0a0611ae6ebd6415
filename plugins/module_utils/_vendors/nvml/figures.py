"""NVML's structs and units as our records have them."""

from __future__ import annotations

from typing import Any

from ..._pci import normalise_address
from ..._sizes import MIB
from ..native import text
from .binding import Queries

_MEMORY = ("DeviceGetMemoryInfo_v2", "DeviceGetMemoryInfo")  # version 1 counts the driver's reserve as used


def pci_address(info: Any) -> str | None:
    return (normalise_address(text(info.busId)) or normalise_address(text(info.busIdLegacy))) if info else None


def memory_mib(queries: Queries) -> int | None:
    memory = queries.first(_MEMORY)
    return (memory.total // MIB or None) if memory else None


def memory_used_mib(queries: Queries) -> int | None:
    memory = queries.first(_MEMORY)
    return int(memory.used // MIB) if memory and memory.total else None


def watts(milliwatts: int | None) -> int | None:
    return None if milliwatts is None else round(milliwatts / 1000)
