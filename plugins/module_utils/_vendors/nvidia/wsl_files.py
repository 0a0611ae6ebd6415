"""The driver's files on WSL2, where Windows provides them."""

from __future__ import annotations

from ..._errors import GpufleetError
from ..._host import Host
from ..edits import Mount
from .libraries import DriverFiles, find_libraries

_LOADERS = "/usr/lib/wsl/lib"
_STORES = "/usr/lib/wsl/drivers"
_DXCORE = "libdxcore.so"


def find_files(host: Host) -> DriverFiles:
    """The libraries in `lib` ask dxcore for the active driver store and load the real ones from there.

    Windows keeps old stores, and only dxcore knows the active one, so every NVIDIA store is mounted.
    """
    stores = [f"{_STORES}/{name}" for name in host.entries(_STORES) if host.exists(f"{_STORES}/{name}/libcuda.so.1.1")]
    libraries = find_libraries(
        host, [_LOADERS], lambda name: name == _DXCORE or (name.startswith(("libcuda", "libnv")) and ".so" in name)
    )
    if not stores or all(library.name != _DXCORE for library in libraries):
        missing = f"{_LOADERS}/{_DXCORE}" if stores else f"{_STORES}/*/libcuda.so.1.1"
        raise GpufleetError(f"{missing} is missing. Update the driver in Windows, then run `wsl --shutdown` there.")
    others = [Mount(f"{_LOADERS}/{_DXCORE}")]
    for store in stores:
        others += [Mount(f"{store}/{name}", optional=True) for name in host.entries(store) if _is_driver_file(name)]
    others += [Mount(f"{place}/nvidia-smi", "/usr/bin/nvidia-smi", optional=True) for place in (_LOADERS, *stores)]
    return DriverFiles(libraries, others)


def _is_driver_file(name: str) -> bool:
    return name == "nvidia-smi" or ".so." in name or name.endswith((".so", ".bin", ".dll"))
