"""The placement rules. Pure: the module and the filter both use them."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from .._errors import GpufleetError, OptionError
from .._models import is_model
from .._sizes import meets_memory
from .claims import Claim, holders, is_barred, name_holders
from .links import Links
from .units import Unit
from .wanted import ALL, ANY_PARTITION, Wanted

_MAX_LISTED = 16


class Choice(NamedTuple):
    units: list[Unit]  # in the host's order
    warnings: list[str]
    last: Unit | None = None  # where the rotation now stands; None if it did not move


def choose(
    units: Sequence[Unit],
    wanted: Wanted,
    claims: Sequence[Claim] = (),
    topology: Mapping[str, Any] | None = None,
    last_given: Collection[str] = (),
    held_before: Collection[str] = (),
) -> Choice:
    """`last_given` has each rotation's latest name; `held_before`, the tokens of the container that is replaced."""
    matching = _matching(units, wanted)
    usable = _usable(matching, units, wanted)
    warnings = [f"{unit} is left out: {unit.fault}." for unit in matching if unit.fault and _is_missed(unit, usable)]
    claims, count = list(claims), wanted.count
    if count is None:
        return Choice(usable, warnings + check_sharing(usable, claims, wanted.exclusive))
    open_to_us = [unit for unit in usable if not is_barred(unit, claims, wanted.exclusive)]
    kept = [unit for unit in open_to_us if not unit.aliases.isdisjoint(held_before)]
    if len(kept) == count and len(_by_model(kept)) == 1:
        return Choice(kept, warnings + check_sharing(kept, claims, wanted.exclusive))
    in_turn = [unit for unit in _rotated(matching, usable[0].vendor, last_given) if unit in open_to_us]
    links = Links((topology or {}).get(str(usable[0].vendor)))
    sets = [_least_claimed(group, count, claims, links) for group in _by_model(in_turn) if len(group) >= count]
    if not sets:
        raise GpufleetError(_shortage(matching, usable, count, claims))
    best = min(sets, key=lambda members: sum(len(holders(unit, claims)) for unit in members))
    chosen = [unit for unit in usable if unit in best]
    return Choice(chosen, warnings + check_sharing(chosen, claims, wanted.exclusive), max(best, key=in_turn.index))


def choose_on_wsl(cards: Sequence[Unit], wanted: Wanted) -> list[Unit]:
    """WSL2 has one node for all cards, so only a request that comes to all of them can be honoured."""
    filtered = wanted.model or wanted.min_memory or wanted.partition or wanted.exclude
    matching = choose(cards, replace(wanted, gpus=ALL)).units if cards else []
    if wanted.gpus not in (None, ALL, len(cards) or 1) or len(matching) != len(cards) or (filtered and not cards):
        raise GpufleetError(
            f"WSL2 gives a container all its GPUs ({len(cards) or 'number unknown'}) or none, so this request "
            "cannot be honoured. Ask for gpus: all, without filters."
        )
    return matching


def check_sharing(units: Sequence[Unit], claims: list[Claim], exclusive: bool) -> list[str]:
    """Fail where these may not be shared; warn where they are."""
    barred = [unit for unit in units if is_barred(unit, claims, exclusive)]
    if barred:
        raise GpufleetError(f"{name_holders(barred, claims)}. Stop what holds it, or use other devices.")
    shared = name_holders(units, claims)
    return [f"This workload shares a device: {shared}. Set exclusive to fail instead."] if shared else []


def _matching(units: Sequence[Unit], wanted: Wanted) -> list[Unit]:
    matching = [unit for unit in units if _matches(unit, wanted)]
    # A card that is out of order is still "something else": nobody wants their job on the integrated GPU instead.
    cards = [unit for unit in matching if not unit.device.get("integrated") and not unit.is_for_guests]
    return [unit for unit in matching if not (cards and unit.device.get("integrated"))]


