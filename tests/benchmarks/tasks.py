"""What a task costs beside `ping` and beside the peers' modules: all in one playbook, taking turns."""

import json
import statistics
import subprocess
from collections import defaultdict
from pathlib import Path

from tests.benchmarks.comparison import Comparison
from tests.lab.images import BUSYBOX
from tests.simulator import nvidia
from tests.simulator.host import SimulatedHost
from tests.simulator.vendors import simulator
from tests.support import peer
from tests.support.environments import environment
from tests.support.modules import run_module
from tests.support.paths import COLLECTIONS

FOUR_VENDORS = ("nvidia", "ascend", "cambricon", "iluvatar")
SLEEP = ["sleep", "100000"]
FIRST_CARD = "nvidia.com/gpu=0"


def _server(root):
    """A host with the other PCI functions that a two-socket server has."""
    host = SimulatedHost(root)
    for number in range(200):
        host.add_pci(f"00ff:{number:02x}:00.0", 0x8086, 0x09A2, 0x0880)
    return host


def _host_tasks(directory):
    empty, eight = _server(directory / "empty"), _server(directory / "eight")
    nvidia.install(eight, nvidia.cards(8))
    spec = {"root": eight.root, "spec_dir": directory / "cdi", "search_dirs": [directory / "cdi"]}
    command, variables = peer.detect_command(eight, "nvidia")
    tasks = {
        "ping": {"ping": {}},
        "facts, no accelerator": {"gpufleet.core.accelerator_facts": {"root": empty.root}},
        "facts with usage, 8 cards": {"gpufleet.core.accelerator_facts": {"root": eight.root, "usage": True}},
        "gpustack-runtime with usage": {"command": {"argv": command}, "environment": variables, "changed_when": False},
        "cdi_spec, unchanged": {"gpufleet.core.cdi_spec": spec},
    }
    for name, delay in (("four vendors", 0), ("four vendors, 1 s each", 1000)):
        host = _server(directory / f"four-{delay}")
        for vendor in FOUR_VENDORS:
            simulated = simulator(vendor)
            simulated.install(host, simulated.cards(2)).fault(simulated.START, f"slow{delay}")
        tasks[name] = {"gpufleet.core.accelerator_facts": {"root": host.root}}
    return eight, tasks


def _engine_tasks(engine, host, directory, turn):
    ours = {**engine.options, "root": host.root, "state_dir": directory / f"state-{engine.name}", "image": BUSYBOX}
    if engine.engine == "docker":
        module, request = "community.docker.docker_container", {"driver": "cdi", "device_ids": [FIRST_CARD], "count": 0}
        theirs = {"docker_host": engine.options["docker_host"], "device_requests": [request], "image": BUSYBOX}
    else:
        module = "containers.podman.podman_container"
        theirs = {"executable": engine.options["executable"], "device": [FIRST_CARD], "image": BUSYBOX}
    job = {"name": f"job-{turn}", "command": ["true"], "state": "completed"}
    return {
        f"{engine.name}, unchanged": {"gpufleet.core.gpu_workload": {**ours, "name": "ours", "command": SLEEP}},
        f"{engine.name}_container, unchanged": {module: {**theirs, "name": "theirs", "command": SLEEP}},
        f"{engine.name}, short job": {"gpufleet.core.gpu_workload": {**ours, **job}},
        f"{engine.name}_container, short job": {
            module: {**theirs, "name": f"peer-{turn}", "command": ["true"], "detach": False}
        },
    }


def _cluster_tasks(cluster, namespace):
    where = {"kubeconfig": cluster.kubeconfig, "namespace": namespace}
    container = {"name": "main", "image": BUSYBOX, "command": SLEEP, "resources": {"limits": {"nvidia.com/gpu": "1"}}}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "theirs"}, "spec": {"containers": [container]}}
    ours = {"engine": "kubernetes", "name": "ours", "image": BUSYBOX, "command": SLEEP, "vendor": "nvidia"}
    return {
        "kubernetes, unchanged": {"gpufleet.core.gpu_workload": {**where, **ours}},
        "k8s, unchanged": {"kubernetes.core.k8s": {**where, "definition": pod}},
    }


def _median_seconds(turns, directory):
    """Run the turns as one play. The first is the warm-up, and makes what the later ones find unchanged."""
    tools = environment("peers", "ansible", "docker", "kubernetes", "nvidia-ml-py")
    tasks = [{"name": name, **task} for turn in turns for name, task in turn.items()]
    play = {"hosts": "localhost", "gather_facts": False, "tasks": tasks}
    (directory / "play.json").write_text(json.dumps([play], default=str))
    env = {
        "PATH": "/usr/bin:/bin",
        "HOME": str(directory),
        "LANG": "C.UTF-8",
        "ANSIBLE_COLLECTIONS_PATH": str(COLLECTIONS),
        "ANSIBLE_CALLBACK_PLUGINS": str(Path(__file__).parent / "callbacks"),
        "ANSIBLE_STDOUT_CALLBACK": "task_times",
    }
    command = [tools / "ansible-playbook", directory / "play.json"]
    done = subprocess.run(
        command, env=env, cwd=directory, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False
    )
    if done.returncode:
        raise RuntimeError(done.stderr)
    samples = defaultdict(list)
    for row in map(json.loads, done.stdout.splitlines()[len(turns[0]) :]):
        if row["changed"] and row["name"].endswith("unchanged"):
            raise RuntimeError(f"{row['name']} reported a change")
        samples[row["name"]].append(row["seconds"])
    return {name: statistics.median(seconds) for name, seconds in samples.items()}


def comparisons(lab, directory, rounds):
    host, host_tasks = _host_tasks(directory)
    seconds = _median_seconds([host_tasks] * (rounds + 1), directory)

    def compare(case, against, limit):
        return Comparison(case, seconds[case], against, seconds[against], limit)

    yield compare("facts, no accelerator", "ping", 1.2)
    yield compare("facts with usage, 8 cards", "ping", 1.5)
    yield compare("gpustack-runtime with usage", "ping", None)
    yield compare("cdi_spec, unchanged", "ping", 1.5)
    yield compare("four vendors, 1 s each", "four vendors", 1 + 1.3 / seconds["four vendors"])

    for engine in map(lab.engine, ("docker", "podman")):
        run_module("cdi_spec", {"root": host.root, "spec_dir": engine.spec_dir, "search_dirs": [engine.spec_dir]})
        seconds = _median_seconds(
            [_engine_tasks(engine, host, directory, turn) for turn in range(rounds + 1)], directory
        )
        yield compare(f"{engine.name}, unchanged", f"{engine.name}_container, unchanged", 0.9)
        yield compare(f"{engine.name}, short job", f"{engine.name}_container, short job", 1.1)
        engine.reset()

    with lab.cluster().namespace() as namespace:
        seconds = _median_seconds([_cluster_tasks(lab.cluster(), namespace)] * (rounds + 1), directory)
    yield compare("kubernetes, unchanged", "k8s, unchanged", 0.7)
