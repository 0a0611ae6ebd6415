"""Places in the checkout, and the cache of what the tests download and build."""

import os
import sys
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
COLLECTIONS = CHECKOUT / "playbooks" / "collections"
CACHE = Path(os.environ.get("GPUFLEET_TEST_CACHE") or CHECKOUT / ".cache")
BIN = Path(sys.executable).parent
