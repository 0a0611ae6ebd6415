"""The exact search for groups with different needs.

A load is what one node takes: a number of Pods from each group. For each kind of node in turn, and each load that fills
it, the search chooses how many of those nodes get that load. So its size follows the variety of the nodes, and not
their number. It prunes by weighing: give each group's Pods a weight, and the Pods still waiting cannot weigh more than
the heaviest loads of the nodes still unused.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations, islice
from operator import add, mul
from typing import NamedTuple

from .budget import Budget
from .cards import Stock
from .stocks import Group, Kind, Seats, Stocks, kinds_of, positions_in, size_of

Vector = tuple[int, ...]

_FEW_GROUPS = 4  # up to here every subset of the groups is weighed
_STOCK_STEPS = 4  # what working out one stock costs, in steps


class _Choice(NamedTuple):
    """How many nodes of this kind get this load? The vectors have an entry for each weighing."""

    kind: int
    load: Vector
    is_last: bool  # of its kind
    weight: Vector
    heaviest_after: Vector  # among the kind's later loads
    other_kinds: Vector  # the most that all later kinds can take


class _State(NamedTuple):
    choice: int
    unused: int  # nodes of the present kind
    waiting: Vector


def search(stocks: Stocks, groups: Sequence[Group], budget: Budget) -> list[Seats] | None:
    """Each group's seats, taken out of `stocks`; None where no placement exists."""
    kinds = kinds_of(stocks, groups)
    known: dict[tuple[Stock, Vector], dict[Vector, Stock]] = {}
    for kind in kinds:
        if (kind.stock, kind.users) not in known:
            known[kind.stock, kind.users] = _loads(kind, groups, budget)
    loads = [known[kind.stock, kind.users] for kind in kinds]
    waiting = tuple(group.pods for group in groups)
    chosen = _Search(kinds, loads, _weighings(groups), budget).run(waiting)
    if chosen is None:
        return None
    seats: list[Seats] = [[] for _group in groups]
    unused = [positions_in(kind.nodes) for kind in kinds]
    for choice, nodes in chosen:
        for position in islice(unused[choice.kind], nodes):
            load = tuple(map(min, choice.load, waiting))
            waiting = _less(waiting, load, 1)
            stocks[position] = loads[choice.kind][load]
            for index, pods in enumerate(load):
                if pods:
                    seats[index].append((position, pods))
    return seats


def _loads(kind: Kind, groups: Sequence[Group], budget: Budget) -> dict[Vector, Stock]:
    """Every load that such a node can take, with a stock that it may leave."""
    # Dictionaries stand for sets throughout, as the order of a set would differ from run to run.
    outcomes: dict[Vector, dict[Stock, None]] = {(0,) * len(groups): {kind.stock: None}}
    for index in kind.users:
        for load, before in list(outcomes.items()):
            left = before
            for pods in range(1, groups[index].pods + 1):
                left = _after_one_more(left, groups[index], budget)
                if not left:
                    break
                outcomes[(*load[:index], pods, *load[index + 1 :])] = left
    return {load: next(iter(left)) for load, left in outcomes.items()}


def _after_one_more(stocks: dict[Stock, None], group: Group, budget: Budget) -> dict[Stock, None]:
    left: dict[object, Stock] = {}
    for stock in stocks:
        budget.spend(_STOCK_STEPS + len(stock.holders))
        for way in stock.ways(group.needs):
            budget.spend(_STOCK_STEPS + len(stock.holders))
            left.setdefault(way.in_any_order(), way)
    return dict.fromkeys(left.values())


