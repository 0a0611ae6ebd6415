"""rocm-smi, of which Hygon's library is a fork with the same file name. Devices are matched by address, never index."""

from __future__ import annotations

import ctypes
from collections import Counter
from typing import Any

from ..._pci import format_address
from ..native import CallError, Library, checked_count, text

LIBRARY = "librocm_smi64.so"
MEANINGS = {
    1: "invalid arguments",
    2: "not supported",
    3: "file error",
    4: "no permission",
    6: "internal exception",
    8: "initialisation error",
    9: "not implemented",
    10: "not found",
    14: "no data",
    15: "unexpected data",
    16: "busy",
}
_ABSENT = (None, 2, 9)  # an older library, or a card without the feature
_PARTITION_BITS = 0xF << 28
_TEXT_SIZE = 256


class ErrorCount(ctypes.Structure):
    """As the newer library writes it. The older one stops after two fields."""

    _fields_ = (
        ("correctable", ctypes.c_uint64),
        ("uncorrectable", ctypes.c_uint64),
        ("deferred", ctypes.c_uint64),
        ("reserved", ctypes.c_uint64 * 5),
    )


class RsmiDevice:
    """Calls about one device. One that fails gives None, and is kept in `errors` unless it is just not supported."""

    def __init__(self, library: Library, index: int) -> None:
        self._library = library
        self.index = index
        self.errors: list[CallError] = []

    def call(self, name: str, *arguments: object) -> bool:
        try:
            self._library.call(f"rsmi_{name}", self.index, *arguments)
        except CallError as error:
            if error.status not in _ABSENT:
                self.errors.append(error)
            return False
        return True

    def number(self, name: str, c_type: Any, *arguments: object) -> int | None:
        value = c_type()
        return int(value.value) if self.call(name, *arguments, ctypes.byref(value)) else None

    def text(self, name: str) -> str | None:
        buffer = ctypes.create_string_buffer(_TEXT_SIZE)
        return text(buffer.value) if self.call(name, buffer, ctypes.c_size_t(_TEXT_SIZE)) else None

    def address(self) -> str | None:
        """None for a card's later partitions."""
        packed = self.number("dev_pci_id_get", ctypes.c_uint64)
        if not packed or packed & _PARTITION_BITS:
            return None
        return format_address(packed >> 32, packed >> 8 & 0xFF, packed >> 3 & 0x1F, packed & 7)


def open_devices(library: Library) -> dict[str, RsmiDevice]:
    """Start the library. The devices are by PCI address, less any whose address is given twice."""
    library.call("rsmi_init", ctypes.c_uint64(0))
    count = ctypes.c_uint32()
    library.call("rsmi_num_monitor_devices", ctypes.byref(count))
    devices = [RsmiDevice(library, index) for index in range(checked_count("rsmi_num_monitor_devices", count.value))]
    addresses = [device.address() for device in devices]
    times = Counter(addresses)
    return {address: device for address, device in zip(addresses, devices) if address and times[address] == 1}


def asic_names(library: Library) -> dict[str, str | None]:
    return {address: device.text("dev_name_get") for address, device in open_devices(library).items()}
