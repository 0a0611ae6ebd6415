"""What NVIDIA's kernel driver tells under /proc, with no library."""

from __future__ import annotations

import re

from ..._host import Host
from ..._pci import normalise_address
from ..._records import Device

_GPUS = "/proc/driver/nvidia/gpus"


def known_devices(host: Host) -> list[Device]:
    devices = []
    for address in host.entries(_GPUS):
        fields = _fields(host, f"{_GPUS}/{address}/information")
        uuid, minor = fields.get("GPU UUID", ""), fields.get("Device Minor", "")
        devices.append(
            Device(
                "nvidia",
                # A card that the driver has not started, or has lost, shows question marks and "Unknown".
                uuid=uuid if re.fullmatch(r"GPU-[0-9a-f-]+", uuid) else None,
                name=fields.get("Model") if fields.get("Model") != "Unknown" else None,
                pci_address=normalise_address(address),
                minor_number=int(minor) if minor.isdecimal() else None,
            )
        )
    return devices


class Capabilities:
    """The nodes in /dev/nvidia-caps that open one MIG instance."""

    def __init__(self, host: Host) -> None:
        self._host = host
        table = host.read("/proc/driver/nvidia-caps/mig-minors") or ""
        self._minors = dict(re.findall(r"^(\S+) (\d+)$", table, re.MULTILINE))

    def nodes(self, parent_minor: int, gpu_instance: int, compute_instance: int) -> list[str] | None:
        paths = (f"gi{gpu_instance}/access", f"gi{gpu_instance}/ci{compute_instance}/access")
        minors = [self._minor(f"gpu{parent_minor}", path) for path in paths]
        return [f"/dev/nvidia-caps/nvidia-cap{minor}" for minor in minors] if all(map(str.isdecimal, minors)) else None

    def _minor(self, gpu: str, path: str) -> str:
        # The table lists every instance that could exist; the tree, where it is there, only those that do.
        tree = f"/proc/driver/nvidia/capabilities/{gpu}/mig"
        if any(entry.startswith("gi") for entry in self._host.entries(tree)):
            return _fields(self._host, f"{tree}/{path}").get("DeviceFileMinor", "")
        return str(self._minors.get(f"{gpu}/{path}", ""))


def _fields(host: Host, path: str) -> dict[str, str]:
    lines = (line.partition(":") for line in (host.read(path) or "").splitlines())
    return {key.strip(): value.strip() for key, _colon, value in lines}
