"""CDI names, `vendor/class=device`, by the rules of the library that engines embed."""

from __future__ import annotations

import re
from typing import NamedTuple

from .._errors import OptionError

ALL = "all"

# At least two characters: a vendor or class of one letter crashes the library.
_KIND_PART = "[A-Za-z][A-Za-z0-9_.-]*[A-Za-z0-9]"
_KIND = re.compile(f"{_KIND_PART}/{_KIND_PART}")
_DEVICE = re.compile("[A-Za-z0-9]([A-Za-z0-9_.:-]*[A-Za-z0-9])?")

KIND_RULE = (
    "a kind is vendor/class, such as example.com/gpu; each part has two characters or more, starts with a letter, "
    "ends with a letter or digit, and may hold dots, dashes and underscores"
)
DEVICE_RULE = "a name starts and ends with a letter or digit, and may hold dots, colons, dashes and underscores"


class CdiName(NamedTuple):
    kind: str
    device: str

    def __str__(self) -> str:
        return f"{self.kind}={self.device}"


def is_kind(text: str) -> bool:
    return _KIND.fullmatch(text) is not None


def is_device_name(text: str) -> bool:
    return _DEVICE.fullmatch(text) is not None


def split_name(text: str) -> CdiName | None:
    """The parts of a full name; None for anything else, such as a host path."""
    kind, _, device = text.partition("=")
    return CdiName(kind, device) if is_kind(kind) and is_device_name(device) else None


def parse_name(option: str, typed: object) -> CdiName:
    """A full name that the user gave. Podman would take a malformed one for a host path."""
    text = str(typed).strip()
    name = split_name(text)
    if name is not None:
        return name
    kind, equals, _ = text.partition("=")
    rule = "write vendor/class=device, such as example.com/gpu=0"
    if equals:
        rule = DEVICE_RULE if is_kind(kind) else KIND_RULE
    raise OptionError(option, f"{text!r} is not a CDI name: {rule}.")


def parse_kind(option: str, typed: object) -> str:
    text = str(typed).strip()
    if not is_kind(text):
        raise OptionError(option, f"{text!r} is not a CDI kind: {KIND_RULE}.")
    return text
