"""The CDI spec of a simulated host, without the cost of starting the module."""

from ansible_collections.gpufleet.core.plugins.module_utils._cdi.sync import sync_specs


def planned_spec(host, tmp_path, vendor):
    directory = str(tmp_path / "cdi")
    result = sync_specs(
        root=str(host.root), vendors=[vendor], spec_dir=directory, search_dirs=[directory], check_mode=True
    )
    return result["specs"][0]["spec"]


def node_paths(spec):
    """By device name, every node that a container gets."""
    shared = spec.get("containerEdits", {}).get("deviceNodes", [])
    return {
        device["name"]: {node["path"] for node in (*shared, *device["containerEdits"]["deviceNodes"])}
        for device in spec["devices"]
    }
