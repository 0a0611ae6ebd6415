"""A real engine beside a simulated host whose spec it reads."""

import json
import os
import re

from ansible_collections.gpufleet.core.plugins.module_utils._cdi.sync import sync_specs
from tests.lab.images import BUSYBOX
from tests.simulator import nvidia
from tests.support.modules import module_result, start_module

STRESS = bool(os.environ.get("GPUFLEET_STRESS"))
KIND = "nvidia.com/gpu"
SERVE = ["sh", "-c", "trap 'exit 0' TERM; echo serving; sleep 600 & wait"]
SHOW_NODES = ["sh", "-c", "ls -l /dev/nvidia[0-9]*"]


def shell(script):
    return ["sh", "-c", script]


def gpu(*indexes):
    return [f"{KIND}={index}" for index in indexes]


def ending(result):
    (only,) = result["exits"]
    return result["status"], result["rc"], only["reason"], only["signal"]


def minors(log):
    """The minors of the cards in the output of SHOW_NODES."""
    return sorted(int(minor) for minor in re.findall(rf"\b{nvidia.MAJOR},\s+(\d+)", log))


class Bench:
    def __init__(self, engine, host, state_dir, enter=()):
        self.engine, self.host, self.state_dir, self.enter = engine, host, state_dir, enter
        self.where = {**engine.options, "root": host.root, "state_dir": state_dir}
        self.cards, self.driver = [], None

    def install(self, cards=4, **options):
        self.cards = nvidia.cards(cards) if isinstance(cards, int) else cards
        self.driver = nvidia.install(self.host, self.cards, **options)
        self.write_spec()
        return self

    def write_spec(self):
        directory = str(self.engine.spec_dir)
        sync_specs(root=str(self.host.root), spec_dir=directory, search_dirs=[directory])

    def write_foreign_spec(self, minors_by_name, **extra):
        """Another tool's spec, for a host on which no card is to be seen."""
        devices = []
        for name, minor in minors_by_name.items():
            path = f"/dev/nvidia{minor}"
            self.host.add_node(path, nvidia.MAJOR, minor)
            node = {"path": path, "hostPath": f"{self.host.root}{path}"}
            devices.append({"name": name, "containerEdits": {"deviceNodes": [node]}})
        spec = {"cdiVersion": "0.5.0", "kind": KIND, "devices": devices, **extra}
        (self.engine.spec_dir / "other.json").write_text(json.dumps(spec))

    def arguments(self, name, options):
        defaults = {"image": BUSYBOX, "command": SERVE, "network": "none", "stop_timeout": 5}
        return {**self.where, "name": name, **defaults, **options}

    def start(self, name="job", *, check=False, diff=False, prefix=(), environment=None, python=None, **options):
        how = {"check": check, "diff": diff, "prefix": prefix, "env": environment, "python": python}
        return start_module("gpu_workload", self.arguments(name, options), **how)

    def attempt(self, name="job", **options):
        return module_result(self.start(name, **options))

    def run(self, name="job", **options):
        result = self.attempt(name, **options)
        assert not result["failed"], result["msg"]
        return result

    def fail(self, name="job", **options):
        result = self.attempt(name, **options)
        assert result["failed"], result
        return result

    def complete(self, script, name="job", **options):
        command = shell(script) if isinstance(script, str) else script
        return self.attempt(name, command=command, state="completed", **options)

    def by_name(self, name="job", **options):
        return self.attempt(name, image=None, command=None, network=None, **options)

    def info(self, **options):
        result = module_result(start_module("gpu_workload_info", {**self.where, **options}))
        assert not result["failed"], result["msg"]
        return result

    def claims(self, **options):
        return {each["container"]: each["devices"] for each in self.info(claims=True, log_lines=0, **options)["claims"]}

    def is_running(self, name="job"):
        return self.engine.inspect(name)["State"]["Running"]

    def run_foreign(self, name, *flags):
        self.engine.cli("run", "--detach", "--network=none", f"--name={name}", *flags, BUSYBOX, "sleep", "600")
