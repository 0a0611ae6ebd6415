"""What Hygon's library is asked, where its kernel driver does not have AMD's sysfs files."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from typing import Any

from ..._records import Device, Usage
from ..._sizes import MIB
from ..kfd.rsmi import ErrorCount, RsmiDevice
from ..kfd.sensors import MEMORY_BLOCK, add_errors, scaled
from ..kfd.topology import format_uuid

_VRAM = 0
_FIRST_SENSOR = 0
_CHIP_SENSORS = (0, 1)  # edge and junction; 3 to 6 are voltage regulators
_CURRENT = 0
_UMC = 1
_XGMI = 2
_MICRO = 1_000_000
_MAX_ERRORS = 1 << 48  # more is no count, and must not condemn a card


def _mebibytes(device: RsmiDevice, name: str) -> int | None:
    size = device.number(name, ctypes.c_uint64, _VRAM)
    return None if size is None else size // MIB


def _temperature(device: RsmiDevice) -> int | None:
    readings = (device.number("dev_temp_metric_get", ctypes.c_int64, sensor, _CURRENT) for sensor in _CHIP_SENSORS)
    return scaled(next((reading for reading in readings if reading is not None), None), 1000)


def _power(device: RsmiDevice) -> int | None:
    power, kind = ctypes.c_uint64(), ctypes.c_uint32()
    if device.call("dev_power_get", ctypes.byref(power), ctypes.byref(kind)):
        return scaled(power.value, _MICRO)
    return scaled(device.number("dev_power_ave_get", ctypes.c_uint64, _FIRST_SENSOR), _MICRO)


# By the field of Device or Usage that each fills.
FACTS: dict[str, Callable[[RsmiDevice], Any]] = {
    "uuid": lambda device: format_uuid(device.number("dev_unique_id_get", ctypes.c_uint64)),
    "memory_mib": lambda device: _mebibytes(device, "dev_memory_total_get"),
    "serial": lambda device: device.text("dev_serial_number_get"),
    "cores": lambda device: device.number("dev_cu_num_get", ctypes.c_int),
    "power_limit_w": lambda device: scaled(device.number("dev_power_cap_get", ctypes.c_uint64, _FIRST_SENSOR), _MICRO),
}
METRICS: dict[str, Callable[[RsmiDevice], int | None]] = {
    "memory_used_mib": lambda device: _mebibytes(device, "dev_memory_usage_get"),
    "utilization_percent": lambda device: device.number("dev_busy_percent_get", ctypes.c_uint32),
    "temperature_c": _temperature,
    "power_w": _power,
}


def gaps(record: object, queries: dict[str, Any]) -> list[str]:
    return [field for field in queries if getattr(record, field) is None]


def read_facts(record: Device, device: RsmiDevice | None) -> dict[str, Any]:
    if device is None:
        return {"failure": "the library lists no device with its address and render node"}
    facts = {field: FACTS[field](device) for field in gaps(record, FACTS)}
    facts["name"] = record.name or device.text("dev_name_get")
    return {**facts, "failure": str(device.errors[0]) if device.errors else None}


def fill_usage(usage: Usage, device: RsmiDevice) -> None:
    for field in gaps(usage, METRICS):
        setattr(usage, field, METRICS[field](device))
    errors = ErrorCount()
    asked = usage.ecc_uncorrected is None and device.call(
        "dev_ecc_count_get", ctypes.c_uint64(_UMC), ctypes.byref(errors)
    )
    if asked and errors.uncorrectable < _MAX_ERRORS:
        add_errors(usage, MEMORY_BLOCK, errors.uncorrectable)


def fast_link(one: RsmiDevice, other: RsmiDevice) -> str | None:
    # First, because the link's type can say PCIe where there is a HyLink.
    if one.number("topo_is_hylink", ctypes.c_uint8, other.index) == 1:
        return "hylink"
    hops = ctypes.c_uint64()
    kind = one.number("topo_get_link_type", ctypes.c_uint32, other.index, ctypes.byref(hops))
    return "xgmi" if kind == _XGMI else None
