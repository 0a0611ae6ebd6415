"""Why a spec file gives no devices."""

from __future__ import annotations

from .._errors import GpufleetError

INVALID = "spec_invalid"  # engines refuse it
CRASHES = "spec_crashes_engine"
TOO_NEW = "spec_too_new"  # the engine in question refuses it; a newer one would not
UNREADABLE = "spec_unreadable"  # we cannot tell what it holds, but an engine may well load it


class SpecError(GpufleetError):
    """The message is a clause that can follow the file's name and a colon."""

    def __init__(self, reason: str, code: str = INVALID) -> None:
        super().__init__(reason)
        self.code = code
