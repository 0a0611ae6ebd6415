"""The best-connected set among devices."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import combinations
from math import comb
from typing import Any

from .units import Unit

# A name that is not here is a fast link between cards. Only `sio`, between the dies of one module, is closer.
_DISTANCES = {"self": 0, "sio": 0, "board": 2, "pix": 3, "pxb": 4, "phb": 5, "node": 6, "sys": 7, None: 8}
_FAST_LINK = 1
_MAX_SETS_TRIED = 3000


class Links:
    def __init__(self, topology: Mapping[str, Any] | None) -> None:
        """`topology` is one vendor's, from the facts."""
        keys = (topology or {}).get("devices") or []
        self._places = {key: place for place, key in enumerate(keys) if keys.count(key) == 1}  # chips share addresses
        self._links = (topology or {}).get("links") or []

    def distance(self, one: Unit, other: Unit) -> int:
        row, column = self._place(one), self._place(other)
        if row is not None and column is not None:
            return _DISTANCES.get(self._links[row][column], _FAST_LINK)
        numa_node = one.device.get("numa_node")
        return _DISTANCES["node" if numa_node is not None and numa_node == other.device.get("numa_node") else None]

    def complete(self, taken: Sequence[Unit], offered: Sequence[Unit], count: int) -> list[Unit]:
        """`taken` with `count` of `offered`. Among equally good sets the one that comes first in `offered` wins."""
        everyone = [*taken, *offered]
        table = [[self.distance(one, other) for other in everyone] for one in everyone]
        fixed, free = list(range(len(taken))), range(len(taken), len(everyone))

        def cost(members: list[int]) -> tuple[int, int]:
            distances = [table[one][other] for one, other in combinations(members, 2)]
            return max(distances, default=0), sum(distances)

        if comb(len(offered), count) <= _MAX_SETS_TRIED:
            sets = [[*fixed, *extra] for extra in combinations(free, count)]
        else:
            sets = [_grow([*fixed, seed], free, len(taken) + count, table) for seed in free]
        return [everyone[place] for place in min(sets, key=cost)]

    def _place(self, unit: Unit) -> int | None:
        return self._places.get(unit.device.get("uuid"), self._places.get(unit.device.get("pci_address")))


def _grow(members: list[int], free: range, size: int, table: list[list[int]]) -> list[int]:
    """Add the nearest device until the set is full."""
    remoteness = {place: sum(table[place][member] for member in members) for place in free if place not in members}
    while len(members) < size:
        members.append(min(remoteness, key=remoteness.__getitem__))
        del remoteness[members[-1]]
        for place in remoteness:
            remoteness[place] += table[place][members[-1]]
    return members
