"""The driver's nodes and files on Jetson boards, where JetPack lists them."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterator

from ..._errors import GpufleetError
from ..._host import Host
from ..edits import Mount, Node
from .libraries import DriverFiles, describe

_LISTS = "/etc/nvidia-container-runtime/host-files-for-container.d"
_LIST_NAMES = ("devices.csv", "drivers.csv", "l4t.csv")
_LIBRARY_DIRECTORIES = ("nvidia", "tegra", "tegra-egl")  # those that JetPack adds to the loader's path


def read_lists(host: Host) -> tuple[DriverFiles, list[Node]]:
    """One list serves every board of a release, so what it names and this board lacks is no fault."""
    nodes, files, links = {}, {}, {}
    for kind, path in _rows(host):
        target = host.resolve(path)
        if kind == "dev":
            if not os.path.isdir(host.outside(target)):
                nodes[path] = Node(path)
        elif kind in ("lib", "dir", "sym"):
            files[target] = Mount(target)
            if host.link_name(path):
                links[path] = target
            elif path != target:  # below a linked directory, such as /lib
                files[path] = Mount(target, path)
    if not nodes or not files:
        raise GpufleetError(
            f"the lists in {_LISTS} name no {'node' if files else 'file'} that exists. "
            "Install JetPack's nvidia-container package."
        )
    real_paths = dict.fromkeys(mount.path for mount in files.values())
    libraries = [library for path in real_paths if _is_library(path) and (library := describe(host, path))]
    # A link in a mounted directory comes with it, and could not be made there: the mount is read-only.
    mounted = tuple(f"{path}/" for path in files)
    named = tuple((target, link) for link, target in links.items() if not link.startswith(mounted))
    return DriverFiles(libraries, list(files.values()), named), list(nodes.values())


def _rows(host: Host) -> Iterator[tuple[str, str]]:
    """Each line is a type and a path, which may be a pattern."""
    for name in _LIST_NAMES:
        for line in (host.read(host.resolve(f"{_LISTS}/{name}")) or "").lstrip("\ufeff").splitlines():
            kind, _, pattern = (part.strip() for part in line.partition(","))
            if pattern.startswith("/") and not kind.startswith("#"):
                matches = sorted(glob.glob(glob.escape(host.outside("")) + pattern))
                paths = (os.path.normpath(match.removeprefix(host.outside(""))) for match in matches)
                yield from ((kind, path) for path in paths if host.exists(path))


def _is_library(path: str) -> bool:
    directory, name = os.path.split(path)
    return name.startswith("lib") and ".so" in name and os.path.basename(directory) in _LIBRARY_DIRECTORIES
