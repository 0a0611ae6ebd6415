"""A small fleet with a few of the faults that real ones have."""

import json
import sys

from tests.simulator import amd, ascend, nvidia
from tests.simulator.host import SimulatedHost


def mixed_fleet(directory, docker_host):
    """Lays out the hosts, and returns the path of their inventory."""
    hosts = {
        name: SimulatedHost(directory / name) for name in ("train-1", "train-2", "infer-1", "mi300-1", "npu-1", "new-1")
    }
    busy = nvidia.cards(8, seed="train-1", nvlinks=[nvidia.SWITCH], memory_used_mib=71000, utilization=97)
    for card in busy:
        card.processes = {4200 + card.index: 70500}
        hosts["train-1"].add_process(4200 + card.index, "python3")
    nvidia.install(hosts["train-1"], busy)
    sick = nvidia.cards(8, seed="train-2", nvlinks=[nvidia.SWITCH])
    sick[5].listed = False
    nvidia.install(hosts["train-2"], sick, version="570.195.03")
    sliced = nvidia.cards(2, "a100", seed="infer-1")
    nvidia.slices(sliced[0], 4)
    nvidia.install(hosts["infer-1"], sliced)
    amd.install(hosts["mi300-1"], amd.cards(8))
    ascend.install(hosts["npu-1"], ascend.cards(4))
    nvidia.add_to_bus(hosts["new-1"], nvidia.cards(4, "l4", seed="new-1"))

    local = {"ansible_connection": "local", "ansible_python_interpreter": sys.executable}
    # Never the default socket: this machine's own containers must stay out of the report.
    engine = {"gpufleet_engine": "docker", "gpufleet_docker_host": docker_host or f"unix://{directory}/none.sock"}
    variables = {name: {"gpufleet_root": str(host.root)} for name, host in hosts.items()}
    inventory = directory / "inventory.json"
    inventory.write_text(json.dumps({"all": {"hosts": variables, "vars": {**local, **engine}}}))
    return inventory
