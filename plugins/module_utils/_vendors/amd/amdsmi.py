"""The ASIC's name from amd-smi. Its structs change with each release, but always begin with that name."""

from __future__ import annotations

import ctypes

from ..._pci import format_address
from ..native import Library, checked_count, text

LIBRARY = "libamd_smi.so"
ASIC_INFO_SIZE = 4096  # far more than any release writes
_GPUS = 2


def asic_names(library: Library) -> dict[str, str | None]:
    """By PCI address."""
    library.call("amdsmi_init", ctypes.c_uint64(_GPUS))
    names = {}
    for socket in _handles(library, "amdsmi_get_socket_handles"):
        for processor in _handles(library, "amdsmi_get_processor_handles", socket):
            packed, info = ctypes.c_uint64(), ctypes.create_string_buffer(ASIC_INFO_SIZE)
            library.call("amdsmi_get_gpu_device_bdf", processor, ctypes.byref(packed))
            library.call("amdsmi_get_gpu_asic_info", processor, info)
            bdf = packed.value
            names[format_address(bdf >> 16, bdf >> 8 & 0xFF, bdf >> 3 & 0x1F, bdf & 7)] = text(info.value)
    return names


def _handles(library: Library, symbol: str, *owner: ctypes.c_void_p) -> list[ctypes.c_void_p]:
    count = ctypes.c_uint32()
    library.call(symbol, *owner, ctypes.byref(count), None)
    handles = (ctypes.c_void_p * checked_count(symbol, count.value))()
    library.call(symbol, *owner, ctypes.byref(count), handles)
    return [ctypes.c_void_p(handle) for handle in handles[: count.value]]
