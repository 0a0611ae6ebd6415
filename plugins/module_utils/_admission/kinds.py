"""The kinds of object that the check reads and writes, and the RBAC that this takes."""

from __future__ import annotations

from typing import Any

from .._kube.rbac import Rule, rbac_objects
from .._kube.resources import NODES, PODS, Resource

WORKLOADS = Resource("kueue.x-k8s.io", "v1beta2", "workloads", "Workload")
FLAVORS = Resource("kueue.x-k8s.io", "v1beta2", "resourceflavors", "ResourceFlavor")
CHECKS = Resource("kueue.x-k8s.io", "v1beta2", "admissionchecks", "AdmissionCheck")
LEDGERS = Resource("worker.gpustack.ai", "v1alpha1", "devices", "Devices")

# Workloads before Pods: a Pod that is bound in between then counts twice, not never.
READ = (CHECKS, WORKLOADS, FLAVORS, NODES, PODS, LEDGERS)

ACCOUNT = "gpufleet-admission"


def admission_rules(*, follows: bool) -> list[Rule]:
    rules = [Rule(resource, ("list", "watch") if follows else ("list",)) for resource in READ]
    return [
        *rules,
        Rule(WORKLOADS, ("get",)),
        Rule(WORKLOADS, ("patch",), "status"),
        Rule(CHECKS, ("patch",), "status"),
    ]


def admission_rbac(namespace: str, *, follows: bool) -> list[dict[str, Any]]:
    return rbac_objects(ACCOUNT, namespace, admission_rules(follows=follows), cluster_wide=True)
