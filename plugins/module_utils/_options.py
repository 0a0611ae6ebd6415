"""Checks of options that several modules and filters share."""

from __future__ import annotations

from collections.abc import Iterable

from ._errors import OptionError
from ._vendor_table import VENDORS

_MAX_TIMEOUT = 86400


def parse_vendor(option: str, typed: object) -> str:
    """A vendor's name from its name or title in any case: `NVIDIA`, `T-Head`, `Moore Threads`."""
    for row in VENDORS.values():
        if str(typed).strip().lower() in (row.name, row.title.lower()):
            return row.name
    raise OptionError(option, f"{typed!r} is not a known vendor. Choose from: {', '.join(VENDORS)}.")


def parse_vendors(option: str, typed: Iterable[object] | None) -> list[str]:
    """The named vendors in the table's order; all of them where none is named."""
    named = {parse_vendor(option, item) for item in typed or () if str(item).strip()}
    return [name for name in VENDORS if name in named or not named]


def check_driver_timeout(option: str, seconds: float) -> float:
    if not 0 < seconds <= _MAX_TIMEOUT:
        raise OptionError(option, f"{seconds:g} is out of range. Give seconds above 0 and up to {_MAX_TIMEOUT}.")
    return seconds