def _weighings(groups: Sequence[Group]) -> list[Vector]:
    """Pods counted by number and by size, for the sets of groups that are likely to be the bottleneck."""
    sizes = [sum(need.pieces * need.units for need in group.needs) for group in groups]
    indexes = range(len(groups))
    sets: list[Sequence[int]] = [indexes, *([index] for index in indexes)]
    if len(groups) <= _FEW_GROUPS:
        sets += [chosen for count in range(2, len(groups)) for chosen in combinations(indexes, count)]
    else:
        sets += [[index for index in indexes if sizes[index] >= least] for least in sorted(set(sizes))]
        sets += [[index for index in indexes if not groups[index].nodes & ~group.nodes] for group in groups]
    by_size = [tuple(sizes[index] * (index in chosen) for index in indexes) for chosen in sets if len(chosen) > 1]
    by_number = [tuple(int(index in chosen) for index in indexes) for chosen in sets]
    return list(dict.fromkeys(by_size + by_number))


def _less(waiting: Vector, load: Vector, nodes: int) -> Vector:
    return tuple([max(0, pods - nodes * taken) for pods, taken in zip(waiting, load)])


class _Search:
    def __init__(
        self, kinds: Sequence[Kind], loads: Sequence[dict[Vector, Stock]], weighings: list[Vector], budget: Budget
    ) -> None:
        self._weighings, self._budget = weighings, budget
        self._sizes = [*(size_of(kind.nodes) for kind in kinds), 0]
        self._choices: list[_Choice] = []
        other_kinds = nothing = (0,) * len(weighings)
        for place in reversed(range(len(kinds))):
            full = [(self._weigh(load), load) for load in loads[place] if _is_full(load, kinds[place], loads[place])]
            heaviest = nothing
            for rank, (weight, load) in enumerate(sorted(full)):
                self._choices.append(_Choice(place, load, rank == 0, weight, heaviest, other_kinds))
                heaviest = tuple(map(max, heaviest, weight))
            other_kinds = tuple(map(add, other_kinds, (most * self._sizes[place] for most in heaviest)))
        self._choices.reverse()

    def run(self, waiting: Vector) -> list[tuple[_Choice, int]] | None:
        """Depth first, with a stack of its own: there can be more choices than Python has frames."""
        seen: set[_State] = set()
        stack = [self._options(_State(0, self._sizes[0], waiting))]
        path: list[int] = []
        while stack:
            option = next(stack[-1], None)
            del path[len(stack) - 1 :]
            if option is None:
                stack.pop()
                continue
            nodes, state = option
            path.append(nodes)
            if not any(state.waiting):
                return list(zip(self._choices, path))
            if state.choice < len(self._choices) and state not in seen:
                seen.add(state)
                stack.append(self._options(state))
        return None

    def _options(self, state: _State) -> Iterator[tuple[int, _State]]:
        choice = self._choices[state.choice]
        useful = max(-(-pods // taken) for pods, taken in zip(state.waiting, choice.load) if taken)
        most = min(state.unused, useful)
        least = most if choice.is_last else 0
        weighed = zip(self._weigh(state.waiting), choice.weight, choice.heaviest_after, choice.other_kinds)
        for waiting, weight, heaviest, elsewhere in weighed:
            # Each node that gets this load, and not the heaviest later one, loses `cost` of the room to spare.
            spare, cost = state.unused * heaviest + elsewhere - waiting, heaviest - weight
            if cost > 0:
                most = min(most, spare // cost)
            elif cost < 0:
                least = max(least, -(spare // -cost))
            elif spare < 0:
                return
        for nodes in range(most, least - 1, -1):
            self._budget.spend()
            unused = self._sizes[choice.kind + 1] if choice.is_last else state.unused - nodes
            yield nodes, _State(state.choice + 1, unused, _less(state.waiting, choice.load, nodes))

    def _weigh(self, pods: Vector) -> Vector:
        self._budget.spend(1 + len(self._weighings) * (len(pods) + 8) // 64)
        return tuple([sum(map(mul, weights, pods)) for weights in self._weighings])


def _is_full(load: Vector, kind: Kind, loads: dict[Vector, Stock]) -> bool:
    return not any((*load[:index], load[index] + 1, *load[index + 1 :]) in loads for index in kind.users)
