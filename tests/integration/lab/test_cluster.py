"""The lab's cluster schedules, pulls, runs and authorizes."""

import pytest

from tests.lab.api_server import ApiError
from tests.lab.processes import wait_for


def test_a_pod_with_a_gpu_pulls_from_the_registry_and_leaves_a_log(cluster, namespace, registry):
    login = ["--docker-server", registry.address, "--docker-username", registry.username]
    cluster.kubectl(
        "-n", namespace, "create", "secret", "docker-registry", "login", *login, "--docker-password", registry.password
    )
    container = {
        "name": "main",
        "image": registry.push("lab/pod:1", files={"/version": "two"}),
        "command": ["cat", "/version"],
        "resources": {"limits": {"nvidia.com/gpu": cluster.gpus}},
    }
    spec = {"restartPolicy": "Never", "imagePullSecrets": [{"name": "login"}], "containers": [container]}
    cluster.apply(
        {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "pod", "namespace": namespace}, "spec": spec}
    )
    path = f"/api/v1/namespaces/{namespace}/pods/pod"
    wait_for(lambda: cluster.get(path)["status"]["phase"] == "Succeeded", "the Pod to succeed")
    assert cluster.request("GET", f"{path}/log") == "two"


def test_a_token_has_its_rules_and_no_more(cluster, namespace):
    metadata = {"name": "reader", "namespace": namespace}
    rbac = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": metadata}
    binding = {"roleRef": {"kind": "Role", "name": "reader"}, "subjects": [{"kind": "ServiceAccount", **metadata}]}
    token = cluster.token_for(
        [
            {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata},
            {**rbac, "kind": "Role", "rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["list"]}]},
            {**rbac, "kind": "RoleBinding", **binding},
        ]
    )
    assert cluster.request("GET", f"/api/v1/namespaces/{namespace}/pods", token=token)["kind"] == "PodList"
    with pytest.raises(ApiError, match=r"403.*secrets is forbidden"):
        cluster.request("GET", f"/api/v1/namespaces/{namespace}/secrets", token=token)
