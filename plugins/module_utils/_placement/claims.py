"""A live container's hold on devices."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from .units import Unit


class Claim(NamedTuple):
    container: str
    id: str
    engine: str
    tokens: frozenset[str]  # CDI names, UUIDs and device nodes, to be found among a unit's aliases
    managed: bool = False
    exclusive: bool = False

    def __str__(self) -> str:
        return f"{self.container} ({self.engine}{', exclusive' if self.exclusive else ''})"


def holders(unit: Unit, claims: Iterable[Claim]) -> list[Claim]:
    return [claim for claim in claims if not claim.tokens.isdisjoint(unit.aliases)]


def is_barred(unit: Unit, claims: Iterable[Claim], exclusive: bool) -> bool:
    return any(exclusive or claim.exclusive for claim in holders(unit, claims))


def name_holders(units: Iterable[Unit], claims: list[Claim]) -> str:
    held = [(unit, holders(unit, claims)) for unit in units]
    return "; ".join(f"{unit} is held by {', '.join(map(str, found))}" for unit, found in held if found)
