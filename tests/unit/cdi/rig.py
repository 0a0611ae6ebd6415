"""A simulated NVIDIA host with two spec directories, and short ways to look at a spec."""

import json
import os

import pytest

from ansible_collections.gpufleet.core.plugins.module_utils._cdi.sync import sync_specs
from ansible_collections.gpufleet.core.plugins.module_utils._errors import GpufleetError
from tests.simulator import nvidia
from tests.simulator.host import SimulatedHost

KIND = "nvidia.com/gpu"
VERSION = "575.57.08"
STRESS = bool(os.environ.get("GPUFLEET_STRESS"))


class Rig:
    def __init__(self, directory):
        self.host = SimulatedHost(directory / "host")
        self.etc, self.run = directory / "etc-cdi", directory / "run-cdi"
        self.file = self.etc / "gpufleet-nvidia.json"
        self.options = {
            "root": str(self.host.root),
            "spec_dir": str(self.etc),
            "search_dirs": [str(self.etc), str(self.run)],
        }

    def install(self, cards=None, **options):
        self.cards = cards or nvidia.cards(3)
        self.driver = nvidia.install(self.host, self.cards, **options)
        return self

    def sync(self, **options):
        return sync_specs(**{**self.options, **options})

    def failure(self, **options):
        with pytest.raises(GpufleetError) as raised:
            self.sync(**options)
        return {**raised.value.result, "msg": str(raised.value)}

    def spec(self):
        return json.loads(self.file.read_text())

    def outside(self, path):
        return f"{self.host.root}{path}"

    def node_numbers(self, path):
        device = self.host.path(path).stat().st_rdev
        return os.major(device), os.minor(device)


def nodes_by_name(spec):
    return {device["name"]: node_paths(device) for device in spec["devices"]}


def node_paths(owner):
    return [node["path"] for node in owner["containerEdits"]["deviceNodes"]]


def mounts(spec):
    """The host's path by the container's."""
    return {mount["containerPath"]: mount["hostPath"] for mount in spec["containerEdits"]["mounts"]}


def codes(result):
    return [problem["code"] for problem in result["problems"]]


def small_spec(kind=KIND, version="0.5.0", **devices):
    """Each keyword is a device's name with its node."""
    entries = [{"name": name, "containerEdits": {"deviceNodes": [{"path": path}]}} for name, path in devices.items()]
    return {"cdiVersion": version, "kind": kind, "devices": entries}


def save(path, spec):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(spec))
    return path
