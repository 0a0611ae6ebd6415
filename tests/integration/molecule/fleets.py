"""The hosts of each Molecule scenario. Beside the roles' variables, each has the values that `verify` expects."""

import shlex
import sys

from tests.lab import pythons
from tests.lab.images import BUSYBOX
from tests.simulator import amd, ascend, nvidia
from tests.simulator.host import SimulatedHost

OLD_DRIVER, NEW_DRIVER = "570.195.03", "575.57.08"


def _counting(fleet, name, python):
    """An interpreter that adds a line to the host's /run/modules each time it starts."""
    path = fleet.directory / f"python-{name}"
    path.write_text(f'#!/bin/sh\necho >>/run/modules\nexec {shlex.quote(str(python))} "$@"\n')
    path.chmod(0o755)
    return path


def _add(fleet, name, simulator, cards, python=sys.executable, driver=None, **options):
    tree = SimulatedHost(fleet.directory / name)
    library = simulator.install(tree, cards, **(driver or {}))
    expected = {"status": "ok", "uuids": [card.uuid for card in cards]}
    declared = {"vendor": simulator.__name__.rpartition(".")[2], "count": str(len(cards))}
    fleet.add(name, tree.root, python=_counting(fleet, name, python), gpufleet_expect=declared, **expected | options)
    return library


def default(lab, fleet, directory):
    """Returns the groups, and the variables for all hosts."""
    _add(fleet, "hopper", nvidia, nvidia.cards(4), mounted=True, engine=lab.engine("docker"))
    _add(fleet, "instinct", amd, amd.cards(2), pythons.python("3.9"), engine=lab.engine("podman"))
    _add(fleet, "atlas", ascend, ascend.cards(3))
    sick = {"gpufleet_driver_timeout": "1", "status": "error"}  # the kernel still knows its UUID
    _add(fleet, "hung", nvidia, nvidia.cards(1, seed="hung"), **sick).fault(nvidia.START, "hang")
    fleet.add_unreachable("gone", status="unknown", uuids=[])
    # The lab's hosts share the machine's /tmp, so the controller can read these.
    places = {"gpufleet_report_dir": directory / "report", "gpufleet_baseline_dir": directory / "baselines"}
    return {"healthy": ["hopper", "instinct", "atlas"]}, places


def operations(lab, fleet, _directory):
    for name, simulator, engine, python, driver, files in (
        ("hopper", nvidia, "docker", sys.executable, {"version": OLD_DRIVER}, [f"/usr/lib64/libcuda.so.{NEW_DRIVER}"]),
        ("instinct", amd, "podman", pythons.python("3.9"), {}, ["/dev/kfd"]),
    ):
        excluded, chosen = cards = simulator.cards(2)
        variables = {
            "gpufleet_engine": engine,
            "expected_files": [*simulator.own_nodes(chosen), *files],
            "other_cards_nodes": list(simulator.own_nodes(excluded)),
        }
        _add(fleet, name, simulator, cards, python, driver, engine=lab.engine(engine), **variables)
    workload = {"name": "serve", "image": BUSYBOX, "command": "sleep 3600", "network": "none", "exclude": ["0"]}
    return {}, {"gpufleet_workload": workload, "gpufleet_reboot": "never"}


def upgrade_driver(root):
    nvidia.install(SimulatedHost(root), nvidia.cards(2), version=NEW_DRIVER)


SCENARIOS = {"default": default, "operations": operations}
