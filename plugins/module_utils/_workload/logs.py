"""Reading a log of any size in bounded memory."""

from __future__ import annotations

from collections.abc import Iterable

from .outcome import MAX_LOG_BYTES


def tail(chunks: Iterable[bytes], lines: int) -> str:
    """The last lines, and of those no more than MAX_LOG_BYTES."""
    kept = bytearray()
    for chunk in chunks:
        kept += chunk
        del kept[: -MAX_LOG_BYTES - 1]
    if len(kept) > MAX_LOG_BYTES:
        # Start at a whole line where there is one: half a secret would escape Ansible's masking.
        del kept[: max(kept.find(b"\n", 0, -1), 0) + 1]
    start = len(kept) - 1
    for _line in range(lines):
        start = kept.rfind(b"\n", 0, max(start, 0))
    return kept[start + 1 :].decode(errors="replace")


def masked(log: str, secrets: Iterable[str]) -> str:
    """As Ansible masks them, which it can do only in a task that was given the values."""
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        log = log.replace(secret, "********")
    return log


def contains(chunks: Iterable[bytes], text: str) -> bool:
    sought, seen = text.encode(errors="replace"), b""
    for chunk in chunks:
        seen = seen[-len(sought) :] + chunk
        if sought in seen:
            return True
    return False
