import pytest

from tests.unit.cdi.rig import Rig


@pytest.fixture
def bare(tmp_path):
    """A host without cards."""
    return Rig(tmp_path)


@pytest.fixture
def rig(bare):
    """Three cards, whose indexes 0, 1 and 2 have the minors 2, 0 and 1."""
    return bare.install()
