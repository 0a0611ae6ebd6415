"""Which /dev/cambricon_devN is whose.

The vendor's device plugin takes N to be the index, but the driver numbers names and minors on its own. So the
kernel's word counts first, then the minor, and the index only where nothing speaks against it.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from ..._host import Host
from ..._pci import PciFunction

_CARD_NODE = re.compile(r"cambricon_dev(\d+)")
_CHANNEL = "/dev/cambricon_ipcm"
_COMPANIONS = (_CHANNEL, "/dev/cambr-msgq:", "/dev/cambr-rpc:", "/dev/cmsg_ctrl", "/dev/commu")
_CAPABILITIES = "/dev/cambricon-caps"


class Choice(NamedTuple):
    number: int | None
    doubt: str | None = None  # why there is no number, or why the one given deserves a look


class Nodes:
    def __init__(self, host: Host, functions: list[PciFunction]) -> None:
        self._host = host
        found = ((number, host.node(_path(number))) for number in _numbers(host, "/dev"))
        self.minors = {number: node.minor for number, node in found if node}
        # The driver's class devices are children of the card's PCI function.
        self._owners = {
            number: function.address
            for function in functions
            for number in _numbers(host, f"{function.path}/cambricon")
        }

    def choose(self, address: str | None, minor: int | None, index: int) -> Choice:
        """By the kernel's files and the minor. No number and no doubt means that neither is at hand."""
        by_kernel = [number for number, owner in self._owners.items() if owner == address]
        if len(by_kernel) == 1:
            return self._confirm(by_kernel[0], minor)
        if minor is None:
            return Choice(None)
        by_minor = [number for number, own in self.minors.items() if (number if own is None else own) == minor]
        if len(by_minor) != 1:
            return Choice(None, f"{len(by_minor) or 'no'} /dev/cambricon_dev nodes have its minor number {minor}")
        number = by_minor[0]
        if address and self._owners.get(number, address) != address:
            return Choice(None, f"its minor number leads to {_path(number)}, which is {self._owners[number]}'s")
        if number != index and number not in self._owners:
            return Choice(number, f"gets {_path(number)} by its minor number, though its index is {index}")
        return Choice(number)

    def by_index(self, index: int, count: int) -> Choice:
        """For a library that has no call for the minor."""
        if self._owners:
            return Choice(None, "the driver gives neither its minor number nor its PCI address")
        if sorted(self.minors) != list(range(count)):
            return Choice(None, "the library gives no minor number, and the nodes are not numbered as its indexes are")
        return Choice(index)

    def of_card(self, number: int) -> list[str]:
        companions = (f"{prefix}{number}" for prefix in _COMPANIONS)
        return [_path(number), *filter(self._host.exists, companions)]

    def of_instances(self, number: int) -> dict[int, list[str]]:
        """By instance id: its capability node, with those of its card that it needs."""
        shared = [_path(number), *filter(self._host.exists, [f"{_CHANNEL}{number}"])]
        matches = (re.fullmatch(rf"cap_dev{number}_mi(\d+)", name) for name in self._host.entries(_CAPABILITIES))
        return {int(match[1]): [*shared, f"{_CAPABILITIES}/{match[0]}"] for match in matches if match}

    def _confirm(self, number: int, minor: int | None) -> Choice:
        if number not in self.minors:
            return Choice(None, f"its node {_path(number)} does not exist")
        actual = self.minors[number]
        if None not in (actual, minor) and actual != minor:
            return Choice(None, f"its node {_path(number)} has the minor number {actual}, but the driver gives {minor}")
        return Choice(number)


def _path(number: int) -> str:
    return f"/dev/cambricon_dev{number}"


def _numbers(host: Host, directory: str) -> list[int]:
    return [int(match[1]) for match in map(_CARD_NODE.fullmatch, host.entries(directory)) if match]
