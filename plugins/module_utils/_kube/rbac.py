"""RBAC objects from a table of rules."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

from .resources import Resource

_GROUP = "rbac.authorization.k8s.io"
_VERB_ORDER = ("get", "list", "watch", "create", "update", "patch", "delete")


class Rule(NamedTuple):
    resource: Resource
    verbs: tuple[str, ...]
    subresource: str | None = None


def rbac_objects(
    name: str, namespace: str, rules: Iterable[Rule], *, cluster_wide: bool = False
) -> list[dict[str, Any]]:
    """A ServiceAccount with a Role and RoleBinding, or with a ClusterRole and ClusterRoleBinding."""
    role = "ClusterRole" if cluster_wide else "Role"
    scope = {} if cluster_wide else {"namespace": namespace}
    return [
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name, "namespace": namespace}},
        {"apiVersion": f"{_GROUP}/v1", "kind": role, "metadata": {"name": name, **scope}, "rules": _merged(rules)},
        {
            "apiVersion": f"{_GROUP}/v1",
            "kind": f"{role}Binding",
            "metadata": {"name": name, **scope},
            "roleRef": {"apiGroup": _GROUP, "kind": role, "name": name},
            "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": namespace}],
        },
    ]


def _merged(rules: Iterable[Rule]) -> list[dict[str, Any]]:
    """One entry for each resource, in a fixed order."""
    verbs: dict[tuple[str, str], set[str]] = {}
    for rule in rules:
        resource = "/".join(filter(None, (rule.resource.plural, rule.subresource)))
        verbs.setdefault((rule.resource.group, resource), set()).update(rule.verbs)
    return [
        {"apiGroups": [group], "resources": [resource], "verbs": sorted(verbs[group, resource], key=_VERB_ORDER.index)}
        for group, resource in sorted(verbs)
    ]
