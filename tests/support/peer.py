"""gpustack-runtime, whose bindings have run on real cards, reading a simulated host.

`detect(host, "ascend")` returns its devices as dicts, with usage. It has no notion of a root, so it runs in private
mount and network namespaces in which the simulated host's `sys`, `dev`, `opt` and `usr/local` stand at their usual
places, and every directory of the host that holds a library is on the loader's path. Only its detector classes are
called: its command line opens engine sockets. Its source is below `peer_bin().parent / "lib"`.
"""

import json
import os
import subprocess

from tests.support import needs
from tests.support.environments import environment

_DETECT = """
import dataclasses, importlib, json, sys
from gpustack_runtime.detector.__types__ import Detector

module = importlib.import_module("gpustack_runtime.detector." + sys.argv[1])
(detector,) = [item for item in Detector.__subclasses__() if item.__module__ == module.__name__]
print(json.dumps([dataclasses.asdict(device) for device in detector().detect(usage=True) or []], default=str))
"""

# Overlays, so that the interpreter is still there if it lives in one of these.
_ENTER = """
set -e
root=$1; shift
mount --bind "$root/sys" /sys
for tree in opt usr/local usr/share; do
    [ ! -d "$root/$tree" ] || mount -t overlay overlay -o "lowerdir=$root/$tree:/$tree" "/$tree"
done
mount -t overlay overlay -o "lowerdir=$root/dev:/dev" /dev
[ ! -d "$root/proc/driver" ] || mount --bind "$root/proc/driver" /proc/driver
exec "$@"
"""


def peer_bin():
    return environment("gpustack-runtime", "gpustack-runtime==0.2.6")


def inside(host):
    """A command prefix, and the variables, with which a program takes the simulated host for the real one."""
    needs.root("Showing the simulated host to gpustack-runtime")
    directories = sorted({str(path.parent) for top in ("usr", "opt") for path in host.path(top).rglob("lib*.so*")})
    prefix = ["unshare", "--mount", "--net", "sh", "-c", _ENTER, "sh", str(host.root)]
    return prefix, {"PATH": os.environ["PATH"], "LD_LIBRARY_PATH": os.pathsep.join(directories)}


def detect_command(host, vendor):
    prefix, variables = inside(host)
    return [*prefix, peer_bin() / "python", "-c", _DETECT, vendor], variables


def detect(host, vendor, env=None):
    command, variables = detect_command(host, vendor)
    done = subprocess.run(command, env={**variables, **(env or {})}, capture_output=True, text=True, check=False)
    assert done.returncode == 0, f"gpustack-runtime failed:\n{done.stderr[-3000:]}"
    return json.loads(done.stdout.splitlines()[-1])
