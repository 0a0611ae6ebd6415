"""Loading a vendor's C library from below the root, and calling functions that return a status."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Iterable, Mapping

from .._errors import GpufleetError
from .._host import Host
from .plugin import DriverError

MAX_DEVICES = 1024  # a larger count is garbage, and looping over it would use up the deadline

_TRIPLET = f"{os.uname().machine}-linux-gnu"
SYSTEM_DIRECTORIES = (f"/usr/lib/{_TRIPLET}", "/usr/lib64", f"/lib/{_TRIPLET}", "/lib64", "/usr/lib", "/usr/local/lib")


class CallError(GpufleetError):
    """A call that failed. `status` is the library's code, or None where it lacks the function."""

    def __init__(self, symbol: str, status: int | None, meaning: str | None = None) -> None:
        outcome = "is not in the library" if status is None else f"returned {status}"
        super().__init__(f"{symbol} {outcome} ({meaning})" if meaning else f"{symbol} {outcome}")
        self.status = status


class Library:
    def __init__(self, handle: ctypes.CDLL, meanings: Mapping[int, str]) -> None:
        self.handle = handle
        self._meanings = meanings

    def has(self, symbol: str) -> bool:
        return hasattr(self.handle, symbol)

    def call(self, symbol: str, *arguments: object) -> None:
        """Raise CallError unless the function returns 0. A plain int is passed as a C int: wrap anything wider."""
        if not self.has(symbol):
            raise CallError(symbol, None)
        status = getattr(self.handle, symbol)(*arguments)
        if status != 0:
            raise self.error(symbol, status)

    def error(self, symbol: str, status: int) -> CallError:
        return CallError(symbol, status, self._meanings.get(status))


def find_library(host: Host, name: str, directories: Iterable[str]) -> str | None:
    """The first file of that name, with links resolved."""
    return next((host.resolve(path) for folder in directories if host.exists(path := f"{folder}/{name}")), None)


def load_library(
    host: Host, name: str, directories: Iterable[str], meanings: Mapping[int, str], *, system: bool = True
) -> Library:
    """Load with local scope, so that vendors' equal symbol names never mix.

    With `system`, the loader's own path and the usual directories count too. Below another root the loader is never
    asked: it would find this machine's library.
    """
    searched = [*directories, *(SYSTEM_DIRECTORIES if system else ())]
    found = find_library(host, name, searched)
    candidates = [name] if system and host.is_local else []
    if found:
        candidates.append(host.outside(found))
    complaint = f"{name} was not found in {', '.join(searched)}"
    for candidate in candidates:
        try:
            return Library(ctypes.CDLL(candidate, mode=ctypes.RTLD_LOCAL), meanings)
        except OSError as error:
            if found:
                complaint = f"{name} cannot be loaded: {error}"
    raise DriverError("no_library", f"{complaint}. Install the user-space package that matches the kernel driver.")


def checked_count(symbol: str, count: int) -> int:
    if not 0 <= count <= MAX_DEVICES:
        raise DriverError("driver_error", f"{symbol} gave {count}, which is no device count. Reinstall the driver.")
    return count


def text(value: bytes | str | None) -> str | None:
    """A C string as text. None if it is empty, a placeholder or garbage."""
    decoded = (value.decode(errors="replace") if isinstance(value, bytes) else value or "").strip()
    known = decoded.isascii() and decoded.isprintable() and decoded.strip("[]").upper() not in ("", "N/A", "UNKNOWN")
    return decoded if known else None
