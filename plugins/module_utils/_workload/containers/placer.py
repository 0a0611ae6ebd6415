"""Placement on one engine: the pool is read before the lock is taken; claims and the cursor under it."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Sequence

from ..._cdi.directories import host_path
from ..._errors import GpufleetError
from ..._host import Host
from ..._placement.claims import Claim
from ..._placement.cursor import Cursor
from ..._placement.state import StateDirectory
from ..._placement.wanted import ALL, Wanted
from ..._vendor_table import VENDORS
from ..request import Request
from ..task import Task
from .deadline import Deadline
from .discovery import connect
from .engine import Engine, Launch
from .holdings import read_claims
from .labels import Placed, labels_for, successor_name
from .notes import Notes
from .pool import REFRESH, Pool
from .selection import Selection, select
from .spec_names import SpecNames, id_of

_DRIVER_SECONDS = 60
_OTHER_ENGINE_SECONDS = 20
_THIS_HOST = "local"
_NOTHING = Selection(Placed([], [], []))


class Placer:
    def __init__(self, engine: Engine, task: Task, state: StateDirectory, name: str, wanted: Wanted) -> None:
        self._engine, self._task, self._state, self._name, self._wanted = engine, task, state, name, wanted
        self._place = _THIS_HOST if engine.is_local else engine.location
        self._pool: Pool | None = None
        if wanted.count != 0:
            self.survey()

    def survey(self) -> None:
        params, wanted = self._task.params, self._wanted
        offer = self._engine.offer(params["search_dirs"] or ())
        vendors = [wanted.vendor] if wanted.vendor else list(VENDORS)
        if wanted.devices and all("=" in name for name in wanted.devices):
            vendors = sorted(set(filter(None, map(SpecNames(offer).vendor_of, wanted.devices))))
        host = Host(params["root"]) if self._engine.is_local else None
        seconds = min(_DRIVER_SECONDS, self._engine.deadline.allowance())
        self._pool = Pool(offer, host, vendors, seconds, topology=not wanted.devices and (wanted.count or 0) > 1)

    def preview(self, before: Placed | None) -> Selection:
        """What would be chosen now. Nothing is locked or written."""
        return self._select(Cursor.read(self._state, self._task.warn), before) if self._pool else _NOTHING

    @contextlib.contextmanager
    def reserve(self, before: Placed | None) -> Iterator[Selection]:
        """Choose, and keep all others from choosing until the caller has made the container that shows the claim."""
        if not self._pool:
            yield _NOTHING
            return
        with self._state.lock(f"the devices of {self._place}", self._engine.deadline.allowance()):
            cursor = Cursor.read(self._state, self._task.warn)
            selection = self._select(cursor, before)
            if selection.last:
                rotation = f"{selection.last.vendor}{' partitions' if selection.last.is_partition else ''}"
                cursor.last.setdefault(self._place, {})[rotation] = str(selection.last.name)
            if self._engine.is_local:
                cursor.engines[self._engine.name] = self._engine.location
            # First the cursor: a container whose engine is not in it would be invisible from the other engine.
            cursor.write(self._state)
            yield selection

    def launch(self, request: Request, selection: Selection, image_env: Sequence[str]) -> Launch:
        given, env = selection.placed.given, dict(request.env)
        declared = {item.partition("=")[0] for item in image_env}
        for vendor in {self._pool.specs.vendor_of(name) for name in given} if self._pool else ():
            own = [name for name in given if self._pool and self._pool.specs.vendor_of(name) == vendor]
            order = request.device_order(vendor, several=len(own) > 1 or id_of(own[0]) == ALL)
            env.update({name: value for name, value in order.items() if name not in declared})
        groups, owners = list(request.groups), self._node_groups(given)
        if owners:
            added, warning = self._engine.device_groups(owners, request)
            groups += [group for group in added if group not in groups]
            if warning:
                self._task.warn(warning)
        if request.privileged and given and ALL not in map(id_of, given):
            self._task.warn("A privileged container can open every device of the host, not only those it was given.")
        return Launch(given, env, labels_for(self._name, request, selection.placed), groups)

    def unresolved(self, names: Sequence[str]) -> str | None:
        """Why the engine will not resolve these names, as far as can be told from here."""
        if not self._pool or not self._engine.is_local:
            return None
        offer = self._pool.offer
        causes = [offer.catalog.why_unresolved(name) for name in names if name not in offer.names]
        return " ".join([*filter(None, causes), f"Check the name, or {REFRESH}."]) if causes else None

    @property
    def sees_every_spec(self) -> bool:
        return bool(self._pool and self._pool.offer.names and not self._pool.unreadable)

    def _select(self, cursor: Cursor, before: Placed | None) -> Selection:
        assert self._pool
        claims, last_given = self._claims(cursor), set(cursor.last.get(self._place, {}).values())
        selection = select(self._pool, self._wanted, claims, last_given, _identity(before))
        for warning in (*selection.warnings, *self._reload_warnings(selection)):
            self._task.warn(warning)
        return selection

    def _claims(self, cursor: Cursor) -> list[Claim]:
        notes, own = Notes(self._state, self._task.warn), (self._name, successor_name(self._name))
        claims = [claim for claim in read_claims(self._engine, notes) if claim.container not in own]
        for name, location in cursor.engines.items():
            if self._engine.is_local and name != self._engine.name:
                deadline = Deadline(min(_OTHER_ENGINE_SECONDS, self._engine.deadline.allowance() / 2))
                try:
                    claims += read_claims(connect(name, location, deadline), notes)
                except GpufleetError as error:
                    self._task.warn(f"Devices that {name} containers hold are not counted. {error}")
        return claims

    def _node_groups(self, names: Sequence[str]) -> list[int]:
        entries = [self._pool.specs.entries[name] for name in names if self._pool and name in self._pool.specs.entries]
        groups = {group for entry in entries for group in entry.groups}
        shared = [node for entry in entries for node in entry.file.spec["containerEdits"].get("deviceNodes", ())]
        for path in {*map(host_path, shared), *(node for entry in entries for node in entry.nodes)}:
            with contextlib.suppress(OSError):
                status = os.stat(path)
                if status.st_gid and status.st_mode & 0o066 == 0o060:
                    groups.add(status.st_gid)
        return sorted(groups)

    def _reload_warnings(self, selection: Selection) -> list[str]:
        pool = self._pool
        if not (pool and pool.host and pool.offer.legacy_runtime):
            return []
        nodes = filter(None, (pool.host.node(path) for unit in selection.units for path in sorted(unit.nodes)))
        links = [f"/dev/char/{node.major}:{node.minor}" for node in nodes if node.major]
        return [
            f"{link} is missing and the engine uses systemd's cgroup driver. Containers that get their devices from "
            "the vendor's runtime hook lose them at the next daemon-reload; this one uses CDI. Create the links."
            for link in links
            if not pool.host.exists(link)
        ][:1]


def _identity(before: Placed | None) -> Sequence[str]:
    """What is remembered between runs is the UUID, wherever there is one."""
    return (before.uuids or before.given) if before else ()
