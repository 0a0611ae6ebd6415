"""Where a ROCm-shaped toolkit is installed, and its version."""

from __future__ import annotations

import os
import re

from ..._host import Host

_VERSION_FILES = ("version", "version-rocm", "version-dev", "version-libs")
_FORK = re.compile(r"dtk|hyhal")


def toolkit_roots(host: Host, name: str) -> list[str]:
    """The environment's choice, `/opt/<name>`, then `/opt/<name>-<version>` from the newest down.

    ROCm and DTK are announced through the same variables, and DTK also by a link at /opt/rocm: neither may pass for
    the other.
    """
    versioned = [f"/opt/{entry}" for entry in host.entries("/opt") if entry.startswith(f"{name}-")]
    versioned.sort(key=lambda root: [int(part) for part in re.findall(r"[0-9]+", root)], reverse=True)
    roots = filter(None, (os.environ.get("ROCM_HOME"), os.environ.get("ROCM_PATH"), f"/opt/{name}", *versioned))
    return [root for root in roots if bool(_FORK.search(root + host.resolve(root))) == bool(_FORK.search(name))]


def toolkit_version(host: Host, roots: list[str]) -> str | None:
    """Without the build number that may follow it."""
    contents = (host.read(host.resolve(f"{root}/.info/{name}")) for root in roots for name in _VERSION_FILES)
    matches = (re.search(r"[0-9]+(?:\.[0-9]+)+", content or "") for content in contents)
    return next((match.group() for match in matches if match), None)
