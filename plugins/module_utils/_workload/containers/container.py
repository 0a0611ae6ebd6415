"""One look at a container of ours."""

from __future__ import annotations

import contextlib
from typing import Any

from .. import logs
from ..outcome import Outcome
from ..recorded import REQUEST_LABEL, decode
from ..values import Port
from .engine import Engine, Json
from .labels import read_placed, workload_name
from .notes import Notes
from .status import ENDED, NOT_STARTED, Standing, phase_of, standing


def name_of(details: Json) -> str:
    return str(details["Name"]).lstrip("/")


def labels_of(details: Json) -> dict[str, str]:
    return details["Config"].get("Labels") or {}


def is_ours(details: Json) -> bool:
    return workload_name(name_of(details), labels_of(details)) is not None


class Container:
    def __init__(self, engine: Engine, details: Json, notes: Notes) -> None:
        self.engine = engine
        self.details = details
        self.id: str = details["Id"]
        self.name = name_of(details)
        self.phase = phase_of(details)
        self.recorded: dict[str, Any] = decode(labels_of(details).get(REQUEST_LABEL, ""), self.name)
        self.placed = read_placed(self.name, labels_of(details))
        self.standing = self._standing(notes)

    @property
    def env(self) -> dict[str, str]:
        return dict(item.partition("=")[::2] for item in self.details["Config"].get("Env") or ())

    @property
    def restarts(self) -> int:
        return self.details.get("RestartCount") or 0

    @property
    def ports(self) -> list[Port]:
        published = (self.details.get("NetworkSettings") or {}).get("Ports") or {}
        return [
            Port(int(inside.partition("/")[0]), int(each["HostPort"]), each["HostIp"], inside.partition("/")[2])
            for inside, bindings in sorted(published.items())
            for each in bindings or ()
        ]

    def log_tail(self, lines: int) -> str:
        if not lines or self.phase in NOT_STARTED:
            return ""
        with contextlib.closing(self.engine.log(self.id, lines)) as chunks:
            tail, env = logs.tail(chunks, lines), self.env
        return logs.masked(tail, (env.get(name, "") for name in self.recorded.get("secret_env", ())))

    def outcome(self) -> Outcome:
        ending = self.standing.exit
        return Outcome(
            name=self.name,
            engine=self.engine.name,
            status=self.standing.status,
            state_message=self.standing.message,
            rc=ending.exit_code if ending else None,
            exits=[ending] if ending else [],
            devices=self.placed.names,
            device_uuids=self.placed.uuids,
            id=self.id,
            image=self.recorded.get("image"),
            labels=self.recorded.get("labels", {}),
            restart_policy=self.recorded.get("restart_policy", "never"),
            ports=[str(port) for port in self.ports],
        )

    def _standing(self, notes: Notes) -> Standing:
        if self.phase not in (*ENDED, *NOT_STARTED):
            return standing(self.details)
        note = notes.read(self.details)
        # A server that is told to stop often exits with 0, which must not pass for a job well done.
        exited_well = self.phase in ENDED and not self.details["State"].get("ExitCode")
        stopped = bool(note.get("stopped")) or (exited_well and self.engine.was_stopped(self.details))
        return standing(self.details, stopped, note.get("start_error"))
