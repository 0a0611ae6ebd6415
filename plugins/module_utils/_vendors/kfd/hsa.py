"""Product names from the HSA runtime. Without access to /dev/kfd and the render nodes it lists no card."""

from __future__ import annotations

import ctypes
import os

from ..._pci import format_address
from ..native import Library, text

_DEVICE_TYPE, _GPU = 17, 1
_LOCATION = 0xA006  # 32 bits: the domain is not in it
_PRODUCT_NAME = 0xA009
_DOMAIN = 0xA00F
_Visitor = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_uint64, ctypes.c_void_p)


def product_names(library: Library) -> dict[str, str | None]:
    """By PCI address."""
    agents: list[ctypes.c_uint64] = []

    def visit(agent: int, _data: int) -> int:
        agents.append(ctypes.c_uint64(agent))
        return 0

    def number(agent: ctypes.c_uint64, attribute: int) -> int:
        value = ctypes.c_uint32()
        library.call("hsa_agent_get_info", agent, attribute, ctypes.byref(value))
        return value.value

    os.environ.pop("ROCR_VISIBLE_DEVICES", None)
    library.call("hsa_init")
    library.call("hsa_iterate_agents", _Visitor(visit), None)
    names = {}
    for agent in agents:
        if number(agent, _DEVICE_TYPE) == _GPU:
            location, name = number(agent, _LOCATION), ctypes.create_string_buffer(256)
            library.call("hsa_agent_get_info", agent, _PRODUCT_NAME, name)
            address = format_address(number(agent, _DOMAIN), location >> 8 & 0xFF, location >> 3 & 0x1F, location & 7)
            names[address] = text(name.value)
    return names
