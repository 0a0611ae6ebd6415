"""Which cards NVLink joins."""

from __future__ import annotations

from typing import NamedTuple

from ..nvml.binding import Queries
from ..nvml.reader import pci_address

_MAX_LINKS = 36
_INVALID_ARGUMENT = 2  # a link past the card's last
_SWITCH = 2
_NVLINK_CAPABILITY = 2
_USABLE = 0


class Ends(NamedTuple):
    """Where a card's active links lead."""

    addresses: set[str | None]
    switched: bool


def link_ends(queries: Queries) -> Ends:
    addresses, switched = set(), False
    for link in range(_MAX_LINKS):
        active = queries.get("DeviceGetNvLinkState", link)
        if queries.status == _INVALID_ARGUMENT:
            break
        if active == 1 and queries.get("DeviceGetNvLinkRemoteDeviceType", link) == _SWITCH:
            switched = True
        elif active == 1:
            addresses.add(pci_address(queries.get("DeviceGetNvLinkRemotePciInfo", link)))
    return Ends(addresses - {None}, switched)


def through_switch(one: Queries, other: Queries) -> bool:
    """Behind a switch no link names a peer, and a partitioned fabric does not join every pair."""
    return one.get("DeviceGetP2PStatus", other.handle, _NVLINK_CAPABILITY) in (_USABLE, None)
