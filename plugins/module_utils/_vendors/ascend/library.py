"""Loading and starting libdcmi."""

from __future__ import annotations

import re

from ..._host import Host
from ..asking import Statuses
from ..native import CallError, Library, load_library
from ..plugin import DriverError
from .paths import LIBRARY_DIRECTORIES

STATUSES = Statuses(unsupported=(-8255, -8013), denied=-8002)

_MEANINGS = {
    -8001: "bad parameter",
    -8002: "not permitted",
    -8003: "memory operation failed",
    -8004: "secure function failed",
    -8005: "internal error",
    -8006: "timeout",
    -8007: "bad device id",
    -8008: "no such device",
    -8009: "ioctl failed",
    -8010: "send failed",
    -8011: "receive failed",
    -8012: "not ready",
    -8013: "not supported in a container",
    -8014: "file operation failed",
    -8017: "being upgraded",
    -8020: "resource occupied",
    -8255: "not supported",
}
# The loader's complaint starts with the missing file's bare name; the rest is in the user's language.
_MISSING_DEPENDENCY = re.compile(r"cannot be loaded: (lib[^/:\s]+):")


def load_dcmi(host: Host) -> Library:
    return _load(host, "libdcmi.so", set())


def _load(host: Host, name: str, tried: set[str]) -> Library:
    """The driver's directories are on the loader's path only in a login shell, so load what it misses by hand."""
    while True:
        try:
            return load_library(host, name, (*LIBRARY_DIRECTORIES, "/usr/local/dcmi"), _MEANINGS)
        except DriverError as error:
            missing = _MISSING_DEPENDENCY.search(str(error))
            if not missing or missing.group(1) in tried:
                raise
        tried.add(missing.group(1))
        _load(host, missing.group(1), tried)


def start(library: Library) -> bool:
    """Whether the chips answer to the `dcmiv2_` calls, as the 950 does, instead of the `dcmi_` ones."""
    try:
        library.call("dcmi_init")
    except CallError as error:
        if error.status not in (None, *STATUSES.unsupported) or not library.has("dcmiv2_init"):
            raise STATUSES.start_failure(error) from error
    else:
        return False
    try:
        library.call("dcmiv2_init")
    except CallError as error:
        raise STATUSES.start_failure(error) from error
    return True
