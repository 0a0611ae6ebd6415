"""The changes that a plan makes in the cluster."""

from __future__ import annotations

import time
from collections.abc import Callable

from ..._errors import GpufleetError
from ..._kube.client import Json
from ..._kube.errors import KubeError
from ..._kube.resources import JOBS, SECRETS, SERVICES
from ..request import Life
from .calls import Calls
from .existing import Existing, ForeignError, own_pods, recorded_with
from .manifests import Manifests
from .names import QUEUE_LABEL, RUN_LABEL, Names, labels_of


class Changes:
    def __init__(self, calls: Calls, names: Names, life: Life, warn: Callable[[str], None]) -> None:
        self._calls, self._names, self._life, self._warn = calls, names, life, warn
        self._grace = max(life.stop_timeout, 1)  # 0 would drop a Pod while its process may still hold the card

    def rehearse(self, wanted: Manifests, existing: Existing) -> None:
        """Have the server check every new object, so that nothing is removed for the sake of one that it refuses."""
        for body in (*wanted.parts, wanted.controller):
            replaces = _counterpart(existing, body) is not None
            try:
                self._calls.create(body, dry_run=True)
            except KubeError as error:
                # Both come after validation, and pass once the object that is replaced has gone.
                if replaces and (error.status == 409 or "exceeded quota" in str(error)):
                    continue
                if error.status == 409:
                    raise ForeignError(body, self._names) from error
                raise

    def create(self, wanted: Manifests, existing: Existing) -> Existing:
        """Replace what is there. Parts come first, so that the Pod finds them, and are kept where still wanted."""
        kept = [part for part in (_counterpart(existing, body) for body in wanted.parts) if part]
        for part in kept:
            self._calls.patch(part, {"metadata": {"ownerReferences": None}})
        self.remove(existing, keep=kept)
        parts = [self.write_part(body, existing) for body in wanted.parts]
        controller = self._create(wanted.controller)
        for part in parts:
            self.adopt(part, controller)
        return Existing(controller, recorded_with(controller, self._names), [], parts)

    def write_part(self, body: Json, existing: Existing) -> Json:
        part = _counterpart(existing, body)
        if part is None:
            return self._create(body)
        if body["kind"] == SERVICES.kind:
            return self._calls.patch(part, {"spec": body["spec"]})
        return self._calls.patch(part, {"data": {**dict.fromkeys(part.get("data") or ()), **body["data"]}})

    def adopt(self, part: Json, controller: Json) -> None:
        """Then credentials do not outlive a workload that someone removes with kubectl."""
        owner = {key: controller[key] for key in ("apiVersion", "kind")}
        owner.update({key: controller["metadata"][key] for key in ("name", "uid")})
        self._calls.patch(part, {"metadata": {"ownerReferences": [owner]}})

    def resume(self, controller: Json) -> None:
        self._calls.patch(controller, {"spec": _scale(controller, 1)})

    def stop(self, controller: Json) -> None:
        self._calls.patch(controller, {"spec": _scale(controller, 0)})
        self.await_stop()

    def await_stop(self) -> None:
        self._await_end(is_left=_is_live)

    def remove(self, existing: Existing, keep: list[Json] | None = None) -> None:
        if existing.controller and existing.controller["kind"] == JOBS.kind:
            self._hurry(existing.pods)
            self._calls.delete(existing.controller)
        elif existing.controller:
            self._calls.delete(existing.controller)  # first, or it would replace the Pod at once
            self._hurry(existing.pods)
        for part in existing.parts:
            if part not in (keep or ()):
                self._calls.delete(part)
        if existing.controller or existing.pods:
            self._await_end(is_left=lambda pod: True, controller=existing.controller)

    def _await_end(self, is_left: Callable[[Json], bool], controller: Json | None = None) -> None:
        """Until the cards are free again, and a queue's finalizer has let go of the name."""
        if self._calls.dry_run:
            return
        client = self._calls.client
        limit = self._life.timeout + self._life.stop_timeout
        deadline = client.deadline = time.monotonic() + limit
        mirror = self._calls.mirror(self._names.selector)
        try:
            while True:
                left = [pod for pod in own_pods(mirror.items(), self._names) if is_left(pod)]
                if not left and not (controller and self._is_there(controller)):
                    break
                for pod in left:
                    self._note_grace(pod)
                if time.monotonic() >= deadline:
                    raise GpufleetError(self._still_there(left, limit))
                mirror.wait(1)
        finally:
            mirror.close()
        client.deadline = time.monotonic() + self._life.timeout

    def _hurry(self, pods: list[Json]) -> None:
        """Ahead of the garbage collector: a kubelet that has begun to stop a Pod keeps to the first period.

        Only for a removal. A Job that is to be resumed would count such a Pod as a failure.
        """
        for pod in pods:
            if _is_live(pod) and self._grace < _grace_of(pod):
                self._calls.hurry(pod, self._grace)

    def _note_grace(self, pod: Json) -> None:
        granted = pod["metadata"].get("deletionGracePeriodSeconds")
        if granted == _grace_of(pod) != self._grace and pod["status"].get("phase") == "Running":
            self._warn(f"stop_timeout: Kubernetes keeps to the {granted} s that the Pod was created with.")

    def _is_there(self, controller: Json) -> bool:
        found = self._calls.reread(controller)
        return found is not None and found["metadata"]["uid"] == controller["metadata"]["uid"]

    def _still_there(self, pods: list[Json], limit: int) -> str:
        what = f"The Pod {pods[0]['metadata']['name']}" if pods else f"The workload {self._names.typed}"
        return f"{what} is still there after {limit} s. Look for a long grace period, a lost node or a finalizer."

    def _create(self, body: Json) -> Json:
        try:
            return self._calls.create(body)
        except KubeError as error:
            found = self._calls.reread(body) if error.status == 409 else None
            if found is None:
                raise
            if not self._names.owns(found):
                raise ForeignError(found, self._names) from error
            same_data = body["kind"] != SECRETS.kind or found.get("data") == body["data"]
            if not same_data or labels_of(found).get(RUN_LABEL) != labels_of(body).get(RUN_LABEL):
                raise GpufleetError(f"Another task has just created {self._names.typed}. Run again.") from error
            return found  # our own first try, whose answer was lost


def _counterpart(existing: Existing, body: Json) -> Json | None:
    if existing.controller and existing.controller["kind"] == body["kind"]:
        return existing.controller
    return existing.part(body["kind"], body["metadata"]["name"])


def _scale(controller: Json, pods: int) -> Json:
    if controller["kind"] != JOBS.kind:
        return {"replicas": pods}
    # `suspend` belongs to Kueue on a queued Job: it would resume one that we stopped, and must be the one to admit it.
    return {"parallelism": pods} if QUEUE_LABEL in labels_of(controller) else {"parallelism": pods, "suspend": not pods}


def _grace_of(pod: Json) -> int:
    return int(pod["spec"].get("terminationGracePeriodSeconds", 0))


def _is_live(pod: Json) -> bool:
    return pod["status"].get("phase") not in ("Succeeded", "Failed") or "deletionTimestamp" in pod["metadata"]
