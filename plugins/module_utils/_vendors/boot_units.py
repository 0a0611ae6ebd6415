"""Vendors' systemd units that bear on our refresh at boot."""

from __future__ import annotations

# They make nodes or sockets that a spec names, so they come first.
BOOT_UNITS = ("nvidia-persistenced.service", "nvidia-fabricmanager.service")

# They write YAML specs, which are watched for and never waited for. Some releases of NVIDIA's unit start after the
# engines: waiting for one would close a cycle, which systemd may break by not starting Docker.
SPEC_WRITERS = ("nvidia-cdi-refresh.service",)
