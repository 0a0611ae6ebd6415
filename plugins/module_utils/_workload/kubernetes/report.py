"""From a workload's objects to its outcome, with the Events and the log that explain it."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from ..._kube.client import Json
from ..._kube.errors import KubeError
from ..logs import tail
from ..outcome import Outcome
from .calls import Calls
from .events import needs_pod_events, with_job_events, with_pod_events
from .existing import pods_of_run
from .names import Names
from .verdict import Verdict, judge

_EVIDENCE_SECONDS = 10
_MODEL_HINT = (
    ". model and min_memory select nodes by the labels that the playbook gpufleet.core.kubernetes publishes, "
    "among cards of `vendor`"
)


class Reporter:
    """Events and logs only explain a verdict: where they cannot be had it stands, with a warning."""

    def __init__(self, calls: Calls, names: Names, warn: Callable[[str], None]) -> None:
        self._calls, self._names, self._warn = calls, names, warn

    def verdict(self, controller: Json, pods: list[Json]) -> Verdict:
        verdict = judge(controller, pods_of_run(pods, controller), self._names.container)
        return with_job_events(verdict, self._events(controller)) if verdict.awaits_pod else verdict

    def fill(self, outcome: Outcome, controller: Json, recorded: Mapping[str, Any], verdict: Verdict) -> None:
        """All that is known without another call."""
        outcome.status, outcome.state_message, outcome.rc = verdict.status, verdict.message, verdict.rc
        outcome.exits = verdict.exits
        outcome.id = controller["metadata"]["uid"]
        outcome.image, outcome.labels = recorded.get("image"), dict(recorded.get("labels", {}))
        outcome.restart_policy = recorded.get("restart_policy", "never")
        outcome.ports = list(recorded.get("ports", ()))
        if "node affinity" in verdict.message and {"model", "min_memory"} & recorded.keys():
            outcome.state_message = verdict.message.rstrip(".") + _MODEL_HINT

    def explain(self, outcome: Outcome, verdict: Verdict, log_lines: int) -> None:
        if verdict.pod is None:
            return
        if needs_pod_events(verdict):
            explained = with_pod_events(verdict, self._events(verdict.pod))
            if explained != verdict:
                outcome.state_message = explained.message
        if log_lines and _has_log(verdict.pod, verdict.container):
            query = {"container": verdict.container, "tailLines": log_lines}
            with self._evidence("The log is", "get on pods/log"):
                outcome.logs = self._calls.log(verdict.pod, query, lambda chunks: tail(chunks, log_lines))

    def _events(self, item: Json) -> list[Json]:
        with self._evidence("Events, which tell why a workload does not start, are", "get and list on events"):
            return self._calls.events(item)
        return []

    @contextmanager
    def _evidence(self, subject: str, rule: str) -> Iterator[None]:
        client = self._calls.client
        try:
            with client.until(time.monotonic() + _EVIDENCE_SECONDS):
                yield
        except KubeError as error:
            if error.status == 403:
                self._warn(f"{subject} not readable. Grant {rule} in the namespace {self._names.namespace}.")
            else:
                self._warn(f"{subject} not readable. {error}")


def _has_log(pod: Json, container: str | None) -> bool:
    statuses = (*pod["status"].get("initContainerStatuses", ()), *pod["status"].get("containerStatuses", ()))
    return any(status["name"] == container and status.get("containerID") for status in statuses)
