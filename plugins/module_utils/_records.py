"""What is known about a host's accelerators. Unknown is always None."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

READY = "ready"
NO_DRIVER = "no_driver"
PASSTHROUGH = "passthrough"
LOST = "lost"
UNADDRESSABLE = "unaddressable"
UNKNOWN = "unknown"


@dataclass
class Problem:
    code: str
    message: str
    vendor: str | None = None
    pci_address: str | None = None


@dataclass
class Usage:
    memory_used_mib: int | None = None
    utilization_percent: int | None = None
    temperature_c: int | None = None
    power_w: int | None = None
    ecc_uncorrected: int | None = None
    healthy: bool | None = None
    faults: list[str] = field(default_factory=list)  # why `healthy` is false, in words
    processes: list[dict[str, Any]] | None = None  # pid, name, memory_used_mib, container_id


@dataclass
class Partition:
    uuid: str | None = None
    profile: str | None = None
    memory_mib: int | None = None
    pci_address: str | None = None  # a virtual function's own
    device_nodes: list[str] = field(default_factory=list)  # all that it needs, its parent's included
    cdi_id: str | None = None
    usage: Usage | None = None


@dataclass
class Device:
    vendor: str
    index: int | None = None
    uuid: str | None = None
    name: str | None = None
    model: str | None = None
    state: str = READY
    pci_address: str | None = None
    pci_id: str | None = None
    pci_slot: str | None = None
    kernel_driver: str | None = None
    numa_node: int | None = None
    cpu_affinity: str | None = None
    link: dict[str, int | None] | None = None  # width, max_width, generation, max_generation
    memory_mib: int | None = None
    unified_memory: bool = False
    integrated: bool = False
    serial: str | None = None
    fabric: dict[str, Any] | None = None  # state, cluster_uuid, clique_id
    architecture: str | None = None
    compute_capability: str | None = None
    cores: int | None = None
    power_limit_w: int | None = None
    minor_number: int | None = None
    physical_id: int | None = None
    logic_id: int | None = None
    card_id: int | None = None
    chip_id: int | None = None
    device_nodes: list[str] = field(default_factory=list)
    # The part of the CDI name after `=`. None when the device cannot be handed to a container whole.
    cdi_id: str | None = None
    partitions: list[Partition] = field(default_factory=list)
    usage: Usage | None = None
    # Not facts: why the state is not `ready`, and what a vendor's reader hands to its own spec code.
    reason: str | None = None
    details: dict[str, Any] = field(default_factory=dict)


@dataclass
class VendorReport:
    """One vendor's devices. A reader returns the driver's view; the inventory completes it with the bus's."""

    vendor: str
    devices: list[Device] = field(default_factory=list)
    driver_version: str | None = None
    runtime_version: str | None = None
    problems: list[Problem] = field(default_factory=list)
    details: dict[str, Any] = field(default_factory=dict)  # not facts, as in Device
    # Filled in by the inventory:
    driver_loaded: bool = False
    source: str = "pci"
    failure: Problem | None = None  # why a loaded driver gave no inventory
    switches: int = 0
    fabric_manager: dict[str, Any] | None = None  # version, running; None on a host without switches
    topology: dict[str, Any] | None = None


@dataclass
class Inventory:
    reports: dict[str, VendorReport] = field(default_factory=dict)  # only the vendors that are present
    problems: list[Problem] = field(default_factory=list)  # the host's own, then every report's
    wsl: bool = False
