"""The stock of every node. A set of nodes is a bit mask, and nodes with equal stock are handled as one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from .cards import Stock
from .needs import Need


class Group(NamedTuple):
    """Pods that need the same and may use the same nodes."""

    pods: int
    needs: tuple[Need, ...]
    nodes: int


Seats = list[tuple[int, int]]  # a node's position, and how many Pods it takes


def size_of(nodes: int) -> int:
    return nodes.bit_count() if hasattr(nodes, "bit_count") else bin(nodes).count("1")  # the first from Python 3.10


def positions_in(nodes: int) -> Iterator[int]:
    while nodes:
        lowest = nodes & -nodes
        yield lowest.bit_length() - 1
        nodes ^= lowest


@lru_cache(maxsize=16384)
def room_on(stock: Stock, needs: tuple[Need, ...]) -> int:
    return stock.room(needs)


@lru_cache(maxsize=16384)
def _left_after(stock: Stock, needs: tuple[Need, ...], pods: int) -> Stock:
    return stock.take(needs, pods)


class Stocks:
    def __init__(self, by_node: Sequence[Stock], members: dict[Stock, int] | None = None) -> None:
        self._by_node = list(by_node)
        self._members = members or {}
        if members is None:
            for position, stock in enumerate(by_node):
                self._members[stock] = self._members.get(stock, 0) | 1 << position

    def copy(self) -> Stocks:
        return Stocks(self._by_node, dict(self._members))

    def __getitem__(self, position: int) -> Stock:
        return self._by_node[position]

    def __setitem__(self, position: int, stock: Stock) -> None:
        self._members[self._by_node[position]] ^= 1 << position
        self._members[stock] = self._members.get(stock, 0) | 1 << position
        self._by_node[position] = stock

    def classes(self, nodes: int) -> Iterator[tuple[Stock, int]]:
        """Each distinct stock among these nodes, with those of them that have it."""
        while nodes:
            stock = self._by_node[(nodes & -nodes).bit_length() - 1]
            alike = self._members[stock] & nodes
            yield stock, alike
            nodes ^= alike

    def room(self, needs: tuple[Need, ...], nodes: int) -> int:
        return sum(room * size_of(alike) for stock, alike in self.classes(nodes) if (room := room_on(stock, needs)))

    def fill(self, group: Group) -> Seats:
        """Seat as many of the group's Pods as fit, on the fullest nodes first."""
        rooms = [(room, alike) for stock, alike in self.classes(group.nodes) if (room := room_on(stock, group.needs))]
        seats: Seats = []
        left = group.pods
        for room, alike in sorted(rooms, key=lambda entry: entry[0]):
            for position in islice(positions_in(alike), -(-left // room)):
                seats.append((position, min(room, left)))
                self[position] = _left_after(self[position], group.needs, min(room, left))
                left -= min(room, left)
        return seats


class Kind(NamedTuple):
    """Nodes that no group can tell apart."""

    stock: Stock
    nodes: int
    users: tuple[int, ...]  # the groups that have room on them


def kinds_of(stocks: Stocks, groups: Sequence[Group]) -> list[Kind]:
    """The nodes that are of use to the groups, those with the fewest users first."""
    reach = 0
    for group in groups:
        reach |= group.nodes
    kinds: list[Kind] = []
    for stock, alike in stocks.classes(reach):
        parts = [Kind(stock, alike, ())]
        for index, group in enumerate(groups):
            if alike & group.nodes and room_on(stock, group.needs):
                inside = [Kind(stock, part.nodes & group.nodes, (*part.users, index)) for part in parts]
                outside = [part._replace(nodes=part.nodes & ~group.nodes) for part in parts]
                parts = [part for part in (*inside, *outside) if part.nodes]
        kinds.extend(part for part in parts if part.users)
    return sorted(kinds, key=lambda kind: len(kind.users))
