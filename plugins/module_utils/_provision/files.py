"""Reading and replacing the host's configuration files."""

from __future__ import annotations

import os
import stat

from .._errors import GpufleetError
from .._files import write_atomically


def systemd_runs() -> bool:
    return os.path.isdir("/run/systemd/system")


def describe(error: OSError) -> str:
    remedy = " Run the play with become." if isinstance(error, PermissionError) else ""
    return f"{error.strerror}.{remedy}"


def read(path: str, limit: int = -1) -> bytes | None:
    try:
        with open(path, "rb") as file:
            return file.read(limit)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise GpufleetError(f"Cannot read {path}: {describe(error)}") from error


def replace(path: str, content: bytes, mode: int = 0o644) -> None:
    """A file that is there keeps its owner and mode, and a link to it stays a link."""
    target = os.path.realpath(path)
    try:
        os.makedirs(os.path.dirname(target), mode=0o755, exist_ok=True)
        old = os.stat(target) if os.path.exists(target) else None
        write_atomically(target, content, stat.S_IMODE(old.st_mode) if old else mode)
        if old and os.geteuid() == 0:
            os.chown(target, old.st_uid, old.st_gid)
    except OSError as error:
        raise GpufleetError(f"Cannot write {path}: {describe(error)}") from error


def remove(path: str) -> None:
    try:
        os.unlink(path)
    except OSError as error:
        raise GpufleetError(f"Cannot remove {path}: {describe(error)}") from error
