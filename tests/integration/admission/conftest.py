import pytest

from tests.integration.admission.kueue_cluster import KueueCluster, install, kueue_crds, uninstall
from tests.support.modules import run_module


@pytest.fixture(scope="package")
def crds(api_server):
    found = kueue_crds()
    yield found
    uninstall(api_server, found)


@pytest.fixture
def kueue(api_server, api_namespace, crds):
    install(api_server, crds)
    cluster = KueueCluster(api_server, api_namespace)
    yield cluster
    cluster.clean_up()


@pytest.fixture(scope="package")
def returned_rbac():
    """What the module says that it needs, by `follow`. It says so without a cluster."""
    return {follow: run_module("gpu_admission", {"follow": follow, "objects": []})["rbac"] for follow in (0, 1)}
