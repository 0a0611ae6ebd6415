"""What to write for a verdict, if anything."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from .judge import RETRY, Verdict
from .kinds import CHECKS, WORKLOADS
from .reading import Json
from .snapshot import Check


def verdict_patch(verdict: Verdict, checks: Collection[str], delay: int, now: str) -> dict[str, Any] | None:
    """The server-side apply of all our entries, or None where all of them already agree.

    An entry that we applied before and left out now would be deleted, so it is all or nothing. Kueue's reset keeps an
    old delay, which therefore says nothing unless the state is Retry.
    """
    wanted: dict[str, Any] = {"state": verdict.state, "message": verdict.message}
    if verdict.state == RETRY:
        wanted["requeueAfterSeconds"] = delay
    stored = [entry for name, entry in sorted(verdict.workload.checks.items()) if name in checks]
    if all(entry.get(field) == value for entry in stored for field, value in wanted.items()):
        return None
    entries = [{"name": entry["name"], **wanted, "lastTransitionTime": _since(entry, wanted, now)} for entry in stored]
    return {
        "apiVersion": WORKLOADS.api_version,
        "kind": WORKLOADS.kind,
        "metadata": dict(verdict.workload.identity),
        "status": {"admissionChecks": entries},
    }


def _since(entry: Json, wanted: Json, now: str) -> str:
    """Kueue counts the delay from this time, so new words for the same state must not push it on."""
    return (entry.get("state") == wanted["state"] and entry.get("lastTransitionTime")) or now


def activation_patch(check: Check, now: str) -> dict[str, Any]:
    active = {
        "type": "Active",
        "status": "True",
        "reason": "Active",
        "message": "gpufleet.core.gpu_admission answers this check.",
        "lastTransitionTime": now,
        "observedGeneration": check.generation,
    }
    return {
        "apiVersion": CHECKS.api_version,
        "kind": CHECKS.kind,
        "metadata": {"name": check.name, "uid": check.uid},
        "status": {"conditions": [active]},
    }
