import pytest

from tests.integration.provision.node import Node
from tests.lab.fixtures import where_available


@pytest.fixture
def make_node(lab, ssh_fleet):
    nodes = []

    def make(tree=None, **options):
        with where_available():
            nodes.append(Node(lab, ssh_fleet, tree, **options))
        return nodes[-1]

    yield make
    for node in nodes:
        node.systemd.stop()
