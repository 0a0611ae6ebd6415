"""Where a host's loader looks for libraries."""

from __future__ import annotations

import os
import re

from .._host import Host

TRIPLET = f"{os.uname().machine}-linux-gnu"
SYSTEM_DIRECTORIES = (
    *(f"/usr/lib/{TRIPLET}", "/usr/lib64", f"/lib/{TRIPLET}", "/lib64"),
    *("/usr/lib", "/lib", "/usr/local/lib64", "/usr/local/lib"),
)


def cached_directories(host: Host, *names: str) -> list[str]:
    """The unusual places that the loader's cache knows. Its format varies, but each has whole paths as C strings."""
    pattern = rf"\0(/[^\0]*)/(?:{'|'.join(map(re.escape, names))})(?=\0)"
    return re.findall(pattern, host.read("/etc/ld.so.cache") or "")
