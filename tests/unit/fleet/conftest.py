import copy

import pytest

from tests.simulator import nvidia
from tests.unit.fleet.support import working


@pytest.fixture(scope="session")
def _four_cards(tmp_path_factory):
    return working(tmp_path_factory.mktemp("four"), nvidia.cards(4))


@pytest.fixture
def facts(_four_cards):
    """Four healthy H100s, for a test to edit."""
    return copy.deepcopy(_four_cards)
