"""What a vendor asks to have in its CDI spec. Paths are as the host sees them; `_cdi` puts `root` in front.

The inventory already gives each device's name (`cdi_id`), UUID and own nodes. `_cdi` adds `all`, follows links,
drops what is optional and missing, opens group-owned nodes to the container's user and picks the spec's version.
"""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from typing import NamedTuple

from .._host import Host


class EditOptions(NamedTuple):
    hooks: str = "auto"  # or always, never


class Node(NamedTuple):
    """A device node. One that is missing and not optional keeps the spec from being written."""

    path: str
    container_path: str | None = None  # where it differs from the host's
    optional: bool = False


class Mount(NamedTuple):
    """A file or directory, bound read-only. Of several at one container path, the first counts."""

    path: str
    container_path: str | None = None
    optional: bool = False


class Hook(NamedTuple):
    """A host program that the runtime calls while it creates the container."""

    program: str
    arguments: tuple[str, ...]


class NodeRecipe(NamedTuple):
    """How to make a node that the kernel leaves to user space."""

    major: int | str  # a dynamic one is given by its name in /proc/devices
    minor: int
    mode: int = 0o666
    uid: int = 0
    gid: int = 0
    loaders: tuple[tuple[str, ...], ...] = ()  # commands, tried in turn, that make the kernel register the major


@dataclass
class VendorEdits:
    shared_nodes: list[Node] = field(default_factory=list)
    mounts: list[Mount] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)
    hooks: list[Hook] = field(default_factory=list)
    # By `cdi_id`: nodes beside the device's own. One with the path of an own node takes its place, to rename it.
    extra_nodes: dict[str, list[Node]] = field(default_factory=dict)
    # By `cdi_id`: further names of the device, as the vendor's own tool gives them.
    aliases: dict[str, list[str]] = field(default_factory=dict)
    recipes: dict[str, NodeRecipe] = field(default_factory=dict)  # by the node's path
    # The command with which the vendor's own tool rewrites its spec; `{path}` stands for the file.
    refresh_command: str | None = None


def nodes_in(host: Host, directory: str) -> list[Node]:
    """Every node directly in a directory, which need not exist. CDI has no way to pass the directory itself."""
    paths = (f"{directory}/{name}" for name in host.entries(directory))
    return [Node(path, optional=True) for path in paths if not os.path.isdir(host.outside(host.resolve(path)))]
