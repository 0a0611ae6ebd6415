"""Loads one vendor's code. The imports are literal because Ansible ships only the files that it sees imported."""

from __future__ import annotations

from .plugin import VendorPlugin


def load(vendor: str) -> VendorPlugin:
    if vendor == "nvidia":
        from .nvidia.plugin import Nvidia

        return Nvidia()
    raise KeyError(vendor)
