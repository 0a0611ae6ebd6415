"""Third-party captures and specs, which are kept outside the repository."""

import os
from pathlib import Path

import pytest

from tests.support.paths import CHECKOUT

DATA = Path(os.environ.get("GPUFLEET_TEST_DATA") or CHECKOUT.parent / "shared" / "data")


def data(name):
    """The path of one data file or folder. Skips the test where it is absent."""
    path = DATA / name
    if not path.exists():
        pytest.skip(f"third-party test data is absent: {path}", allow_module_level=True)
    return path
