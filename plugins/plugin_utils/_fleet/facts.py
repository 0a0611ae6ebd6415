"""Reading the `accelerators` facts on the controller."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from ...module_utils._vendor_table import VENDORS
from .typed import plain

Record = dict[str, Any]


def find_accelerators(value: object) -> Record | None:
    """The facts within a host's variables, its `ansible_facts`, a registered result, or the facts themselves."""
    for key in ("ansible_facts", "accelerators"):
        if isinstance(value, Mapping) and key in value:
            value = value[key]
    if not isinstance(value, Mapping) or "devices" not in value or "vendors" not in value:
        return None
    facts: Record = plain(value)
    return facts


def reading(device: Record, name: str) -> Any:
    return (device.get("usage") or {}).get(name)


def link_width(device: Record) -> int | None:
    width: int | None = (device.get("link") or {}).get("width")
    return width


def cards_among(devices: list[Record]) -> list[Record]:
    """Integrated GPUs count only where there is nothing else."""
    return [device for device in devices if not device.get("integrated")] or devices


def vendor_title(vendor: str) -> str:
    return VENDORS[vendor].title if vendor in VENDORS else vendor


def model_title(device: Record) -> str:
    return f"{vendor_title(device['vendor'])} {(device.get('model') or '').upper() or 'card'}"


def model_mix(devices: list[Record]) -> dict[str, int]:
    return Counter(map(model_title, devices))


def card_label(device: Record) -> str:
    """All that tells someone in front of the rack which card is meant."""
    place = f" at {device['pci_address']}" if device.get("pci_address") else ""
    marks = [
        f"{title} {device[key]}"
        for title, key in (("slot", "pci_slot"), ("serial", "serial"), ("UUID", "uuid"))
        if device.get(key)
    ]
    known = f" ({', '.join(marks)})" if marks else ""
    return f"{model_title(device)}{place}{known}"


def addresses(devices: Iterable[Record]) -> str:
    return ", ".join(str(device.get("pci_address") or device.get("uuid") or "no address") for device in devices)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
