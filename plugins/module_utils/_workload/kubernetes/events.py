"""What Events add to a verdict. Pure."""

from __future__ import annotations

from dataclasses import replace

from ..._kube.client import Json
from ..outcome import PENDING, timestamp
from .verdict import PULL_FAULTS, Verdict, refused, words


def needs_pod_events(verdict: Verdict) -> bool:
    """Only Events tell why a pull failed or why a container is still being created."""
    stuck = verdict.status == PENDING and verdict.rc is None
    return verdict.pod is not None and (stuck or verdict.message.startswith(PULL_FAULTS))


def with_pod_events(verdict: Verdict, events: list[Json]) -> Verdict:
    warnings = [event for event in _oldest_first(events) if event.get("type") == "Warning"]
    if verdict.message.startswith(PULL_FAULTS):
        # The newest is often a bare "Error: ErrImagePull".
        told = [event for event in warnings if event.get("message", "").startswith("Failed to pull image")]
    else:
        # The Pod's own condition has the scheduler's words, for as long as they are true.
        told = [event for event in warnings if event.get("reason") != "FailedScheduling"]
        told = told or [event for event in events if event.get("reason") == "Pulling"]
    if not told:
        return verdict
    if verdict.status == PENDING:
        return replace(verdict, message=f"{verdict.message}; {words(told[-1]['reason'], told[-1].get('message'))}")
    # The waiting message is a back-off notice or repeats the Event's cause.
    return replace(verdict, message=words(verdict.message.partition(":")[0], told[-1]["message"]))


def with_job_events(verdict: Verdict, events: list[Json]) -> Verdict:
    """A Job whose Pod is refused, by quota or Pod Security say, tells so only here."""
    reasons = ("FailedCreate", "SuccessfulCreate")
    tries = [event for event in _oldest_first(events) if event.get("reason") in reasons]
    if tries and tries[-1]["reason"] == "FailedCreate":
        return refused(words("FailedCreate", tries[-1].get("message")))
    return verdict


def _oldest_first(events: list[Json]) -> list[Json]:
    return sorted(events, key=lambda event: (_last_seen(event), event.get("reason") == "SuccessfulCreate"))


def _last_seen(event: Json) -> str:
    stamps = (
        (event.get("series") or {}).get("lastObservedTime"),
        *(event.get(key) for key in ("lastTimestamp", "eventTime", "firstTimestamp")),
        event["metadata"].get("creationTimestamp"),
    )
    return next(filter(None, map(timestamp, stamps)), "")
