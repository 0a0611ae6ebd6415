"""Loading and starting libdcmi."""

from __future__ import annotations

from ..._host import Host
from ..asking import Statuses
from ..native import CallError, Library, load_library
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


def load_dcmi(host: Host) -> Library:
    return load_library(host, "libdcmi.so", (*LIBRARY_DIRECTORIES, "/usr/local/dcmi"), _MEANINGS)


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
