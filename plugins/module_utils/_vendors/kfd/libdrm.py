"""libdrm's marketing names: from its table, which anyone can read, or from the library, which opens the card."""

from __future__ import annotations

import ctypes
import os
import re
from collections.abc import Iterable, Mapping

from ..._host import Host
from ..._pci import PciFunction
from ..native import CallError, Library, text


def table_name(host: Host, tables: Iterable[str], function: PciFunction) -> str | None:
    revision = host.read_int(f"{function.path}/revision", 16)
    if function.device_id is None or revision is None:
        return None
    row = re.compile(rf"^{function.device_id:04X},\s*{revision:02X},[ \t]*(.*)", re.MULTILINE)
    matches = (row.search(host.read(host.resolve(table)) or "") for table in tables)
    return next((text(match.group(1)) for match in matches if match), None)


def marketing_names(library: Library, render_nodes: Mapping[str, str]) -> dict[str, str | None]:
    """Both by PCI address."""
    if not library.has("amdgpu_get_marketing_name"):
        return {}
    library.handle.amdgpu_get_marketing_name.restype = ctypes.c_char_p
    return {address: _marketing_name(library, path) for address, path in render_nodes.items()}


def _marketing_name(library: Library, path: str) -> str | None:
    major, minor, device = ctypes.c_uint32(), ctypes.c_uint32(), ctypes.c_void_p()
    try:
        # Left open: the process ends with the answer.
        descriptor = os.open(path, os.O_RDWR)
        library.call("amdgpu_device_initialize", descriptor, *map(ctypes.byref, (major, minor, device)))
    except (OSError, CallError):
        return None
    return text(library.handle.amdgpu_get_marketing_name(device))
