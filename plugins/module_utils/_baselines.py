"""The stored form of a baseline: the cards that a host had when it was last accepted."""

from __future__ import annotations

import json
import os
from typing import Any
from urllib.parse import quote

from ._errors import FormatError, GpufleetError, require_format
from ._files import write_atomically

FORMAT = 1
CARD_FIELDS = ("vendor", "model", "pci_address", "pci_id", "pci_slot", "serial", "uuid", "state")

_MAX_BYTES = 1024**2
_REMEDY = "Repair it, or delete it to start a new baseline."


def default_directory() -> str:
    if os.geteuid() == 0:
        return "/var/lib/gpufleet/baselines"
    return os.path.join(os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state"), "gpufleet/baselines")


def baseline_path(directory: str, host: str) -> str:
    return os.path.join(os.path.abspath(directory), f"{quote(host, safe=':@')}.json")


def read_baseline(path: str) -> dict[str, Any] | None:
    try:
        with open(path, "rb") as file:
            content = file.read(_MAX_BYTES + 1)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise GpufleetError(f"Cannot read the baseline {path}: {error.strerror}.") from error
    if len(content) > _MAX_BYTES:
        raise FormatError(f"The baseline {path} is larger than 1 MiB, so it is no baseline. {_REMEDY}")
    return parse_baseline(content, f"The baseline {path}")


def write_baseline(path: str, baseline: dict[str, Any]) -> None:
    try:
        os.makedirs(os.path.dirname(path), exist_ok=True)
    except OSError as error:
        raise GpufleetError(f"Cannot create {os.path.dirname(path)}: {error.strerror}.") from error
    write_atomically(path, render_baseline(baseline).encode())


def render_baseline(baseline: dict[str, Any]) -> str:
    return json.dumps(baseline, indent=2) + "\n"


def parse_baseline(content: bytes, what: str) -> dict[str, Any]:
    try:
        data = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise FormatError(f"{what} is not valid JSON ({error}). {_REMEDY}") from error
    return checked_baseline(data, what)


def checked_baseline(data: object, what: str) -> dict[str, Any]:
    """The baseline with every field present, whatever a person left out of it."""
    if not isinstance(data, dict):
        raise FormatError(f"{what} is not a JSON object. {_REMEDY}")
    require_format(data.get("format"), FORMAT, what)
    devices, switches = data.get("devices"), data.get("switches", {})
    if not isinstance(devices, list):
        raise FormatError(f"{what} has no list of devices. {_REMEDY}")
    if not isinstance(switches, dict) or not all(isinstance(count, int) for count in switches.values()):
        raise FormatError(f"{what}: switches must give a number for each vendor. {_REMEDY}")
    cards = [_checked_card(card, f"{what}: device {number}") for number, card in enumerate(devices, 1)]
    return {"format": FORMAT, "devices": cards, "switches": switches}


def _checked_card(card: object, what: str) -> dict[str, str | None]:
    if not isinstance(card, dict) or not card.get("vendor"):
        raise FormatError(f"{what} has no vendor. {_REMEDY}")
    fields = {key: str(card.get(key) or "").strip() or None for key in CARD_FIELDS}
    for key in ("vendor", "pci_address", "pci_id", "state"):
        fields[key] = (fields[key] or "").lower() or None
    return fields
