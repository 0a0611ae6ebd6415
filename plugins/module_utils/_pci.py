"""PCI addresses, and one PCI function as sysfs shows it."""

from __future__ import annotations

import re
from typing import NamedTuple

PCI_DEVICES = "/sys/bus/pci/devices"

_ADDRESS = re.compile(r"(?:([0-9a-f]{1,8}):)?([0-9a-f]{1,2}):([01]?[0-9a-f])\.([0-7])", re.IGNORECASE)


class PciFunction(NamedTuple):
    address: str
    vendor_id: int
    device_id: int | None
    class_code: str  # base class and subclass: four hex digits
    driver: str | None
    parent: str | None  # the physical function, if this is a virtual one

    @property
    def path(self) -> str:
        return f"{PCI_DEVICES}/{self.address}"


def format_address(domain: int, bus: int, device: int, function: int) -> str:
    return f"{domain:04x}:{bus:02x}:{device:02x}.{function:x}"


def address_numbers(text: str) -> tuple[int, ...] | None:
    """Domain, bus, device and function. Sort by these: a domain has four digits or more."""
    match = _ADDRESS.fullmatch(text.strip())
    return tuple(int(part or "0", 16) for part in match.groups()) if match else None


def normalise_address(text: str | None) -> str | None:
    """The sysfs spelling of an address from a library (`00000000:8A:00.0`) or from lspci (`8a:00.0`)."""
    numbers = address_numbers(text or "")
    return format_address(*numbers) if numbers else None
