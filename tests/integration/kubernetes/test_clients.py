"""The transport on each line of the `kubernetes` package, and each way of naming a cluster."""

import json
import sys
from importlib.metadata import version

import pytest

from tests.integration.kubernetes.site import shell, together
from tests.support.environments import environment

RELEASES = {
    "24": ("kubernetes==24.2.0", "urllib3<2"),
    "35": ("kubernetes==35.0.0",),
    "36": ("kubernetes>36.0.0,<37",),
}
ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount"


@pytest.fixture(scope="module")
def pythons():
    ansible = f"ansible-core=={version('ansible-core')}"
    others = {line: environment(f"kubernetes-{line}", ansible, *pins) / "python" for line, pins in RELEASES.items()}
    return {**others, "newest": sys.executable}


@pytest.mark.parametrize("release", [*RELEASES, "newest"])
@together
def test_a_jobs_life_on_each_release(site, pythons, release):
    run = {"python": pythons[release]}
    job = {
        **shell("""printf '{"a": true}\\n\\377\\n'; exit 7"""),
        "secret_env": {"A": "a-secret"},
        "state": "completed",
    }

    result = site.fail(**job, run=run)
    assert (result["rc"], result["logs"]) == (7, '{"a": true}\n\ufffd\n'), result["msg"]

    site.use_token("not-a-valid-token")
    assert "401" in site.fail(state="absent", run=run)["msg"]
    site.use_token(site.cluster.token_for(result["rbac"]))
    assert site.run(state="absent", run=run)["changed"]
    assert site.everything() == []


@together
def test_in_cluster(site, lab, pythons):
    site.fail(**shell("true"), queue="held", timeout=1)
    site.login = {}
    env = {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": str(site.cluster.port)}
    lab.run("install", "-D", site.cluster.ca_cert, f"{ACCOUNT}/ca.crt")
    lab.run("tee", f"{ACCOUNT}/token", input=site.cluster.token)
    try:
        for release in ("24", "newest"):
            found = site.info(run={"python": pythons[release], "prefix": lab.enter, "env": env})
            assert [each["status"] for each in found] == ["pending"]
    finally:
        lab.run("rm", f"{ACCOUNT}/token", f"{ACCOUNT}/ca.crt")


@together
def test_an_inline_kubeconfig_hides_its_token_and_nothing_else(site):
    site.login = {"kubeconfig": json.loads(site.cluster.kubeconfig.read_text())}

    result = site.run(**shell("true"), run={"check": True})

    assert result["rbac"][0]["apiVersion"] == "v1"
    assert site.cluster.token not in json.dumps(result)


@together
def test_certificates_are_verified_unless_that_is_turned_off(site):
    site.login = {"host": site.cluster.host, "api_key": site.cluster.token}

    refused = site.fail(state="absent")

    assert "is not trusted" in refused["msg"]
    assert refused["rbac"]
    assert not site.run(state="absent", run={"env": {"K8S_AUTH_VERIFY_SSL": "False"}})["changed"]


@together
def test_impersonation_sends_every_group(site):
    assert 'User "alice" cannot' in site.fail(state="absent", impersonate_user="alice")["msg"]
    site.run(state="absent", impersonate_user="alice", impersonate_groups=["staff", "system:masters", "others"])
