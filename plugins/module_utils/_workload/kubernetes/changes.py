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
        if existing.controller:
            self._calls.delete(existing.controller)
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
        mirror, hurried = self._calls.mirror(self._names.selector), set()
        try:
            while True:
                left = [pod for pod in own_pods(mirror.items(), self._names) if is_left(pod)]
                if not left and not (controller and self._is_there(controller)):
                    break
                for pod in left:
                    if "deletionTimestamp" in pod["metadata"] and pod["metadata"]["uid"] not in hurried:
                        hurried.add(pod["metadata"]["uid"])
                        self._hurry(pod)
                if time.monotonic() >= deadline:
                    raise GpufleetError(self._still_there(left, limit))
                mirror.wait(1)
        finally:
            mirror.close()
        client.deadline = time.monotonic() + self._life.timeout

    def _hurry(self, pod: Json) -> None:
        """Only once its controller has let it go: a Pod that we deleted first would count as a failure."""
        granted = pod["metadata"].get("deletionGracePeriodSeconds", 0)
        wanted = max(self._life.stop_timeout, 1)  # 0 would drop the Pod while its process may still hold the card
        if 0 < granted < wanted:
            self._warn(f"stop_timeout: Kubernetes cannot lengthen the {granted} s that the Pod was created with.")
        elif wanted < granted:
            self._calls.hurry(pod, wanted)

    def _is_there(self, controller: Json) -> bool:
        found = self._calls.reread(controller)
        return found is not None and found["metadata"]["uid"] == controller["metadata"]["uid"]

    def _still_there(self, pods: list[Json], limit: int) -> str:
        what = f"The Pod {pods[0]['metadata']['name']}" if pods else f"The workload {self._names.typed}"
        return f"{what} is still there after {limit} s. Look for a node that is down, or a finalizer, and run again."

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


def _is_live(pod: Json) -> bool:
    return pod["status"].get("phase") not in ("Succeeded", "Failed") or "deletionTimestamp" in pod["metadata"]
