import pytest

from tests.integration.fleet.support import Fleet


@pytest.fixture
def fleet(tmp_path):
    return Fleet(tmp_path)
