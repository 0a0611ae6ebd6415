"""The KFD topology tree: a node for each processor, card or partition. AMD's and Hygon's drivers both fill it."""

from __future__ import annotations

from typing import NamedTuple

from ..._host import Host
from ..._pci import format_address

KFD = "/sys/class/kfd/kfd"
_NODES = f"{KFD}/topology/nodes"
_DEVICE_HEAPS = (1, 2)  # 0 is the system's memory
_XGMI = 11


class KfdNode(NamedTuple):
    number: int
    properties: dict[str, int]  # older kernels lack some keys

    @property
    def path(self) -> str:
        return f"{_NODES}/{self.number}"

    @property
    def render_minor(self) -> int:
        return self.properties.get("drm_render_minor", 0)

    @property
    def location(self) -> int:
        return self.properties.get("location_id", 0)

    @property
    def card_address(self) -> str:
        """With function 0, because a partition's number takes the function's place."""
        return format_address(self.properties.get("domain", 0), self.location >> 8 & 0xFF, self.location >> 3 & 0x1F, 0)

    @property
    def uuid(self) -> str | None:
        return format_uuid(self.properties.get("unique_id"))

    @property
    def compute_units(self) -> int:
        per_unit = self.properties.get("simd_per_cu")
        return self.properties["simd_count"] // per_unit if per_unit else 0

    @property
    def gfx_target(self) -> str | None:
        version = self.properties.get("gfx_target_version")
        return f"gfx{version // 10000}{version // 100 % 100:x}{version % 100:x}" if version else None


class Topology(NamedTuple):
    gpus: list[KfdNode]
    complete: bool  # false without the tree, and where a device cgroup hides some of its nodes


def read_topology(host: Host) -> Topology:
    numbers = sorted(int(name) for name in host.entries(_NODES) if name.isdecimal())
    nodes = [KfdNode(number, _properties(host, f"{_NODES}/{number}")) for number in numbers]
    gpus = [node for node in nodes if node.properties.get("simd_count")]
    return Topology(gpus, bool(nodes) and all(node.properties for node in nodes))


def format_uuid(unique_id: int | None) -> str | None:
    """As ROCm selects a device by it. Every chip without an id has 0."""
    return f"GPU-{unique_id:016x}" if unique_id else None


def memory_bytes(host: Host, node: KfdNode) -> int:
    banks = _children(host, f"{node.path}/mem_banks")
    return sum(bank.get("size_in_bytes", 0) for bank in banks if bank.get("heap_type") in _DEVICE_HEAPS)


def xgmi_peers(host: Host, node: KfdNode) -> set[int]:
    """The numbers of the nodes to which this one has a link of its own."""
    links = _children(host, f"{node.path}/io_links")
    return {link["node_to"] for link in links if link.get("type") == _XGMI and "node_to" in link}


def _children(host: Host, directory: str) -> list[dict[str, int]]:
    return [_properties(host, f"{directory}/{name}") for name in host.entries(directory)]


def _properties(host: Host, directory: str) -> dict[str, int]:
    rows = (line.split() for line in (host.read(f"{directory}/properties") or "").splitlines())
    return {row[0]: int(row[1]) for row in rows if len(row) == 2 and row[1].isdecimal()}
