"""Simulated hosts on the local connection, and playbook runs over them."""

import json
import re
import socket
import sys

from tests.simulator import nvidia
from tests.simulator.host import SimulatedHost
from tests.support.modules import run_ansible
from tests.support.paths import CHECKOUT


class Fleet:
    def __init__(self, directory):
        self.directory = directory
        self.baselines, self.report = directory / "baselines", directory / "report"
        self.variables = {}

    def add(self, name, cards=(), **variables):
        """A host with these cards working. It reaches no engine unless `variables` names one."""
        host = SimulatedHost(self.directory / f"{name}-{len(list(self.directory.iterdir()))}")
        if cards:
            nvidia.install(host, cards)
        self.variables[name] = {
            "ansible_connection": "local",
            "ansible_python_interpreter": sys.executable,
            "gpufleet_root": str(host.root),
            "gpufleet_state_dir": str(self.directory / "state"),
            "gpufleet_docker_host": f"unix://{self.directory}/no-docker.sock",
            "gpufleet_podman_executable": str(self.directory / "no-podman"),
            **variables,
        }
        return host

    def add_unreachable(self, name):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.variables[name] = {"ansible_host": "127.0.0.1", "ansible_port": probe.getsockname()[1]}

    def inventory(self):
        shared = {"gpufleet_baseline_dir": str(self.baselines), "gpufleet_report_dir": str(self.report)}
        path = self.directory / "hosts.json"
        path.write_text(json.dumps({"all": {"hosts": self.variables, "vars": shared}}))
        return path

    def play(self, playbook, *arguments, env=None, program="ansible-playbook", **extra):
        path = CHECKOUT / "playbooks" / f"{playbook}.yml" if isinstance(playbook, str) else playbook
        env = {"ANSIBLE_SHOW_CUSTOM_STATS": "1", "ANSIBLE_FORKS": "10", "ANSIBLE_PIPELINING": "1", **(env or {})}
        return Run(run_ansible(program, "-i", self.inventory(), "-e", json.dumps(extra), *arguments, path, env=env))


class Run:
    def __init__(self, done):
        self.rc, self.output = done.returncode, done.stdout + done.stderr
        self.changed = sum(map(int, re.findall(r" changed=(\d+) ", done.stdout)))
        self.failed = set(re.findall(r"^(\S+) +: ok=.* failed=[1-9]", done.stdout, re.MULTILINE))
        stats = re.search(r"^\tRUN: (.*)", done.stdout, re.MULTILINE)
        self.stats = json.loads(stats[1]) if stats else {}

    def codes(self, host):
        return [finding["code"] for finding in self.stats["gpufleet_accept"][host]["findings"]]
