"""The kernel driver's own list of cards under /proc: a second source beside the library."""

from __future__ import annotations

import re

from ..._host import Host
from ..._pci import normalise_address
from ..._records import Device


def read_fields(host: Host, path: str) -> dict[str, str]:
    lines = (line.partition(":") for line in (host.read(path) or "").splitlines())
    return {key.strip(): value.strip() for key, _colon, value in lines}


def listed_devices(host: Host, vendor: str, directory: str, uuid_key: str) -> list[Device]:
    devices = []
    for entry in host.entries(directory):
        fields = read_fields(host, f"{directory}/{entry}/information")
        uuid, minor = fields.get(uuid_key, ""), fields.get("Device Minor", "")
        devices.append(
            Device(
                vendor,
                # A card that the driver has not started, or has lost, shows question marks and "Unknown".
                uuid=uuid if re.fullmatch(r"GPU-[0-9a-f-]+", uuid) else None,
                name=fields.get("Model") if fields.get("Model") != "Unknown" else None,
                pci_address=normalise_address(entry) or normalise_address(fields.get("Bus Location")),
                minor_number=int(minor) if minor.isdecimal() else None,
            )
        )
    return devices


def confirmed_minor(device: Device, listed: list[Device]) -> int | None:
    """The card's minor, if the library or the kernel gives one and they do not differ. Otherwise sets its `reason`."""
    by_uuid = [other for other in listed if other.uuid and other.uuid == device.uuid]
    by_address = [other for other in listed if other.pci_address and other.pci_address == device.pci_address]
    matches = by_address + (by_uuid if len(by_uuid) == 1 else [])
    # The library may repeat another card's UUID or address. Then only its minor tells which of the two to believe.
    agreeing = [other for other in matches if other.minor_number == device.minor_number]
    if not agreeing and len({other.minor_number for other in matches}) > 1:
        device.reason, device.minor_number = "the kernel lists its UUID and its address for different cards", None
        return None
    kernel = (agreeing or matches or [device])[0]
    device.pci_address = kernel.pci_address or device.pci_address
    minors = {device.minor_number, kernel.minor_number} - {None}
    if len(minors) > 1:
        device.reason = f"the library gives {device.minor_number} as its minor number, the kernel {kernel.minor_number}"
    elif not minors:
        device.reason = "the driver gives no minor number, and an index does not name a node"
    device.minor_number = minors.pop() if len(minors) == 1 else None
    return device.minor_number