def _matches(unit: Unit, wanted: Wanted) -> bool:
    profile = str(unit.facts.get("profile")).lower()
    return (
        wanted.vendor in (None, unit.vendor)
        and unit.is_partition == bool(wanted.partition)
        and wanted.partition in (None, ANY_PARTITION, profile)
        and (not wanted.model or is_model(wanted.model, unit.device.get("model"), unit.device.get("name")))
        and (not wanted.min_memory or meets_memory(unit.facts.get("memory_mib"), wanted.min_memory))
        and not any(unit.answers_to(typed) for typed in wanted.exclude)
    )


def _usable(matching: list[Unit], units: Sequence[Unit], wanted: Wanted) -> list[Unit]:
    if not matching:
        host_has = _listed([_describe(unit) for unit in units]) or "none"
        raise GpufleetError(f"No device matches {_asked(wanted)}. Change the request. This host has: {host_has}.")
    usable = [unit for unit in matching if not unit.fault]
    if not usable:
        raise GpufleetError(f"No device that matches {_asked(wanted)} can be used. {_faults(matching)}.")
    vendors = sorted({str(unit.vendor) for unit in usable})
    if len(vendors) > 1:
        raise OptionError("vendor", f"devices of {' and '.join(vendors)} could serve. Set vendor or model.")
    return usable


def _is_missed(unit: Unit, usable: list[Unit]) -> bool:
    """A card that is kept for guests or split into partitions is out of use on purpose."""
    on_purpose = unit.is_for_guests or (unit.device.get("state") == "ready" and not unit.name)
    return unit.vendor == usable[0].vendor and not on_purpose


def _rotated(units: list[Unit], vendor: str | None, last_given: Collection[str]) -> list[Unit]:
    own = [unit for unit in units if unit.vendor == vendor]
    start = next((place + 1 for place, unit in enumerate(own) if unit.name in last_given), 0)
    return own[start:] + own[:start]


def _by_model(units: list[Unit]) -> list[list[Unit]]:
    groups: dict[tuple[object, ...], list[Unit]] = {}
    for unit in units:
        model = unit.device.get("model") or unit.device.get("name")
        groups.setdefault((model, unit.facts.get("profile")), []).append(unit)
    return list(groups.values())


def _least_claimed(units: list[Unit], count: int, claims: list[Claim], links: Links) -> list[Unit]:
    load = {unit: len(holders(unit, claims)) for unit in units}
    limit = sorted(load.values())[count - 1]
    taken = [unit for unit in units if load[unit] < limit]
    return links.complete(taken, [unit for unit in units if load[unit] == limit], count - len(taken))


def _shortage(matching: list[Unit], usable: list[Unit], count: int, claims: list[Claim]) -> str:
    largest = max(map(len, _by_model(usable)))
    if largest >= count:
        return f"Not enough free devices for {count}: {name_holders(usable, claims)}. Stop one of these, or wait."
    kind = " of one model" if largest < len(usable) else ""
    return f"gpus: {count} were asked for, and this host has {largest} usable{kind}. {_faults(matching)}".rstrip()


def _faults(units: list[Unit]) -> str:
    by_fault: dict[str, list[str]] = {}
    for unit in units:
        if unit.fault:
            by_fault.setdefault(unit.fault, []).append(str(unit))
    return ". ".join(f"{_listed(names)}: {fault}" for fault, names in by_fault.items())


def _asked(wanted: Wanted) -> str:
    memory = wanted.min_memory and f"{wanted.min_memory} MiB"
    parts = {"vendor": wanted.vendor, "model": wanted.model, "min_memory": memory, "partition": wanted.partition}
    parts["exclude"] = ",".join(wanted.exclude)
    return ", ".join(f"{option} {value}" for option, value in parts.items() if value) or "the request"


def _describe(unit: Unit) -> str:
    if not unit.device:
        return f"{unit} (known from its spec alone)"
    memory = unit.facts.get("memory_mib")
    details = (unit.device.get("model"), unit.facts.get("profile"), f"{memory} MiB" if memory else "memory unknown")
    return f"{unit} ({', '.join(filter(None, (*details, unit.fault)))})"


def _listed(items: list[str]) -> str:
    more = len(items) - _MAX_LISTED
    return ", ".join(items[:_MAX_LISTED]) + (f" and {more} more" if more > 0 else "")
