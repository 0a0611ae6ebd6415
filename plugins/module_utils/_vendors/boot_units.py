"""Vendors' systemd units that make nodes, sockets or specs, and so come before our refresh at boot."""

from __future__ import annotations

BOOT_UNITS = (
    "nvidia-persistenced.service",
    "nvidia-fabricmanager.service",
    "nvidia-cdi-refresh.service",
)
