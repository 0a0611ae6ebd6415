"""A vendor's entries and edits as a spec, at the lowest version that its content needs."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Any

from .._errors import GpufleetError, OptionError
from .._host import Host
from .._vendors.edits import Hook, Mount, Node, VendorEdits
from .entries import Entry
from .names import ALL
from .nodes import Nodes
from .versions import WITH_GROUPS, needed_version

_MOUNT_OPTIONS = ("ro", "nosuid", "nodev", "rbind", "rprivate")


class Renderer:
    def __init__(self, host: Host, nodes: Nodes, max_version: str | None) -> None:
        self._host = host
        self._nodes = nodes
        self._max_version = max_version

    def spec(self, kind: str, entries: list[Entry], edits: VendorEdits) -> dict[str, Any]:
        devices = {name: entry.nodes for entry in entries for name in entry.names}
        devices[ALL] = [node for entry in entries for node in entry.nodes]
        shared = {
            "env": [f"{name}={value}" for name, value in sorted(edits.env.items())],
            **self._node_edits(node for node in edits.shared_nodes if self._keep(node, self._nodes.exists(node.path))),
            "mounts": self._mounts(edits.mounts),
            "hooks": [self._hook(hook) for hook in edits.hooks],
        }
        content = {
            "kind": kind,
            "devices": [{"name": name, "containerEdits": self._node_edits(nodes)} for name, nodes in devices.items()],
            "containerEdits": {key: value for key, value in shared.items() if value},
        }
        version, field = needed_version(content)
        if self._max_version and version > self._max_version:
            raise OptionError("max_version", f"{field} needs version {version}. Raise the option, or change kinds.")
        return {"cdiVersion": version, **content}

    def _node_edits(self, nodes: Iterable[Node]) -> dict[str, Any]:
        rendered = [self._node(node) for node in dict.fromkeys(nodes)]
        groups = sorted({node["gid"] for node in rendered if "gid" in node})
        # Unasked, this field would cost the whole file on an engine that does not know it.
        if groups and self._max_version and self._max_version >= WITH_GROUPS:
            return {"deviceNodes": rendered, "additionalGids": groups}
        return {"deviceNodes": rendered}

    def _node(self, node: Node) -> dict[str, Any]:
        # No numbers: the engine then reads them at each start, so that a major may move.
        rendered: dict[str, Any] = {"path": node.container_path or node.path}
        host_path = self._outside(node.path)
        if host_path != rendered["path"]:
            rendered["hostPath"] = host_path
        status = self._nodes.status(node.path)
        if status and status.gid:
            opened = status.mode | (status.mode & 0o060) >> 3
            if opened != status.mode:
                # The container has its own copy of the node. Its user is in none of the host's groups, and Docker
                # neither gives the node to that user nor applies additionalGids.
                rendered.update(gid=status.gid, fileMode=opened)
        return rendered

    def _mounts(self, mounts: Iterable[Mount]) -> list[dict[str, Any]]:
        mounts = list(mounts)
        sources = {path: self._outside(path) for path in {mount.path for mount in mounts}}
        by_target: dict[str, str] = {}
        for mount in mounts:
            if self._keep(mount, os.path.exists(sources[mount.path])):
                by_target.setdefault(mount.container_path or mount.path, sources[mount.path])
        return [
            {"hostPath": source, "containerPath": target, "options": list(_MOUNT_OPTIONS)}
            for target, source in sorted(by_target.items())
        ]

    def _hook(self, hook: Hook) -> dict[str, Any]:
        return {
            "hookName": "createContainer",
            "path": self._outside(hook.program),
            "args": [os.path.basename(hook.program), *hook.arguments],
        }

    def _outside(self, path: str) -> str:
        """With links followed: engines refuse a link to a node, and would follow an absolute one out of the root."""
        return self._host.outside(self._host.resolve(path))

    @staticmethod
    def _keep(wanted: Node | Mount, exists: bool) -> bool:
        if not exists and not wanted.optional:
            raise GpufleetError(f"{wanted.path} is missing, and containers need it. Check the driver's installation.")
        return exists
