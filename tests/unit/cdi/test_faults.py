"""Whatever happens to a run, the directory holds the old spec or the new one, whole."""

import fcntl
import os
import random
import signal
import subprocess
import sys
import time

import pytest

from ansible_collections.gpufleet.core.plugins.module_utils._cdi import store
from ansible_collections.gpufleet.core.plugins.module_utils._cdi.directories import read_catalog
from tests.simulator import nvidia
from tests.support import needs
from tests.support.modules import module_result, run_module, start_module
from tests.support.paths import COLLECTIONS
from tests.unit.cdi.rig import KIND, STRESS

KINDS = (KIND, "example.com/other")
# Whole runs are mostly not writing, so the second loop aims the kills at the write itself.
LOOPS = {
    "runs": "sync.sync_specs(**options, kinds={'nvidia': kinds[turn % 2]})",
    "writes": "store.write(path, contents[turn % 2])",
}
SCRIPT = """
import itertools, sys
from ansible_collections.gpufleet.core.plugins.module_utils._cdi import store, sync
options, kinds, path, contents = {values!r}
for turn in itertools.count():
    {step}
    if turn == 0:
        print(flush=True)
"""


@pytest.mark.parametrize("loop", LOOPS)
def test_sigkill_at_random_moments(rig, tmp_path, loop):
    contents = [store.serialize(rig.sync(kinds={"nvidia": kind})["specs"][0]["spec"]) for kind in KINDS]
    script = tmp_path / "loop.py"
    script.write_text(SCRIPT.format(values=(rig.options, KINDS, str(rig.file), contents), step=LOOPS[loop]))
    moments = random.Random(13)
    for _ in range(150 if STRESS else 6):
        environment = {**os.environ, "PYTHONPATH": str(COLLECTIONS)}
        with subprocess.Popen([sys.executable, script], stdout=subprocess.PIPE, env=environment) as process:
            try:
                assert process.stdout.readline() == b"\n"
                deadline = time.monotonic() + moments.uniform(0, 0.1)
                while time.monotonic() < deadline:
                    assert rig.file.read_bytes() in contents
            finally:
                process.kill()
        assert process.returncode == -signal.SIGKILL
        catalog = read_catalog([str(rig.etc)])
        assert (rig.file.read_bytes() in contents, len(catalog.devices), catalog.faults) == (True, 7, [])
    rig.sync()
    assert (os.listdir(rig.etc), rig.file.read_bytes()) == ([rig.file.name], contents[0])


def test_leftovers_go_but_not_in_check_mode_nor_while_another_run_writes(rig, monkeypatch):
    rig.sync()
    leftover, foreign = rig.etc / ".gpufleet-nvidia.json.k3x9.tmp", rig.etc / "spec.123.tmp"
    leftover.write_text("{")
    foreign.write_text("{")
    rig.sync(check_mode=True)
    assert leftover.exists()

    monkeypatch.setattr(store, "_LOCK_WAIT", 0.1)
    holder = os.open(rig.etc, os.O_RDONLY)
    try:
        fcntl.flock(holder, fcntl.LOCK_EX)
        assert rig.sync(kinds={"nvidia": KINDS[1]})["changed"]
        assert leftover.exists()
    finally:
        os.close(holder)
    assert not rig.sync(kinds={"nvidia": KINDS[1]})["changed"]
    assert (leftover.exists(), foreign.exists()) == (False, True)


def test_runs_side_by_side_all_succeed(rig):
    runs = [
        start_module("cdi_spec", {**rig.options, "kinds": {"nvidia": kind}}) for kind in KINDS * (8 if STRESS else 2)
    ]
    results = [module_result(run) for run in runs]
    assert [result.get("msg") for result in results] == [None] * len(runs)
    assert rig.spec() in [result["specs"][0]["spec"] for result in results]
    assert os.listdir(rig.etc) == [rig.file.name]


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ('head -c 1000000 /dev/zero > "$0/filler" 2> /dev/null', "No space left on device"),
        ('mount -o remount,ro "$0"', "Read-only file system"),
    ],
    ids=["full", "read-only"],
)
def test_a_disk_that_takes_no_write_keeps_the_old_spec(rig, tmp_path, fault, cause):
    needs.root("mounting a small file system")
    rig.sync()
    disk, after = tmp_path / "disk", tmp_path / "after"
    disk.mkdir()
    script = f"""
        mount -t tmpfs -o size=256k tmpfs "$0" && cp {rig.file} "$0" || exit
        {fault}
        "$@"
        cp -r "$0" {after}
    """
    options = {**rig.options, "spec_dir": disk, "search_dirs": [disk], "kinds": {"nvidia": KINDS[1]}}
    result = run_module("cdi_spec", options, prefix=["unshare", "--mount", "sh", "-c", script, disk])
    assert (result["failed"], result["changed"], result["specs"]) == (True, False, [])
    assert f"Cannot write {disk / rig.file.name}: {cause}" in result["msg"]
    assert set(os.listdir(after)) - {"filler"} == {rig.file.name}
    assert (after / rig.file.name).read_bytes() == rig.file.read_bytes()


def test_a_failed_driver_keeps_its_spec_where_no_bus_shows_its_cards(bare):
    rig = bare.install(nvidia.cards(1), platform="wsl")
    rig.sync()
    rig.driver.fault(nvidia.START, 999)

    assert "returned 999" in rig.failure()["msg"]
    assert rig.file.exists()
