"""Where driver packages put NVML and the other libraries, beside the system's directories."""

from __future__ import annotations

from ..library_paths import TRIPLET

NVML = "libnvidia-ml.so.1"
LIBRARY_DIRECTORIES = (
    "/usr/lib/wsl/lib",
    f"/usr/lib/{TRIPLET}/nvidia/current",  # Debian
    f"/usr/lib/{TRIPLET}/nvidia",  # Jetson
    f"/usr/lib/{TRIPLET}/tegra",
    "/usr/local/nvidia/lib64",
    "/usr/lib64/nvidia",
    "/usr/lib/nvidia",
)
