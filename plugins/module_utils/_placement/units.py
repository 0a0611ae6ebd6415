"""What can be given to a container: a whole device, or a partition of one."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from .._records import PASSTHROUGH, READY
from .._vendor_table import VENDORS


@dataclass(eq=False)
class Unit:
    vendor: str | None  # None for a kind that is no known vendor's
    name: str | None  # the CDI name by index
    uuid: str | None = None
    nodes: frozenset[str] = frozenset()
    is_partition: bool = False
    device: Mapping[str, Any] = field(default_factory=dict)  # the whole device's facts; empty without an inventory
    facts: Mapping[str, Any] = field(default_factory=dict)  # its own
    fault: str | None = None  # why it is never chosen
    engine_name: str | None = None  # the CDI name that the engine is given
    aliases: set[str] = field(default_factory=set)  # all by which a container can hold it

    def __str__(self) -> str:
        return str(self.name or self.device.get("pci_address") or self.uuid or f"a device of {self.vendor}")

    @property
    def is_for_guests(self) -> bool:
        return self.device.get("state") == PASSTHROUGH

    def answers_to(self, typed: str) -> bool:
        """Whether this is its CDI name, index, UUID or PCI address, or that of the device that it is part of."""
        kind, _equals, typed = typed.lower().rpartition("=")
        names = [
            name.lower().partition("=") for name in (self.name, self.engine_name, self.device.get("cdi_name")) if name
        ]
        kinds = {*(name[0] for name in names), *(VENDORS[self.vendor].kinds if self.vendor in VENDORS else ())}
        if kind and kind not in kinds:
            return False
        # Some vendors' CDI names go by another number than the index.
        index = None if kind and names and not self.is_partition else self.device.get("index")
        others = (index, self.uuid, self.device.get("uuid"), self.device.get("pci_address"))
        known = {*(name[2] for name in names), *(str(each).lower() for each in others if each is not None)}
        # lspci leaves the PCI domain out, and some vendors' tools write it with eight digits.
        return bool(known & {typed, f"0000:{typed}", typed[4:] if "." in typed else ""})


def units_of(facts: Mapping[str, Any]) -> list[Unit]:
    """From the `accelerators` fact, in its order."""
    return [unit for device in facts["devices"] for unit in _units(device)]


def _units(device: Mapping[str, Any]) -> Iterator[Unit]:
    partitions = [partition for partition in device.get("partitions") or () if partition.get("cdi_name")]
    for own in (device, *partitions):
        yield Unit(
            vendor=device["vendor"],
            name=own.get("cdi_name"),
            uuid=own.get("uuid"),
            nodes=frozenset(own.get("device_nodes") or ()),
            is_partition=own is not device,
            device=device,
            facts=own,
            fault=_fault(device, own),
        )


def _fault(device: Mapping[str, Any], own: Mapping[str, Any]) -> str | None:
    if device.get("state", READY) != READY:
        return f"its state is {device['state']}"
    for usage in filter(None, (device.get("usage"), own.get("usage"))):
        if usage.get("healthy") is False:
            return f"it is unhealthy ({'; '.join(usage.get('faults') or ['no cause given'])})"
    if not own.get("cdi_name"):
        return "it is set up for partitions (ask for one with the partition option)"
    return None
