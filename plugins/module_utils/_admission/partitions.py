"""Room on a partitioned card. Profiles overlap, so the ledger's counts for different profiles do not add up."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

Counts = tuple[tuple[str, int], ...]

SLOTS = 12  # more memory slices than any card has; bounds the layouts that are tried


def profile_key(profile: str) -> str:
    """Requests say `4g.48gb` where some ledgers say `4g48gb`."""
    return profile.lower().replace(".", "")


class Layout(NamedTuple):
    placements: tuple[tuple[str, tuple[int, ...]], ...]  # by profile, where it may lie: bit masks of memory slices
    allocated: Counts
    remaining: Counts
    added: Counts = ()  # what we have placed since the ledger was written

    @property
    def is_published(self) -> bool:
        return any(masks for _profile, masks in self.placements)

    def room(self, profile: str) -> int:
        return _room(self, profile)

    def take(self, profile: str, pieces: int) -> Layout:
        added = dict(self.added)
        added[profile] = added.get(profile, 0) + pieces
        return self._replace(added=tuple(sorted(added.items())))


@lru_cache(maxsize=4096)
def _room(layout: Layout, profile: str) -> int:
    added = dict(layout.added)
    most = dict(layout.remaining).get(profile, 0) - added.get(profile, 0) if layout.is_published else 0
    if added.keys() <= {profile}:
        return most
    # The ledger does not say where its instances lie. New ones must fit beside every arrangement that it allows.
    possible = [used for used in _arrangements(layout, 0, layout.allocated) if _explains(layout, used)]
    for pieces in range(min(most, SLOTS), 0, -1):
        wanted = layout.take(profile, pieces).added
        if possible and all(_arrangements(layout, used, wanted) for used in possible):
            return pieces
    return 0


def _arrangements(layout: Layout, used: int, instances: Counts) -> set[int]:
    """The slices that can be in use once these instances lie beside `used`."""
    placements = dict(layout.placements)
    found = {used}
    for profile, count in instances:
        for _instance in range(min(count, SLOTS + 1)):
            found = {busy | mask for busy in found for mask in placements.get(profile, ()) if not busy & mask}
    return found


def _explains(layout: Layout, used: int) -> bool:
    remaining = dict(layout.remaining)
    return all(sum(not used & mask for mask in masks) == remaining.get(name, 0) for name, masks in layout.placements)
