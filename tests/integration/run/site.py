"""SSH hosts, each with simulated cards and an engine of its own, and playbook runs over them."""

import json

from tests.integration.engines.bench import Bench
from tests.integration.fleet.support import Run
from tests.simulator import nvidia
from tests.simulator.host import SimulatedHost
from tests.support import modules
from tests.support.paths import CHECKOUT


class Site:
    def __init__(self, fleet, directory):
        self.fleet, self.directory = fleet, directory

    def add(self, name, engine, cards=3, **variables):
        bench = Bench(engine, SimulatedHost(self.directory / name), self.directory / f"{name}-state")
        bench.install(nvidia.cards(cards, seed=name))
        variables.update(gpufleet_state_dir=bench.state_dir, gpufleet_engine=engine.engine)
        self.fleet.add(name, bench.host.root, engine=engine, python=modules.target_python, **variables)
        return bench

    def inventory(self):
        # No run may reach the real shutdown command.
        return self.fleet.inventory(gpufleet_reboot_command="/usr/local/bin/stand-in-reboot")

    def play(self, playbook, *arguments, env=None, **extra):
        command = ("-i", self.inventory(), "-e", json.dumps(extra), *arguments, CHECKOUT / f"playbooks/{playbook}.yml")
        env = {"ANSIBLE_SHOW_CUSTOM_STATS": "1", **(env or {})}
        return Run(modules.run_ansible("ansible-playbook", *command, env=env, cwd=self.directory))
