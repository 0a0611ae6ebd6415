"""The one family of errors that utilities raise. Only a module's `main` turns one into a failed task."""

from __future__ import annotations

from typing import Any


class GpufleetError(Exception):
    """A failure whose message is fit for the user. `result` holds keys that the failed task still returns."""

    def __init__(self, message: str, **result: Any) -> None:
        super().__init__(message)
        self.result = result


class OptionError(GpufleetError):
    """An option that cannot be used. Raised before anything is touched."""

    def __init__(self, option: str, complaint: str) -> None:
        super().__init__(f"{option}: {complaint}")


class FormatError(GpufleetError):
    """Stored data that this release cannot read, and must therefore not overwrite."""


def require_format(found: object, newest: int, what: str) -> None:
    """Refuse stored data whose format number is missing, or newer than this release knows."""
    if not isinstance(found, int) or isinstance(found, bool) or found < 1:
        raise FormatError(f"{what} has no valid format number (found {found!r}).")
    if found > newest:
        raise FormatError(
            f"{what} has format {found}, and this release of gpufleet.core reads up to format {newest}. "
            "Upgrade the collection."
        )
