"""A Docker daemon in the lab."""

import json
import os
import signal
import socket

from tests.lab import software
from tests.lab.engine import Engine
from tests.lab.processes import search_path, wait_for, write_wrapper


class Docker(Engine):
    engine = "docker"

    def __init__(self, sandbox, name, release, settings=None):
        """`settings` are laid over daemon.json; None removes a key."""
        super().__init__(sandbox, name)
        self._programs = software.bundle(release)
        self.socket = self.directory / "docker.sock"
        self.host = f"unix://{self.socket}"
        self.config_file = self.directory / "daemon.json"
        self.executable = write_wrapper(
            self.directory / "bin/docker",
            *("env", f"DOCKER_HOST={self.host}", f"DOCKER_CONFIG={self.directory}/client"),
            self._programs / "usr/bin/docker",
        )
        self.options = {"engine": "docker", "docker_host": self.host}
        self.env = {"DOCKER_HOST": self.host, "PATH": f"{self.executable.parent}:{os.environ['PATH']}"}
        defaults = self._settings()
        if release == "docker26":
            defaults["features"]["cdi"] = True
        merged = {**defaults, **(settings or {})}
        self.config_file.write_text(json.dumps({key: value for key, value in merged.items() if value is not None}))
        self.daemon = None
        self.start()
        self._load_standard_images()

    def _settings(self):
        return {
            "hosts": [self.host],
            "data-root": str(self._data),
            "exec-root": f"/run/{self.name}",
            "pidfile": f"/run/{self.name}.pid",
            "cdi-spec-dirs": [str(self.spec_dir)],
            "features": {},
            "bridge": self._sandbox.new_bridge()[0],
            "default-address-pools": [{"base": f"{self._sandbox.new_subnet()}.0/24", "size": 28}],
            "iptables": False,
            "ip6tables": False,
            "ip-forward": False,
            "ip-masq": False,
            "userland-proxy-path": str(next(self._programs.glob("usr/**/docker-proxy"))),
            "exec-opts": ["native.cgroupdriver=cgroupfs"],
            "shutdown-timeout": 2,
        }

    def start(self):
        """Start the daemon, which reads `config_file` anew, unless it runs."""
        if self.daemon and self.daemon.alive:
            return
        path = search_path(self._programs / "usr/sbin", self._programs / "usr/bin", software.bundle("runc") / "bin")
        self.daemon = self._sandbox.spawn(self.name, "dockerd", "--config-file", self.config_file, env={"PATH": path})
        wait_for(self._answers, self.name, daemons=[self.daemon])

    def stop(self):
        self.daemon.stop()

    def pause(self):
        """Make the daemon hang: its socket accepts, and nothing answers."""
        self.daemon.send(signal.SIGSTOP)

    def resume(self):
        self.daemon.send(signal.SIGCONT)

    def _answers(self):
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(5)
            connection.connect(str(self.socket))
            connection.sendall(b"GET /_ping HTTP/1.0\r\n\r\n")
            return b" 200 " in connection.recv(1024)

    def _remove_containers(self):
        self.resume()
        self.start()

        def none_left():
            # A container that is already being removed makes `rm` fail.
            names = self.containers()
            return not names or self.cli("rm", "--force", "--volumes", *names, check=False).returncode == 0

        wait_for(none_left, f"the containers of {self.name} to go", timeout=60)
