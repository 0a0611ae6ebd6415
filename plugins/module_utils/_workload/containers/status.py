"""How a container stands, from what either engine's inspect says. Every key of `State` is optional."""

from __future__ import annotations

import re
import time
from typing import NamedTuple

from ..outcome import FAILED, PENDING, RUNNING, STOPPED, SUCCEEDED, Exit, exit_reason, parse_time, signal_of, timestamp
from .engine import Json

NOT_STARTED = ("created", "configured", "initialized")
ENDED = ("exited", "dead", "stopped")

_RESTART_SECONDS = 10


class Standing(NamedTuple):
    status: str
    message: str
    exit: Exit | None = None
    never_started: bool = False


def phase_of(details: Json) -> str:
    return str(details["State"].get("Status") or "unknown").lower()


def standing(details: Json, stopped: bool = False, start_error: str | None = None) -> Standing:
    """`stopped` and `start_error` are what is known of this run from elsewhere."""
    state, phase = details["State"], phase_of(details)
    error = state.get("Error") or start_error
    if phase in NOT_STARTED:
        if not (error or state.get("ExitCode")):
            return Standing(PENDING, "Created", never_started=True)
        ending = _exit(details, state.get("ExitCode") or _start_code(str(error)), error)
        ending.reason, ending.signal = "StartError", None
        return Standing(FAILED, error or ending.reason, ending, never_started=True)
    if phase == "unknown":
        return Standing(FAILED, "The engine has lost track of the container")
    if phase not in (*ENDED, "restarting"):
        return Standing(RUNNING, phase.capitalize())
    ending = _exit(details, state.get("ExitCode") or 0, state.get("Error"))
    if phase == "restarting" or (not stopped and _awaits_restart(details)):
        return Standing(PENDING, f"Restarting after {ending.reason}", ending)
    # Under `always` only a stop ends a container for good.
    if stopped or (_policy(details) in ("always", "unless-stopped") and not ending.message):
        return Standing(STOPPED, "Stopped", ending)
    # The flag with code 0 means that a child was killed and the program still finished.
    return Standing(FAILED if ending.exit_code or ending.message else SUCCEEDED, ending.reason, ending)


def age(stamp: object) -> float:
    moment = parse_time(stamp)
    return time.time() - moment.timestamp() if moment else float("inf")


def _exit(details: Json, code: int, error: str | None) -> Exit:
    state = details["State"]
    reason = exit_reason(code, bool(state.get("OOMKilled")))
    return Exit(
        name=details["Name"].lstrip("/"),
        exit_code=code,
        reason="Error" if error and reason == "Completed" else reason,
        signal=signal_of(code),
        message=error or None,
        started_at=timestamp(state.get("StartedAt")),
        finished_at=timestamp(state.get("FinishedAt")),
        restart_count=details.get("RestartCount") or 0,
    )


def _start_code(error: str) -> int:
    """Podman stores no code for a failed start. These are the ones that Docker stores."""
    if re.search(r"exec|executable", error) and re.search(r"not found|no such file", error, re.IGNORECASE):
        return 127
    return 126 if re.search(r"exec.*permission denied", error, re.IGNORECASE) else 128


def _policy(details: Json) -> str | None:
    return ((details.get("HostConfig") or {}).get("RestartPolicy") or {}).get("Name")


def _awaits_restart(details: Json) -> bool:
    """Podman has no `restarting`: between two attempts its container looks ended."""
    state = details["State"]
    if "OciVersion" not in state or state.get("StoppedByUser") or age(state.get("FinishedAt")) > _RESTART_SECONDS:
        return False
    if _policy(details) != "on-failure":
        return _policy(details) == "always"
    attempts = details["HostConfig"]["RestartPolicy"].get("MaximumRetryCount") or 0
    return bool(state.get("ExitCode")) and (details.get("RestartCount") or 0) < attempts
