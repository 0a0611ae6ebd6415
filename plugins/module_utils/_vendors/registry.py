"""Loads one vendor's code. The imports are literal because Ansible ships only the files that it sees imported."""

from __future__ import annotations

from .plugin import VendorPlugin


def load(vendor: str) -> VendorPlugin:
    if vendor == "nvidia":
        from .nvidia.plugin import Nvidia

        return Nvidia()
    if vendor == "iluvatar":
        from .iluvatar.plugin import Iluvatar

        return Iluvatar()
    if vendor == "thead":
        from .thead.plugin import THead

        return THead()
    if vendor == "ascend":
        from .ascend.plugin import Ascend

        return Ascend()
    if vendor == "cambricon":
        from .cambricon.plugin import Cambricon

        return Cambricon()
    if vendor == "mthreads":
        from .mthreads.plugin import MooreThreads

        return MooreThreads()
    if vendor == "amd":
        from .amd.plugin import Amd

        return Amd()
    if vendor == "hygon":
        from .hygon.plugin import Hygon

        return Hygon()
    if vendor == "metax":
        from .metax.plugin import Metax

        return Metax()
    raise KeyError(vendor)
