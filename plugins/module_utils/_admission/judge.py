"""Verdicts: a pure function of a snapshot."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from .budget import Budget, SearchLimitError
from .demands import Demand, claims_of, demands_of
from .diagnosis import Finding, diagnose
from .fit import Fit, fit
from .needs import Hold
from .pods import Pod
from .snapshot import Snapshot
from .stocks import Seats
from .supply import Supply
from .workloads import ADMITTED, OPEN, Workload

READY = "Ready"
RETRY = "Retry"

# Kueue puts the message, after a prefix of its own, into an Event of at most 1,024 bytes.
_MESSAGE_BYTES = 880
_MIXED_WARNING = (
    "Node {} offers several models as one {}. Its device plugin may hand a Pod another model than the flavor's."
)


class Verdict(NamedTuple):
    workload: Workload
    state: str
    cause: str | None
    roles: list[str]
    message: str
    placement: list[dict[str, Any]]

    def as_result(self, *, written: bool) -> dict[str, Any]:
        fields = {name: value for name, value in self._asdict().items() if name != "workload"}
        return {"namespace": self.workload.namespace, "name": self.workload.name, **fields, "written": written}


def judge(
    snapshot: Snapshot,
    checks: Iterable[str],
    warn: Callable[[str], None],
    budget: Callable[[], Budget] = Budget,
    *,
    unlisted_too: bool = False,
) -> Iterator[Verdict]:
    """A verdict for each open Workload that lists one of our `checks`, or with `unlisted_too` for each open one.

    Each Ready verdict's cards are gone for those after it.
    """
    for warning in snapshot.warnings:
        warn(warning)
    ours = set(checks)
    workloads: list[Workload] = sorted(snapshot.records["Workload"], key=lambda w: (w.rank, w.namespace, w.name))
    waiting = [w for w in workloads if w.phase == OPEN and (unlisted_too or ours & w.checks.keys())]
    if not waiting:
        return
    court = _Court(snapshot, warn, budget)
    for workload in workloads:
        if workload.phase == ADMITTED:
            court.keep_promise(workload)
    # Kueue may be admitting a Ready Workload at this moment, so no newcomer gets its cards, whatever its priority.
    for workload in sorted(waiting, key=lambda w: not _was_ready(w, ours)):
        yield court.verdict(workload)


def _was_ready(workload: Workload, ours: set[str]) -> bool:
    """Where it lists no check that is known to be ours, any of them may be."""
    return any(workload.checks[name].get("state") == READY for name in ours & workload.checks.keys() or workload.checks)


class _Court:
    def __init__(self, snapshot: Snapshot, warn: Callable[[str], None], budget: Callable[[], Budget]) -> None:
        records = snapshot.records
        self._names, self._warn, self._budget = snapshot.names, warn, budget
        self._flavors = {flavor.name: flavor for flavor in records["ResourceFlavor"]}
        self._supply = Supply(records["Node"], records["Pod"], records["Devices"], self._names)
        self._bound: dict[tuple[str | None, str], list[Pod]] = {}
        for pod in records["Pod"]:
            for owner in pod.owners:
                self._bound.setdefault((pod.namespace, owner), []).append(pod)
        for position, fault in self._supply.faults.items():
            warn(f"The cards of node {self._supply.nodes[position].name} are not counted: {fault}.")

    def keep_promise(self, workload: Workload) -> None:
        """Set aside what an admitted Workload's unbound Pods are going to take, as far as it is there."""
        if workload.fault:
            self._warn(f"Workload {workload.namespace}/{workload.name} is malformed: {workload.fault}.")
        pods = [pod for owner in set(workload.owners) for pod in self._bound.get((workload.namespace, owner), ())]
        demands: list[Demand] = []
        for pod_set in workload.pod_sets:
            # A Pod that cannot be told to be this role's counts twice: a false Retry heals, a false Ready does not.
            bound = [pod for pod in pods if pod.role == pod_set.role or len(workload.pod_sets) == 1]
            if len(bound) < pod_set.pods:
                domains = self._supply.still_due(pod_set.domains, Counter(pod.node for pod in bound))
                unbound = pod_set._replace(pods=pod_set.pods - len(bound), domains=domains)
                demands += claims_of(unbound, self._supply, self._flavors, self._names)
        if not demands:
            return
        stocks, groups = self._supply.stocks, [demand.group for demand in demands]
        try:
            found = fit(stocks, groups, self._budget())
        except SearchLimitError:
            found = None
        self._commit(demands, found or Fit(stocks, [stocks.fill(group) for group in groups]))

    def verdict(self, workload: Workload) -> Verdict:
        if workload.fault:
            self._warn(f"Workload {workload.namespace}/{workload.name} is malformed: {workload.fault}.")
            return _retry(workload, [Finding((), "workload_unreadable", f"is malformed: {workload.fault}")])
        demands: list[Demand] = []
        holds = []
        for pod_set in workload.pod_sets:
            try:
                demands += demands_of(pod_set, self._supply, self._flavors, self._names)
            except Hold as hold:
                holds.append(Finding((pod_set.role,), hold.cause, f"cannot be judged: {hold}"))
        if holds:
            return _retry(workload, holds)
        if not demands:
            return Verdict(workload, READY, None, [], "The workload wants no accelerator.", [])
        roles = tuple(sorted({demand.role for demand in demands}))
        try:
            found = fit(self._supply.stocks, [demand.group for demand in demands], self._budget())
        except SearchLimitError:
            text = "may or may not fit: the search for a placement reached its limit"
            return _retry(workload, [Finding(roles, "search_limit", text)])
        if found is None:
            return _retry(workload, diagnose(demands, self._supply, self._names, self._budget()))
        self._commit(demands, found)
        self._warn_of_mixed_nodes(demands, found.seats)
        message = _message(workload, [Finding(roles, "", "can be placed on free accelerators")])
        return Verdict(workload, READY, None, [], message, self._placement(demands, found.seats))

    def _commit(self, demands: Sequence[Demand], found: Fit) -> None:
        stocks = self._supply.stocks = found.stocks
        for demand, seats in zip(demands, found.seats):
            for position, pods in seats:
                if stocks[position].holders:
                    stocks[position] = stocks[position].without_models_of(demand.group.needs, pods)

    def _warn_of_mixed_nodes(self, demands: Sequence[Demand], seats: Sequence[Seats]) -> None:
        for demand, taken in zip(demands, seats):
            for need in (need for need in demand.group.needs if need.models):
                for position, _pods in taken:
                    if self._supply.is_mixed(position, need):
                        self._warn(_MIXED_WARNING.format(self._supply.nodes[position].name, need.resource))

    def _placement(self, demands: Sequence[Demand], seats: Sequence[Seats]) -> list[dict[str, Any]]:
        pods: Counter[tuple[str, int]] = Counter()
        for demand, taken in zip(demands, seats):
            for position, count in taken:
                pods[demand.role, position] += count
        nodes = self._supply.nodes
        return [{"role": role, "node": nodes[at].name, "pods": count} for (role, at), count in sorted(pods.items())]


def _retry(workload: Workload, findings: Sequence[Finding]) -> Verdict:
    roles = sorted({role for finding in findings for role in finding.roles}) if len(workload.pod_sets) > 1 else []
    return Verdict(workload, RETRY, findings[0].cause, roles, _message(workload, findings), [])


def _message(workload: Workload, findings: Sequence[Finding]) -> str:
    sentences = []
    for roles, cause, text in findings:
        subject = "The workload"
        if len(workload.pod_sets) > 1:
            subject = f"Role {roles[0]}" if len(roles) == 1 else f"Roles {', '.join(roles[:-1])} and {roles[-1]}"
        sentences.append(f"{cause}: {subject} {text}." if cause else f"{subject} {text}.")
    encoded = " ".join(sentences).encode(errors="replace")
    if len(encoded) > _MESSAGE_BYTES:
        encoded = encoded[: _MESSAGE_BYTES - 3] + b"..."
    return encoded.decode(errors="ignore")
