"""Keeps a scenario's lab running from Molecule's `create` to its `destroy`.

The lab lasts while its inventory exists. With GPUFLEET_LAB_OWNER, a process id, it also ends with that process.
"""

import fcntl
import json
import os
import subprocess
import sys
import time
from pathlib import Path

from tests.integration.molecule import fleets
from tests.lab.lab import Lab

STATE = Path(os.environ["MOLECULE_EPHEMERAL_DIRECTORY"])
INVENTORY, LOCK, LOG = STATE / "inventory" / "lab.json", STATE / "lab.lock", STATE / "lab.log"


def start(scenario):
    stop()
    with LOG.open("w") as log:
        command = [sys.executable, "-m", __spec__.name, "keep", scenario]
        keeper = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True)
    while not INVENTORY.exists():
        if keeper.poll() is not None:
            sys.exit(LOG.read_text())
        time.sleep(0.1)


def stop():
    INVENTORY.unlink(missing_ok=True)
    with LOCK.open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)


def keep(scenario):
    owner = Path("/proc", os.environ.get("GPUFLEET_LAB_OWNER", "self"))
    with LOCK.open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with Lab() as lab, lab.fleet() as fleet:
            groups, variables = fleets.SCENARIOS[scenario](lab, fleet, fleet.directory)
            inventory = json.loads(fleet.inventory(ansible_ssh_use_tty=False, **variables).read_text())
            inventory.update({group: {"hosts": dict.fromkeys(hosts)} for group, hosts in groups.items()})
            INVENTORY.parent.mkdir(exist_ok=True)
            (STATE / "lab.new").write_text(json.dumps(inventory))
            (STATE / "lab.new").rename(INVENTORY)
            while INVENTORY.exists() and owner.exists():
                time.sleep(0.1)


if __name__ == "__main__":
    {"start": start, "stop": stop, "keep": keep, "upgrade": fleets.upgrade_driver}[sys.argv[1]](*sys.argv[2:])
