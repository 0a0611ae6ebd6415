"""However a lab ends, it leaves the machine as it found it."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.lab.fixtures import where_available
from tests.lab.lab import Lab
from tests.lab.processes import wait_for
from tests.support.paths import CHECKOUT

# A paused container is the hard case: on cgroup v1 it outlives SIGKILL.
OWNER = """
import json, os
from tests.lab.images import BUSYBOX
from tests.lab.lab import Lab

with Lab() as lab:
    podman = lab.engine("podman")
    podman.cli("run", "--detach", "--network=none", "--name=paused", BUSYBOX, "sleep", "600")
    podman.cli("pause", "paused")
    found = {"directory": lab.directory, "cgroups": lab.cgroups, "keeper": lab.keeper.pid}
    print(json.dumps({**found, "pids": os.readlink(f"/proc/{lab.pid}/ns/pid")}, default=str), flush=True)
    input()
"""


def processes_in(namespace):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            ended = "State:\tZ" in (process / "status").read_text()
            if os.readlink(process / "ns/pid") == namespace and not ended:
                found.append(process)
        except OSError:
            continue
    return found


@pytest.fixture
def owned(podman):
    """A process that owns a lab of its own, and a function that lists what exists of that lab."""
    command = [sys.executable, "-c", OWNER]
    with subprocess.Popen(command, cwd=CHECKOUT, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as owner:
        found = json.loads(owner.stdout.readline())
        paths = [Path(path) for path in (found["directory"], *found["cgroups"])]
        # Held open, so that the kernel does not give the namespace's number to another lab.
        with open(processes_in(found["pids"])[0] / "ns/pid"):

            def remains():
                return [path for path in paths if path.exists()] + processes_in(found["pids"])

            assert len(remains()) >= len(paths) + 2
            assert found["directory"] not in Path("/proc/self/mountinfo").read_text()
            yield owner, found["keeper"], remains


def test_a_stopped_lab_leaves_nothing(owned):
    owner, _, remains = owned
    owner.communicate("\n", timeout=120)
    assert owner.returncode == 0
    assert remains() == []


def test_a_lab_ends_with_its_killed_owner(owned):
    owner, _, remains = owned
    owner.kill()
    wait_for(lambda: not remains(), "the lab to go", timeout=60)


def test_the_next_lab_sweeps_up_after_a_killed_keeper_and_spares_living_labs(owned, lab):
    owner, keeper, remains = owned
    os.kill(keeper, signal.SIGKILL)
    owner.kill()

    def swept():
        with Lab():
            return not remains()

    wait_for(swept, "the sweep", timeout=60)
    assert lab.run("hostname").stdout == "lab\n"


def test_writes_to_system_directories_stay_in_the_lab(lab):
    directories = ("/etc", "/opt", "/var/lib", "/var/log", "/run", "/dev")
    paths = [Path(directory, f"{lab.directory.name}.written") for directory in directories]
    lab.run("touch", *paths)
    assert all(lab.path(path).exists() for path in paths)
    assert not any(path.exists() for path in paths)
    assert lab.run("test", "-w", "/proc/sys/vm/swappiness", check=False).returncode == 1


def test_entering_keeps_the_working_directory(lab, tmp_path):
    assert subprocess.check_output([*lab.enter, "pwd"], cwd=tmp_path, text=True) == f"{tmp_path}\n"


def test_killing_the_prefix_kills_its_command(lab):
    with subprocess.Popen([*lab.enter, "sh", "-c", "echo $$; exec sleep 600"], stdout=subprocess.PIPE) as entered:
        status = lab.path(f"/proc/{int(entered.stdout.readline())}/status")
        entered.kill()
    wait_for(lambda: not status.exists() or "State:\tZ" in status.read_text(), "the command to end", timeout=30)


def test_a_missing_program_is_named(monkeypatch, lab):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setenv("CI", "true")
    with pytest.raises(pytest.fail.Exception, match="nsenter is not on PATH"), where_available(), Lab():
        pass
