"""Who a process that holds a device is."""

from __future__ import annotations

import re
from typing import Any

from .._host import Host

_CONTAINER_ID = re.compile(r"(?<![0-9a-f])[0-9a-f]{64}(?![0-9a-f])")


def describe_process(host: Host, pid: int, memory_used_mib: int | None) -> dict[str, Any]:
    # The short name only: a command line can hold secrets.
    containers = _CONTAINER_ID.findall(host.read(f"/proc/{pid}/cgroup") or "")
    return {
        "pid": pid,
        "name": host.read(f"/proc/{pid}/comm"),
        "memory_used_mib": memory_used_mib,
        "container_id": containers[-1] if containers else None,
    }
