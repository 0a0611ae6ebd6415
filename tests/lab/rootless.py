"""Podman 5 for a user without privileges, who exists only in the lab."""

import os
import sysconfig
from pathlib import Path

from tests.lab import processes, pythons, software
from tests.lab.podman import Podman
from tests.support.paths import CHECKOUT, COLLECTIONS

USER = "tenant"
UID = 4242
# The checkout may be below a directory that only root can enter, so the user gets these under other names.
VIEWS = {
    Path(sysconfig.get_path("purelib")): Path("/run/tenant/packages"),
    software.STORE: Path("/run/tenant/programs"),
    CHECKOUT: Path("/run/tenant/checkout"),
}


def _visible(path):
    source = next(source for source in VIEWS if path.is_relative_to(source))
    return VIEWS[source] / path.relative_to(source)


class RootlessPodman(Podman):
    """Run modules with `prefix=.prefix, python=.python`. `executable` works only behind that prefix.

    The user cannot enter pytest's tmp_path: keep simulated hosts and state below `home`.
    """

    user = USER
    uid = UID

    def _prepare(self):
        self.home = self.directory
        self.python = str(_visible(pythons.installed("3.13")))
        self._nodes = []
        self._add_user()
        for source, target in VIEWS.items():
            self._sandbox.run("mount", "--mkdir", "--bind", source, target)
        self._sandbox.run("install", "-d", "-o", USER, self._data, self._data / "tmp", self._data / "run")
        for program in ("newuidmap", "newgidmap"):
            source = software.bundle("uidmap") / "usr/bin" / program
            self._sandbox.run("install", "-D", "--mode=4755", source, f"/run/tenant/bin/{program}")
        # conda-forge's runc finds libseccomp by its path in the cache, which the user may be unable to enter.
        runc = _visible(software.bundle("debian-runc") / "usr/sbin/runc")
        self.runtime = processes.write_wrapper(self._helpers / "runc", runc)
        env = {
            "HOME": self.home,
            "USER": USER,
            "LOGNAME": USER,
            "XDG_RUNTIME_DIR": self._data / "run",
            "PYTHONPATH": f"{_visible(COLLECTIONS)}:/run/tenant/packages",
            "PYTHONPYCACHEPREFIX": self._data / "tmp/pycache",
        }
        self.prefix = [
            *self._sandbox.enter,
            *("setpriv", f"--reuid={UID}", f"--regid={UID}", "--clear-groups", "--pdeathsig=KILL"),
            *("env", f"--chdir={self.home}", *processes.assignments(env)),
        ]

    def _add_user(self):
        entries = {
            "passwd": f"{USER}:*:{UID}:{UID}::{self.home}:/bin/sh",
            "group": f"{USER}:*:{UID}:",
            "subuid": f"{USER}:400000:65536",
            "subgid": f"{USER}:400000:65536",
        }
        for name, line in entries.items():
            with self._sandbox.path(f"/etc/{name}").open("a") as file:
                print(line, file=file)

    def _write_configuration(self):
        super()._write_configuration()
        processes.run("chown", "--recursive", f"{UID}:{UID}", self.home)

    def _program(self, name):
        return _visible(super()._program(name))

    def _command(self):
        return [self._program("podman")]

    def _environment(self):
        path = processes.search_path("/run/tenant/bin", self._program("slirp4netns").parent)
        return {**super()._environment(), "PATH": path}

    def _settings(self):
        settings = super()._settings()
        settings["network"]["default_rootless_network_cmd"] = "slirp4netns"
        settings["engine"]["helper_binaries_dir"].append(self._program("rootlessport").parent)
        settings["engine.runtimes"]["runc"] = [self.runtime]
        return settings

    def _storage(self):
        return {"driver": "vfs", "graphroot": self._data / "storage", "runroot": self._data / "run/containers"}

    def cli(self, *arguments, **options):
        return processes.run(*self.prefix, self.executable, *arguments, **options)

    def expose_devices(self, tree):
        """Copy a simulated host's device nodes to the lab's /dev until the next reset.

        Without privileges runc cannot make a node. It binds the one at the container's path, and ignores hostPath.
        """
        for node in Path(tree, "dev").rglob("*"):
            copy = self._sandbox.path(f"/{node.relative_to(tree)}")
            if node.is_char_device() and not copy.exists():
                copy.parent.mkdir(parents=True, exist_ok=True)
                os.mknod(copy, node.stat().st_mode, node.stat().st_rdev)
                copy.chmod(node.stat().st_mode)
                self._nodes.append(copy)

    def reset(self):
        super().reset()
        while self._nodes:
            self._nodes.pop().unlink()
