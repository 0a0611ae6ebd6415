"""Ansible reaches the lab's hosts, and each has its own files."""

import json
from pathlib import Path

from tests.lab import pythons
from tests.lab.fixtures import where_available
from tests.lab.images import BUSYBOX
from tests.lab.processes import run
from tests.simulator import nvidia
from tests.simulator.host import SimulatedHost
from tests.support.modules import run_ansible


def test_ansible_sees_each_hosts_own_cards(ssh_fleet, tmp_path):
    uuids = {}
    for name, count, options in (("old", 1, {"python": pythons.python("3.9")}), ("new", 2, {})):
        host = SimulatedHost(tmp_path / name)
        uuids[name] = [card.uuid for card in nvidia.install(host, nvidia.cards(count, seed=name)).cards]
        ssh_fleet.add(name, host.root, mounted=True, **options)
    ssh_fleet.add_unreachable("gone")

    run_ansible("ansible", "all", "-i", ssh_fleet.inventory(), "-m", "accelerator_facts", "--tree", tmp_path / "out")

    results = {path.name: json.loads(path.read_text()) for path in (tmp_path / "out").iterdir()}
    assert results.pop("gone")["unreachable"]
    for name, result in results.items():
        assert [device["uuid"] for device in result["ansible_facts"]["accelerators"]["devices"]] == uuids.pop(name)
    assert not uuids


def test_hosts_keep_their_writes_and_reach_their_engine(ssh_fleet, lab, engine):
    first, second = ssh_fleet.add("first", engine=engine), ssh_fleet.add("second")
    paths = [f"{directory}/{lab.directory.name}" for directory in ("/etc", "/usr/local", "/opt", "/var/lib")]
    first.run("touch", *paths)
    assert all(first.path(path).exists() for path in paths)
    assert not any(view(path).exists() for view in (second.path, lab.path, Path) for path in paths)

    first.run(engine.engine, "create", "--name=made-over-ssh", BUSYBOX)
    assert engine.containers() == ["made-over-ssh"]

    first.stop()
    assert first.run("true", check=False).returncode == 255
    assert second.run("hostname").stdout == "second\n"


def test_the_old_python_has_only_the_standard_library():
    with where_available():
        python = pythons.python("3.9")
    script = "import os, site, sys; print(sys.version_info[:2], [os.listdir(path) for path in site.getsitepackages()])"
    assert run(python, "-c", script).stdout == "(3, 9) [[]]\n"
