"""Where the driver package puts its files."""

from __future__ import annotations

DRIVER = "/usr/local/Ascend/driver"
LIBRARY_DIRECTORIES = (f"{DRIVER}/lib64/common", f"{DRIVER}/lib64/driver")
