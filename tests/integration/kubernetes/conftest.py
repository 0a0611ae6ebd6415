from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.integration.kubernetes.site import Site
from tests.support.kube import forget_clusters


@pytest.fixture(scope="module", autouse=True)
def no_other_cluster(tmp_path_factory):
    with pytest.MonkeyPatch.context() as monkeypatch:
        forget_clusters(monkeypatch, tmp_path_factory.getbasetemp())
        yield


@pytest.fixture
def site(cluster, namespace):
    return Site(cluster, namespace)


@pytest.fixture(scope="module")
def outcomes(request, cluster, no_other_cluster):
    """Starts all selected `together` tests of one file. Each holds one of the node's GPUs at most."""

    def run(story, arguments):
        with cluster.namespace() as namespace:
            story(Site(cluster, namespace), **arguments)

    def arguments_of(item):
        given = item.callspec.params if hasattr(item, "callspec") else {}
        return {name: given[name] if name in given else request.getfixturevalue(name) for name in item.function.extra}

    items = [
        item for item in request.session.items if item.module is request.module and hasattr(item.function, "story")
    ]
    stories = {item.nodeid: (item.function.story, arguments_of(item)) for item in items}
    with ThreadPoolExecutor(cluster.gpus) as pool:
        yield {nodeid: pool.submit(run, *story) for nodeid, story in stories.items()}
