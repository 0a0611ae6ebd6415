"""Kubernetes quantities: `2`, `"2000m"`, `"1k"`, `"80Gi"`, `"1e3"`."""

from __future__ import annotations

import re

from .._errors import GpufleetError

_QUANTITY = re.compile(
    r"(?P<sign>[+-]?)(?=\.?[0-9])(?P<whole>[0-9]{0,40})(?:\.(?P<fraction>[0-9]{0,40}))?"
    r"(?:(?P<binary>[KMGTPE])i|(?P<decimal>[numkMGTPE])|[eE](?P<exponent>[+-]?[0-9]{1,2}))?"
)
_POWERS_OF_TEN = {"n": -9, "u": -6, "m": -3, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}


class QuantityError(GpufleetError, ValueError):
    """A value that the API server would not take as a quantity."""


def whole_units(value: object) -> int:
    """A quantity in whole units, rounded away from zero as Kubernetes rounds it."""
    return _rounded(value, 0)


def milli_units(value: object) -> int:
    """A quantity in thousandths, the unit in which Kubernetes compares CPUs."""
    return _rounded(value, 3)


def _rounded(value: object, shift: int) -> int:
    match = _QUANTITY.fullmatch(str(value).strip())
    if not match:
        raise QuantityError(f"{value!r:.60} is not a Kubernetes quantity such as 2, 500m or 80Gi")
    fraction = match["fraction"] or ""
    digits = int(match["whole"] + fraction)
    if match["binary"]:
        digits *= 1024 ** ("KMGTPE".index(match["binary"]) + 1)
    power = shift - len(fraction) + _POWERS_OF_TEN.get(match["decimal"], 0) + int(match["exponent"] or 0)
    magnitude: int = digits * 10**power if power >= 0 else -(-digits // 10**-power)
    return -magnitude if match["sign"] == "-" else magnitude
