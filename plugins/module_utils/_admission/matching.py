"""Groups whose Pods all need the same. Then a seat suits any of them, and the fit is a maximum flow."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from .budget import Budget
from .stocks import Group, Seats, Stocks, kinds_of, room_on, size_of


def match(stocks: Stocks, groups: Sequence[Group], budget: Budget) -> list[Seats] | None:
    """Each group's seats, taken out of `stocks`; None where there are too few."""
    kinds = kinds_of(stocks, groups)
    free = [room_on(kind.stock, groups[0].needs) * size_of(kind.nodes) for kind in kinds]
    usable: list[list[int]] = [[] for _group in groups]
    for place, kind in enumerate(kinds):
        for user in kind.users:
            usable[user].append(place)
    seated: list[Counter[int]] = [Counter() for _kind in kinds]
    for index, group in enumerate(groups):
        waiting = group.pods
        while waiting:
            moves = _way_to_a_seat(index, usable, seated, free, budget)
            if not moves:
                return None
            waiting -= _shift(moves, waiting, seated, free)
    seats: list[Seats] = [[] for _group in groups]
    for kind, users in zip(kinds, seated):
        for index, pods in users.items():
            seats[index] += stocks.fill(Group(pods, groups[index].needs, kind.nodes))
    return seats


def _way_to_a_seat(
    start: int, usable: Sequence[Sequence[int]], seated: Sequence[Counter[int]], free: Sequence[int], budget: Budget
) -> list[tuple[int, int]]:
    """The shortest chain of (group, kind) in which each group moves to a kind that the next one leaves."""
    chains: dict[int, list[tuple[int, int]]] = {start: []}
    queue = [start]
    for group in queue:
        budget.spend(1 + len(usable[group]) // 16)
        for place in usable[group]:
            if free[place]:
                return [*chains[group], (group, place)]
            for other, pods in seated[place].items():
                if pods and other not in chains:
                    chains[other] = [*chains[group], (group, place)]
                    queue.append(other)
    return []


def _shift(moves: Sequence[tuple[int, int]], most: int, seated: Sequence[Counter[int]], free: list[int]) -> int:
    leaving = [(later[0], earlier[1]) for earlier, later in zip(moves, moves[1:])]
    pods = min(most, free[moves[-1][1]], *(seated[place][group] for group, place in leaving))
    for group, place in moves:
        seated[place][group] += pods
    for group, place in leaving:
        seated[place][group] -= pods
    free[moves[-1][1]] -= pods
    return pods
