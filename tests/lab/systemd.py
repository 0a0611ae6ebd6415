"""A real systemd manager on one of the lab's SSH hosts.

It is a user manager with /run as its runtime directory, so `systemctl` takes it for the system's. It reads only the
host's /etc/systemd/system, which starts empty: none of the machine's units is ever seen. It needs the real /sys, so the
host cannot have a `mounted` tree.
"""

import os
import shlex
import signal
import uuid

from tests.lab import software
from tests.lab.processes import assignments, wait_for, write_wrapper

UNITS = "/etc/systemd/system"
_TARGETS = {
    "basic": "Wants=paths.target\nAfter=paths.target\nDefaultDependencies=no",
    "paths": "DefaultDependencies=no",
    "sysinit": "DefaultDependencies=no",
    "multi-user": "Requires=basic.target\nAfter=basic.target",
}
_GENERATOR_PATHS = ("SYSTEMD_GENERATOR_PATH", "SYSTEMD_ENVIRONMENT_GENERATOR_PATH")
# A cgroup of its own, since the manager takes charge of all that is in the one where it starts.
_IN_OWN_CGROUP = """
top=/sys/fs/cgroup; [ -d $top/systemd ] && top=$top/systemd
mkdir $top/manager-$$ && echo $$ >$top/manager-$$/cgroup.procs && exec "$@"
"""


class Systemd:
    def __init__(self, sandbox, host):
        """Give the host systemd's programs. The manager runs from `boot()` on."""
        self._sandbox, self._host, self._daemon = sandbox, host, None
        programs = software.bundle("systemd")
        libraries = os.pathsep.join([*map(str, programs.glob("usr/lib/*/systemd")), software.libraries(programs)])
        self._env = {"LD_LIBRARY_PATH": libraries, "SYSTEMD_UNIT_PATH": UNITS}
        self._manager = programs / "lib/systemd/systemd"
        for program in (programs / "bin/systemctl", programs / "usr/bin/systemd-analyze"):
            write_wrapper(host.path(f"/usr/local/bin/{program.name}"), "env", *assignments(self._env), program)
        host.run("mount", "--mkdir", "--types", "tmpfs", "--options", "mode=755", "tmpfs", UNITS)
        for name, settings in _TARGETS.items():
            self.add(f"{name}.target", f"[Unit]\n{settings}\n")

    def add(self, name, text, enabled=False):
        self._host.path(f"{UNITS}/{name}").write_text(text)
        if enabled:
            wants = self._host.path(f"{UNITS}/multi-user.target.wants")
            wants.mkdir(exist_ok=True)
            (wants / name).symlink_to(f"{UNITS}/{name}")

    def add_service(self, name, *command, unit="", service="Type=oneshot"):
        start = shlex.join(map(str, command))
        self.add(name, f"[Unit]\n{unit}\n[Service]\n{service}\nExecStart={start}\n", enabled=True)

    def boot(self):
        """Start the manager, and wait until all that is enabled has started or failed."""
        self._host.path("/run/systemd/system").mkdir(parents=True, exist_ok=True)
        self._daemon = self._sandbox.spawn(
            f"systemd-{self._host.address}",
            *("sh", "-c", _IN_OWN_CGROUP, "sh", "nsenter", "--target", self._host.daemon.proc.name, "--mount", "--uts"),
            *(self._manager, "--user", "--unit=multi-user.target"),
            env={**self._env, **dict.fromkeys(_GENERATOR_PATHS, "/nonexistent"), "XDG_RUNTIME_DIR": "/run"},
        )

        def booted():
            return self._host.run("systemctl", "is-system-running", check=False).stdout in ("running\n", "degraded\n")

        wait_for(booted, "systemd to boot", daemons=[self._daemon])

    def show(self, unit, name):
        return self._host.run("systemctl", "show", "--value", "--property", name, unit).stdout.strip()

    def watch_for_reload(self):
        """Returns a function that says whether the manager has been reloaded since this call."""
        mark = uuid.uuid4().hex
        self.add("multi-user.target", f"[Unit]\n{_TARGETS['multi-user']}\nDescription={mark}\n")
        return lambda: self.show("multi-user.target", "Description") == mark

    def stop(self):
        if self._daemon:
            self._host.run("systemctl", "stop", "*.path", "*.service", check=False)
            self._daemon.stop(signal.SIGKILL)
