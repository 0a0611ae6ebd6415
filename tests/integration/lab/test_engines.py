"""Each engine has the capability that it is in the lab for."""

import json
import subprocess
import urllib.request

import pytest

from tests.lab.images import BUSYBOX, GLIBC
from tests.lab.processes import wait_for
from tests.simulator import nvidia
from tests.simulator.host import LIBRARIES, SimulatedHost
from tests.support.modules import run_module

DEVICE = "example.com/card=0"


def write_spec(engine, edits, version="0.5.0"):
    spec = {"cdiVersion": version, "kind": "example.com/card", "devices": [{"name": "0", "containerEdits": edits}]}
    (engine.spec_dir / "card.json").write_text(json.dumps(spec))


def run_with_device(engine, *command):
    def resolved():  # Docker learns of a spec from a watch, a moment later
        ran = engine.cli("run", "--rm", "--network=none", f"--device={DEVICE}", *command, check=False)
        return "unresolvable" not in ran.stderr and ran

    return wait_for(resolved, DEVICE, timeout=30)


def info(docker):
    return json.loads(docker.cli("info", "--format", "json").stdout)


def test_a_device_and_a_published_port_reach_a_container(lab, any_engine, host):
    host.add_node("/dev/card7", 195, 7)
    write_spec(any_engine, {"deviceNodes": [{"path": "/dev/card7", "hostPath": str(host.path("/dev/card7"))}]})
    assert run_with_device(any_engine, BUSYBOX, "stat", "-c", "%t %T", "/dev/card7").stdout == "c3 7\n"

    port = lab.free_port()
    any_engine.cli("run", "--detach", f"--publish=127.0.0.1:{port}:80", BUSYBOX, "httpd", "-f", "-h", "/etc")
    fetch = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
    page = wait_for(lambda: lab.in_network(fetch, f"http://127.0.0.1:{port}/group", timeout=5), "the port", timeout=30)
    with page:
        assert page.readline() == b"root:x:0:\n"

    any_engine.reset()
    assert any_engine.containers() == []
    assert list(any_engine.spec_dir.iterdir()) == []


def test_only_the_new_docker_lists_its_devices(docker, docker26):
    for daemon in (docker, docker26):
        write_spec(daemon, {"env": ["CARD=0"]})
        assert info(daemon)["CDISpecDirs"] == [str(daemon.spec_dir)]
    devices = wait_for(lambda: info(docker).get("DiscoveredDevices"), "the device", timeout=30)
    assert [device["ID"] for device in devices] == [DEVICE]
    assert info(docker26)["ServerVersion"].startswith("26.")


def test_only_the_new_podman_reads_a_spec_of_version_0_6(podman, podman4):
    for engine in (podman, podman4):
        write_spec(engine, {"env": ["CARD=seen"]}, version="0.6.0")
    assert run_with_device(podman, BUSYBOX, "sh", "-c", "echo $CARD").stdout == "seen\n"
    assert "unresolvable" in podman4.cli("run", f"--device={DEVICE}", BUSYBOX, "true", check=False).stderr


def test_an_extra_docker_takes_settings_and_can_hang_and_stop(lab, docker):
    with lab.extra_docker({"features": {"cdi": False}}) as extra:
        assert not info(extra)["CDISpecDirs"]
        extra.pause()
        with pytest.raises(subprocess.TimeoutExpired):
            extra.cli("ps", timeout=1)
        extra.resume()
        extra.stop()
        assert "Cannot connect" in extra.cli("ps", check=False).stderr
        extra.start()
        assert BUSYBOX in extra.cli("images", "--format", "{{.Repository}}:{{.Tag}}").stdout


def test_the_registry_wants_its_password(engine, registry):
    image = registry.push("lab/guarded:1", files={"/version": "one"})
    assert "auth" in engine.cli("pull", image, check=False).stderr
    engine.cli("login", "--username", registry.username, "--password-stdin", registry.address, input=registry.password)
    try:
        assert engine.cli("run", "--network=none", image, "cat", "/version").stdout == "one"
    finally:
        engine.cli("logout", registry.address)


def test_the_probe_finds_the_driver_only_where_it_is_mounted(docker, host):
    nvidia.install(host, nvidia.cards(1), version="570.12.34")
    assert "cannot load libcuda.so.1" in docker.cli("run", "--network=none", GLIBC, check=False).stderr
    libraries = [f"{LIBRARIES}/{name}" for name in ("libcuda.so.1", "libnvidia-ml.so.1")]
    mounts = [f"--volume={host.path(library).resolve()}:{library}" for library in libraries]
    assert docker.cli("run", "--network=none", *mounts, GLIBC).stdout.splitlines() == [
        f"libcuda.so.1: {libraries[0]}",
        f"libnvidia-ml.so.1: {libraries[1]}",
        "driver: 570.12.34",
    ]


def test_rootless_podman_runs_a_container_with_a_device_and_its_user_can_run_modules(rootless_podman):
    podman = rootless_podman
    host = SimulatedHost(podman.home / "lab-host")
    host.add_node("/dev/card7", 195, 7)
    podman.expose_devices(host.root)
    write_spec(podman, {"deviceNodes": [{"path": "/dev/card7"}]})
    script = "stat -c '%t %T' /dev/card7; head -n 1 /proc/self/uid_map; exit 7"
    ran = podman.cli("run", f"--device={DEVICE}", BUSYBOX, "sh", "-c", script, check=False)
    assert (ran.returncode, ran.stdout.split()) == (7, ["c3", "7", "0", str(podman.uid), "1"]), ran.stderr

    result = run_module("accelerator_facts", {"root": host.root}, prefix=podman.prefix, python=podman.python)
    assert "accelerators" in result["ansible_facts"]
