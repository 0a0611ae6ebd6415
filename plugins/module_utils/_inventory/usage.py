"""Joins usage to the inventory by UUID. Position is never used: the order can change between two queries."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from .._records import READY, Device, Partition, Problem, Usage
from .._vendors.plugin import Reading
from .checks import drop_implausible, label, with_partitions
from .probe import Failure
from .vendor_bus import VendorBus


def attach(
    side: VendorBus, devices: list[Device], readings: list[Reading] | None, failure: Failure | None
) -> Iterator[Problem]:
    if readings is None:
        why = failure.message if failure else "The driver gave none."
        yield Problem(
            "usage_failed", f"{side.title}: the inventory is complete, but usage is unknown. {why}", side.vendor
        )
        return
    drop_implausible(reading.usage for reading in readings)
    by_key = {_key(reading): reading for reading in readings}
    records = list(with_partitions(devices))
    in_inventory, in_readings = Counter(map(_key, records)), Counter(map(_key, readings))
    for record in records:
        key = _key(record)
        reading = by_key[key] if key and in_inventory[key] == in_readings[key] == 1 else None
        if reading and reading.usage != Usage():
            record.usage = reading.usage
        if not isinstance(record, Device) or record.state != READY or (record.uuid and in_inventory[key] > 1):
            continue
        if in_readings[key] > 1 and record.uuid:
            message = f"Several {side.title} readings have the UUID {key}, so none is used. Check the driver in dmesg."
            yield Problem("ambiguous_uuid", message, side.vendor, record.pci_address)
        elif reading is None or reading.failure:
            cause = reading.failure if reading else "the driver gave no reading for it"
            message = f"{label(side, record)} has incomplete usage: {cause}. See the driver's messages in dmesg."
            yield Problem("usage_failed", message, side.vendor, record.pci_address)


def _key(record: Device | Partition | Reading) -> str | None:
    return record.uuid or record.pci_address
