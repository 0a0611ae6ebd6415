"""Explains a driver and library of different versions, and what will end it."""

from __future__ import annotations

import os
import re
import subprocess

from ..._host import Host
from ..library_paths import SYSTEM_DIRECTORIES, cached_directories
from ..native import find_library
from .paths import LIBRARY_DIRECTORIES, NVML

_MODULE_FILE = re.compile(r"^(\S*/nvidia(?:-current(?:-open)?)?\.ko\S*):", re.MULTILINE)


def explain_mismatch(host: Host, loaded: str | None) -> str:
    path = find_library(host, NVML, (*LIBRARY_DIRECTORIES, *SYSTEM_DIRECTORIES, *cached_directories(host, NVML))) or ""
    suffix = path.partition(".so.")[2]
    installed = suffix if "." in suffix else None
    on_disk = _module_on_disk(host)
    cause = (
        f"Driver/library version mismatch: the loaded kernel module is {loaded or 'of an unknown version'} "
        f"and libnvidia-ml is {installed or 'of another'}."
    )
    if on_disk and on_disk == installed:
        return f"{cause} The module on disk matches the library: reboot, or reload the module once the cards are idle."
    if on_disk:
        return f"{cause} The module on disk is {on_disk}: install or rebuild the module for the library's version."
    return f"{cause} See `modinfo -F version nvidia`; install the module of the library's version, and load it."


def _module_on_disk(host: Host) -> str | None:
    modules = host.resolve(f"/lib/modules/{host.read('/proc/sys/kernel/osrelease') or os.uname().release}")
    match = _MODULE_FILE.search(host.read(f"{modules}/modules.dep") or "")
    if not match:
        return None
    path = host.outside(host.resolve(os.path.join(modules, match.group(1))))
    try:
        if path.endswith(".ko"):
            with open(path, "rb") as file:
                version = re.search(rb"\0version=([0-9.]+)\0", file.read())
            return version.group(1).decode() if version else None
        # Compressed, perhaps with zstd, which only modinfo reads. It is in sbin, which a user's PATH may lack.
        environment = {"PATH": f"{os.defpath}:/usr/sbin:/sbin"}
        answer = subprocess.run(["modinfo", "-F", "version", path], capture_output=True, env=environment, check=False)
        return answer.stdout.decode(errors="replace").strip() or None
    except OSError:
        return None
