"""Making the driver's libraries loadable in any image: through NVIDIA's hook, or by mounts alone."""

from __future__ import annotations

import os

from ..._errors import OptionError
from ..._host import Host
from ..edits import Hook, Mount, VendorEdits
from .libraries import DriverFiles, Library

_HOOK_DIRECTORIES = ("/usr/bin", "/usr/local/bin", "/usr/local/nvidia/toolkit")
_HOOK_PROGRAMS = {"nvidia-cdi-hook": (), "nvidia-ctk": ("hook",)}  # the second before toolkit 1.16
_RED_HAT_LIBRARIES = "/usr/lib64"


def lay_out(edits: VendorEdits, host: Host, files: DriverFiles, hooks: str) -> None:
    hook = None if hooks == "never" else _installed_hook(host)
    if hook is None and hooks == "always":
        raise OptionError(
            "hooks",
            f"it is always, but nvidia-cdi-hook is in none of {', '.join(_HOOK_DIRECTORIES)}. "
            "Install nvidia-container-toolkit-base, or set hooks to auto.",
        )
    edits.mounts += files.others
    if hook:
        edits.mounts += [Mount(library.path) for library in files.libraries]
        edits.hooks = _hooks(host, hook, files)
    else:
        edits.mounts += [mount for library in files.libraries for mount in _in_default_directories(library)]
        edits.mounts += [Mount(path, link) for path, link in files.links]
        # Triton looks for libcuda in the loader's cache, which mounts do not update.
        edits.env["TRITON_LIBCUDA_PATH"] = _RED_HAT_LIBRARIES


def _installed_hook(host: Host) -> Hook | None:
    for name, arguments in _HOOK_PROGRAMS.items():
        for path in (f"{directory}/{name}" for directory in _HOOK_DIRECTORIES):
            if os.access(host.outside(host.resolve(path)), os.X_OK):
                return Hook(path, arguments)
    return None


def _in_default_directories(library: Library) -> list[Mount]:
    """CDI cannot make links, but the loader takes a file that is mounted under several names for one library.

    It is the image's layout that counts, so both the Debian and the Red Hat family's directories are filled.
    """
    triplet = library.triplet or f"{os.uname().machine}-linux-gnu"
    below = "/vdpau" if library.name.startswith("libvdpau_") else ""
    return [
        Mount(library.path, f"{directory}{below}/{name}")
        for directory in (f"/usr/lib/{triplet}", _RED_HAT_LIBRARIES)
        for name in (library.name, *library.aliases)
    ]


def _hooks(host: Host, hook: Hook, files: DriverFiles) -> list[Hook]:
    mounted = {library.path for library in files.libraries}
    links = {link: path for path, link in files.links}
    for library in files.libraries:
        links.update({f"{os.path.dirname(library.path)}/{alias}": library.name for alias in library.aliases})
    folders = sorted({os.path.dirname(path) for path in mounted})
    calls = [
        [
            "create-symlinks",
            *_repeated("--link", [f"{links[link]}::{link}" for link in sorted(links.keys() - mounted)]),
        ],
        ["update-ldcache", *_repeated("--folder", folders)],
    ]
    if files.version:
        if _knows(host, hook, "enable-cuda-compat"):
            calls.insert(1, ["enable-cuda-compat", f"--host-driver-version={files.version}"])
        if _knows(host, hook, "disable-device-node-modification"):
            calls.append(["disable-device-node-modification"])
    return [Hook(hook.program, (*hook.arguments, *call)) for call in calls]


def _knows(host: Host, hook: Hook, command: str) -> bool:
    """An older program fails on a command that it does not know, and with it the container."""
    try:
        with open(host.outside(host.resolve(hook.program)), "rb") as file:
            return command.encode() in file.read()
    except OSError:
        return False


def _repeated(flag: str, values: list[str]) -> list[str]:
    return [word for value in values for word in (flag, value)]
