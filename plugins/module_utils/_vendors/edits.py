"""What a vendor asks to have in its CDI spec. Paths are as the host sees them; `_cdi` puts `root` in front."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass(frozen=True)
class EditOptions:
    hooks: str = "auto"


@dataclass
class VendorEdits:
    shared_nodes: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)
