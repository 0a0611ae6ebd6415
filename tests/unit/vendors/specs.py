"""What cdi_spec would write for a simulated host of one vendor."""

from ansible_collections.gpufleet.core.plugins.module_utils._cdi.sync import sync_specs


class PlannedSpec:
    def __init__(self, host):
        directory = str(host.root.parent / "cdi")
        self.result = sync_specs(root=str(host.root), spec_dir=directory, search_dirs=[directory], check_mode=True)
        (entry,) = self.result["specs"]
        self.kind, self._root = entry["kind"], str(host.root)
        self._shared = entry["spec"].get("containerEdits", {})
        self._devices = {device["name"]: device["containerEdits"] for device in entry["spec"]["devices"]}
        self.names = set(self._devices)
        self.env = dict(variable.split("=", 1) for variable in self._shared.get("env", ()))
        self.mounts = {mount["containerPath"] for mount in self._shared.get("mounts", ())}

    def nodes(self, name):
        """All that a container with this device gets: the host's path, by the path inside."""
        nodes = (*self._shared.get("deviceNodes", ()), *self._devices[name]["deviceNodes"])
        return {node["path"]: node["hostPath"].removeprefix(self._root) for node in nodes}
