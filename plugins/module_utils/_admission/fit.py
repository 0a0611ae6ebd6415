"""Whether groups of whole Pods fit on the nodes all at once: exactly, or SearchLimitError."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from .budget import Budget
from .needs import Need
from .stocks import Group, Seats, Stocks


class Fit(NamedTuple):
    stocks: Stocks  # what is left
    seats: list[Seats]  # for each group


def fit(stocks: Stocks, groups: Sequence[Group], budget: Budget) -> Fit | None:
    """A placement of all the groups, or None where there is none. `stocks` is not changed."""
    alike: dict[tuple[tuple[Need, ...], int], list[int]] = {}
    for index, group in enumerate(groups):
        alike.setdefault((group.needs, group.nodes), []).append(index)
    members = list(alike.values())
    merged = [Group(sum(groups[index].pods for index in indexes), *key) for key, indexes in alike.items()]
    if not all(map(stocks.fits, merged)):
        return None
    stocks = stocks.copy()
    seats: list[Seats] = [[] for _group in groups]
    for rivals in _rivalries(merged):
        found = _fit_rivals(stocks, [merged[index] for index in rivals], budget)
        if found is None:
            return None
        stocks = found.stocks
        for index, shared in zip(rivals, found.seats):
            for member in members[index]:
                seats[member] = _deal(shared, groups[member].pods)
    return Fit(stocks, seats)


def piecemeal(groups: Sequence[Group]) -> list[Group]:
    """The same demand as if each piece were a Pod of its own. What does not fit even so does not exist."""
    return [
        Group(group.pods * need.pieces, (need._replace(pieces=1, extras=()) if need.pieces > 1 else need,), group.nodes)
        for group in groups
        for need in group.needs
    ]


def _rivalries(groups: Sequence[Group]) -> list[list[int]]:
    """The groups in sets that do not compete with each other, since they share no node or no vendor."""
    sets: list[tuple[dict[str, int], list[int]]] = []
    seen = 0
    for index, group in enumerate(groups):
        reach, indexes = {need.vendor: group.nodes for need in group.needs}, [index]
        if seen & group.nodes:
            apart = []
            for other_reach, others in sets:
                if any(other_reach.get(need.vendor, 0) & group.nodes for need in group.needs):
                    reach.update({vendor: nodes | reach.get(vendor, 0) for vendor, nodes in other_reach.items()})
                    indexes.extend(others)
                else:
                    apart.append((other_reach, others))
            sets = apart
        sets.append((reach, indexes))
        seen |= group.nodes
    return [sorted(indexes) for _reach, indexes in sets]


def _fit_rivals(stocks: Stocks, groups: Sequence[Group], budget: Budget) -> Fit | None:
    """May change `stocks`. Each group is known to fit by itself."""
    if len(groups) == 1:
        return Fit(stocks, [stocks.fill(groups[0])])
    found = _first_fit(stocks.copy(), groups)
    if found:
        return found
    if len({group.needs for group in groups}) == 1:
        from .matching import match

        seats = match(stocks, groups, budget)
    else:
        from .search import search

        pieces = piecemeal(groups)
        if len({group.needs for group in pieces}) == 1 and fit(stocks, pieces, budget) is None:
            return None
        seats = search(stocks, groups, budget)
    return None if seats is None else Fit(stocks, seats)


def _first_fit(stocks: Stocks, groups: Sequence[Group]) -> Fit | None:
    """Most constrained first. This finds nearly every placement, but its failure proves nothing."""
    seats: list[Seats] = [[] for _group in groups]
    for index in sorted(range(len(groups)), key=lambda index: stocks.room(groups[index].needs, groups[index].nodes)):
        seats[index] = stocks.fill(groups[index])
        if sum(pods for _node, pods in seats[index]) < groups[index].pods:
            return None
    return Fit(stocks, seats)


def _deal(seats: Seats, pods: int) -> Seats:
    """Take seats for that many Pods off the list."""
    dealt: Seats = []
    while pods:
        node, free = seats.pop()
        dealt.append((node, min(free, pods)))
        if free > pods:
            seats.append((node, free - pods))
        pods -= min(free, pods)
    return dealt
