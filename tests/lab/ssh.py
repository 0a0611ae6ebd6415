"""Hosts that Ansible reaches over real SSH, each with its own loopback address and its own view of the files."""

import itertools
import json
import shlex
import sys
from pathlib import Path

from tests.lab import processes, software, ssh_host
from tests.lab.errors import require
from tests.support.paths import CHECKOUT

PORT = 22
_addresses = (f"127.1.{number // 250}.{number % 250 + 1}" for number in itertools.count())


class SshHost:
    def __init__(self, fleet, name, variables):
        self.name = name
        self.address = next(_addresses)
        self.variables = {"ansible_host": self.address, **variables}
        self.daemon = None
        self._fleet = fleet

    def run(self, *command, **options):
        """Run a command on the host, over SSH."""
        line = shlex.join(map(str, command))
        return processes.run("ssh", "-F", self._fleet.ssh_config, self.address, line, **options)

    def path(self, inside):
        """The path by which this process reaches one of the host's files."""
        return self.daemon.proc / "root" / str(inside).lstrip("/")

    def stop(self):
        """End sshd and its open connections: the host is now unreachable."""
        if self.daemon:
            processes.run("ssh", "-F", self._fleet.ssh_config, "-O", "exit", self.address, check=False)
            self.daemon.stop()


class Fleet:
    """A set of hosts and their inventory, which works from inside the lab and from outside."""

    def __init__(self, sandbox, name):
        self._sandbox = sandbox
        self._programs = software.bundle("sshd")
        self.directory = sandbox.subdirectory(name)
        self.hosts = {}
        self.ssh_config = self.directory / "ssh_config"
        self._key = self.directory / "key"
        require("ssh", "reach its hosts")
        processes.run(require("ssh-keygen", "make keys"), "-q", "-t", "ed25519", "-N", "", "-f", self._key)
        (self.directory / "known_hosts").write_text(f"127.1.* {self._key.with_suffix('.pub').read_text()}")
        client = {
            "User": "root",
            "IdentityFile": self._key,
            "IdentitiesOnly": "yes",
            "UserKnownHostsFile": self.directory / "known_hosts",
            "BatchMode": "yes",
            "KexAlgorithms": "curve25519-sha256",  # the default costs a tenth of a second more
            "ProxyCommand": shlex.join([*sandbox.enter, str(sandbox.busybox), "nc", "%h", "%p"]),
            "ControlMaster": "auto",
            "ControlPersist": "120s",
            "ControlPath": self.directory / "%h",
        }
        self.ssh_config.write_text("".join(f"{option} {value}\n" for option, value in client.items()))

    def add(self, name, tree=None, *, mounted=False, engine=None, python=sys.executable, **variables):
        """Start a host. It has the simulated `tree` at / if `mounted`, and otherwise as `gpufleet_root`.

        With an `engine`, that engine's socket, client and spec directory are in their usual places.
        """
        defaults = {"ansible_python_interpreter": python}
        if tree and not mounted:
            defaults["gpufleet_root"] = tree
        if engine:
            defaults["gpufleet_spec_dir"] = engine.spec_dir
        host = self.hosts[name] = SshHost(self, name, {**defaults, **variables})
        view = {
            "name": name,
            "lab": self._sandbox.directory.name,
            "store": self._sandbox.data / host.address,
            "tree": Path(tree).resolve() if mounted else None,
            "links": _engine_links(engine) if engine else {},
        }
        host.daemon = self._sandbox.spawn(
            f"{self.directory.name}-{name}",
            *(sys.executable, "-m", ssh_host.__name__, json.dumps(view, default=str), *self._sshd(host.address)),
            env={"PYTHONPATH": CHECKOUT},
        )
        processes.wait_for(lambda: self._sandbox.listens(PORT, host.address), name, daemons=[host.daemon])
        return host

    def add_unreachable(self, name, **variables):
        self.hosts[name] = SshHost(self, name, variables)
        return self.hosts[name]

    def _sshd(self, address):
        programs = self._programs
        settings = {
            "ListenAddress": f"{address}:{PORT}",
            "HostKey": self._key,
            "AuthorizedKeysFile": self._key.with_suffix(".pub"),
            "StrictModes": "no",
            "PasswordAuthentication": "no",
            "PidFile": "none",
            "Subsystem": f"sftp {programs}/usr/lib/openssh/sftp-server",
        }
        sshd = [programs / "usr/sbin/sshd", "-D", "-e", "-f", "/dev/null"]
        options = [f"-o{name}={value}" for name, value in settings.items()]
        return ["env", f"LD_LIBRARY_PATH={software.libraries(programs)}", *sshd, *options]

    def inventory(self, path=None, **variables):
        """Write an inventory of the hosts so far, with `variables` for all of them, and return its path."""
        connection = {
            # Ansible adds a ControlPath of its own, under HOME, only where it sees ControlPersist in these arguments.
            "ansible_ssh_args": f"-F {self.ssh_config}",
            "ansible_pipelining": True,
        }
        hosts = {name: host.variables for name, host in self.hosts.items()}
        path = Path(path or self.directory / "inventory.yml")
        path.write_text(json.dumps({"all": {"hosts": hosts, "vars": {**connection, **variables}}}, default=str))
        return path

    def stop(self):
        for host in self.hosts.values():
            host.stop()


def _engine_links(engine):
    links = {f"/usr/local/bin/{engine.engine}": engine.executable, "/etc/cdi": engine.spec_dir}
    if engine.engine == "docker":
        links["/run/docker.sock"] = engine.socket
    return links
