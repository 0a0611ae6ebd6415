"""RBAC with no cluster."""

import json

import pytest
from ansible.errors import AnsibleFilterError

from ansible_collections.gpufleet.core.plugins.filter.workload_rbac import workload_rbac
from tests.support.modules import run_ansible

JOB = {"name": "train", "image": "train:1"}


def test_through_ansible(tmp_path):
    task = {**JOB, "gpus": "2", "secret_env": {"TOKEN": "a-secret"}}
    text = "{{ task | gpufleet.core.workload_rbac(namespace='research') | to_json }}"
    variables = json.dumps({"task": task, "text": text})

    done = run_ansible("ansible", "localhost", "-e", variables, "-m", "debug", "-a", "var=text", "--tree", tmp_path)

    assert done.returncode == 0, done.stdout + done.stderr
    shown = json.loads((tmp_path / "localhost").read_text())["text"]
    account, role, binding = json.loads(shown) if isinstance(shown, str) else shown
    metadata = {"name": "gpufleet-train", "namespace": "research"}
    assert account == {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}
    assert (role["kind"], role["metadata"], binding["metadata"]) == ("Role", metadata, metadata)
    assert role["rules"] == [
        {"apiGroups": [""], "resources": ["events"], "verbs": ["get", "list"]},
        {"apiGroups": [""], "resources": ["pods"], "verbs": ["list", "watch", "delete"]},
        {"apiGroups": [""], "resources": ["pods/log"], "verbs": ["get"]},
        {"apiGroups": [""], "resources": ["secrets"], "verbs": ["get", "create", "patch", "delete"]},
        {"apiGroups": ["batch"], "resources": ["jobs"], "verbs": ["get", "list", "create", "patch", "delete"]},
    ]
    assert binding["roleRef"] == {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "gpufleet-train"}
    assert binding["subjects"] == [{"kind": "ServiceAccount", **metadata}]


@pytest.mark.parametrize(
    ("options", "beyond_pods"),
    [
        (JOB, ["jobs"]),
        ({**JOB, "restart_policy": "always", "ports": ["80"]}, ["services", "deployments"]),
        ({**JOB, "registry_username": "robot", "registry_password": "a-secret"}, ["secrets", "jobs"]),
        ({}, ["secrets", "services", "deployments", "jobs"]),
    ],
)
def test_rules_follow_the_options(options, beyond_pods):
    rbac = workload_rbac(options)

    assert [rule["resources"][0] for rule in rbac[1]["rules"]] == ["events", "pods", "pods/log", *beyond_pods]
    assert "*" not in json.dumps(rbac)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [("train", "as a dictionary"), ({**JOB, "prots": ["80"]}, "prots"), ({**JOB, "namespace": "A B"}, "namespace: ")],
)
def test_bad_input(options, complaint):
    with pytest.raises(AnsibleFilterError, match=complaint):
        workload_rbac(options)
