import os

import pytest
from hypothesis import HealthCheck, settings

from tests.simulator.host import SimulatedHost
from tests.support import modules
from tests.support.releases import RELEASES

# Tests start modules by the thousand, and each would compile the collection anew.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

pytest_plugins = ["tests.lab.fixtures"]

settings.register_profile("quick", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.register_profile("stress", settings.get_profile("quick"), derandomize=False, max_examples=3000)
settings.load_profile("stress" if os.environ.get("GPUFLEET_STRESS") else "quick")


def pytest_addoption(parser):
    parser.addoption("--ansible", choices=RELEASES, help="run modules and playbooks on that release of ansible-core")


def pytest_configure(config):
    if config.getoption("--ansible"):
        modules.ansible_bin, modules.target_python = RELEASES[config.getoption("--ansible")]()


@pytest.fixture
def host(tmp_path):
    """An empty simulated host."""
    return SimulatedHost(tmp_path / "host")
