"""What the cluster holds of a workload."""

from __future__ import annotations

import base64
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ..._errors import GpufleetError
from ..._kube.client import Json
from ..._kube.errors import KubeError
from ..._kube.resources import JOBS, SECRETS, SERVICES, Resource
from ..parse import workload_from_options
from ..recorded import REQUEST_LABEL, decode
from ..request import Request
from .calls import CONTROLLERS, Calls
from .names import RUN_LABEL, Names, labels_of


class ForeignError(GpufleetError):
    def __init__(self, item: Json, names: Names) -> None:
        super().__init__(
            f"The {item['kind']} {names.namespace}/{item['metadata']['name']} was not created by gpufleet.core, so it "
            "is left alone. Choose another name, or remove it with kubectl."
        )


@dataclass
class Existing:
    controller: Json | None = None
    recorded: Mapping[str, Any] = field(default_factory=dict)
    pods: list[Json] = field(default_factory=list)  # an earlier run's that are still ending, too
    parts: list[Json] = field(default_factory=list)  # only ours

    def part(self, kind: str, name: str) -> Json | None:
        return next((part for part in self.parts if (part["kind"], part["metadata"]["name"]) == (kind, name)), None)

    def secrets(self, names: Names) -> dict[str, str]:
        data = (self.part(SECRETS.kind, names.env_secret) or {}).get("data") or {}
        return {key: base64.b64decode(value or "").decode(errors="replace") for key, value in data.items()}


def observe(calls: Calls, names: Names, kinds: Collection[Resource]) -> Existing:
    """`kinds` are those that the task's options use. Its Role need not let it see any others."""
    controller = find_controller(calls, names, kinds)
    if controller is None:
        pods = own_pods(calls.pods(names.selector), names)
        _require_owners_visible(calls, names, pods)
        # Parts are left over where the module was killed between making them and the controller.
        return Existing(pods=pods, parts=_parts(calls, names, _part_names(names), required=()))
    recorded = recorded_with(controller, names)
    used = {
        (SECRETS, names.env_secret): "secret_env" in recorded,
        (SECRETS, names.pull_secret): has_pull_secret(controller, names),
        (SERVICES, names.service): "ports" in recorded,
    }
    wanted = [part for part in used if used[part] or part[0] in kinds]
    parts = _parts(calls, names, wanted, required=[part for part in used if used[part]])
    return Existing(controller, recorded, own_pods(calls.pods(names.selector), names), parts)


def find_controller(calls: Calls, names: Names, kinds: Collection[Resource]) -> Json | None:
    """Ours of that name, whichever its kind. Someone else's is refused."""
    meant = [kind for kind in CONTROLLERS if kind in kinds]
    refusals, foreign = {}, []
    for kind in (*meant, *(kind for kind in CONTROLLERS if kind not in meant)):
        try:
            found = calls.find(kind, names.controller)
        except KubeError as error:
            if error.status != 403:
                raise
            refusals[kind] = error
            continue
        if found and is_ours(found, names):
            return found
        if found:
            foreign.append(found)
    if foreign:
        raise ForeignError(foreign[0], names)
    if all(kind in refusals for kind in meant):
        raise refusals[meant[0]]
    return None


def readable_secrets(calls: Calls, names: Names) -> dict[str, str]:
    """The secret variables, for one who may read them."""
    return Existing(parts=_parts(calls, names, [(SECRETS, names.env_secret)], required=())).secrets(names)


def is_ours(controller: Json, names: Names) -> bool:
    return names.owns(controller) and REQUEST_LABEL in (controller["metadata"].get("annotations") or {})


def recorded_with(controller: Json, names: Names) -> dict[str, Any]:
    return decode(controller["metadata"]["annotations"][REQUEST_LABEL], names.typed)


def recorded_request(recorded: Mapping[str, Any], names: Names, secrets: Mapping[str, str]) -> Request:
    """The request again, for a task that gives only the name."""
    lost = [name for name in recorded.get("secret_env", ()) if name not in secrets]
    if lost:
        raise GpufleetError(f"The Secret {names.env_secret} no longer holds {lost[0]}. Give the whole request again.")
    secret_env = {name: secrets[name] for name in recorded.get("secret_env", ())}
    request = workload_from_options({**recorded, "name": names.typed, "secret_env": secret_env}).request
    if request is None:
        raise GpufleetError(f"The request recorded with {names.typed} has no image. Give the whole request again.")
    return request


def has_pull_secret(controller: Json, names: Names) -> bool:
    return {"name": names.pull_secret} in controller["spec"]["template"]["spec"].get("imagePullSecrets", ())


def own_pods(pods: Iterable[Json], names: Names) -> list[Json]:
    """Those that a Job or Deployment of this name made, oldest first. A label alone may have been copied."""
    made = [pod for pod in pods if _controller_name(pod) == names.controller]
    return sorted(made, key=lambda pod: (pod["metadata"]["creationTimestamp"], pod["status"].get("phase") != "Failed"))


def pods_of_run(pods: Iterable[Json], controller: Json) -> list[Json]:
    return [pod for pod in pods if labels_of(pod).get(RUN_LABEL) == labels_of(controller).get(RUN_LABEL)]


def _controller_name(pod: Json) -> str | None:
    for owner in pod["metadata"].get("ownerReferences", ()):
        if owner["kind"] in (JOBS.kind, "ReplicaSet"):
            return str(owner["name"] if owner["kind"] == JOBS.kind else owner["name"].rpartition("-")[0])
    return None


def _require_owners_visible(calls: Calls, names: Names, pods: list[Json]) -> None:
    """Pods without a controller are ending, unless we are forbidden to see it. Then this raises that refusal."""
    for of_job in {any(owner["kind"] == JOBS.kind for owner in pod["metadata"]["ownerReferences"]) for pod in pods}:
        calls.find(CONTROLLERS[0 if of_job else 1], names.controller)


def _part_names(names: Names) -> list[tuple[Resource, str]]:
    return [(SECRETS, names.env_secret), (SECRETS, names.pull_secret), (SERVICES, names.service)]


def _parts(
    calls: Calls, names: Names, wanted: Iterable[tuple[Resource, str]], required: Collection[tuple[Resource, str]]
) -> list[Json]:
    parts = []
    for kind, name in wanted:
        try:
            parts.append(calls.find(kind, name))
        except KubeError as error:
            if error.status != 403 or (kind, name) in required:
                raise
    return [part for part in parts if part and names.owns(part)]
