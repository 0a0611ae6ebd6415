"""Real engines in private namespaces. Each part starts when it is first asked for."""

import contextlib
import itertools

from tests.lab.api_server import ApiServer
from tests.lab.cluster import Cluster
from tests.lab.docker import Docker
from tests.lab.errors import LabError, LabUnavailable
from tests.lab.podman import Podman, Podman4
from tests.lab.registry import Registry
from tests.lab.rootless import RootlessPodman
from tests.lab.sandbox import Sandbox
from tests.lab.ssh import Fleet

__all__ = ["Lab", "LabError", "LabUnavailable"]

ENGINES = {
    "docker": lambda lab: Docker(lab, "docker", release="docker"),
    "docker26": lambda lab: Docker(lab, "docker26", release="docker26"),
    "podman": lambda lab: Podman(lab, "podman"),
    "podman4": lambda lab: Podman4(lab, "podman4"),
    "rootless_podman": lambda lab: RootlessPodman(lab, "rootless_podman"),
}


class Lab(Sandbox):
    """Use as `with Lab() as lab:`. Everything in it ends with the block, or with this process."""

    def __init__(self):
        self._parts = {}
        self._numbers = itertools.count(1)

    def _once(self, name, start):
        if name not in self._parts:
            try:
                self._parts[name] = start(self)
            except LabError as error:
                self._parts[name] = error
        if isinstance(self._parts[name], LabError):
            raise self._parts[name]
        return self._parts[name]

    def engine(self, name):
        return self._once(name, ENGINES[name])

    def registry(self):
        return self._once("registry", Registry)

    def api_server(self):
        return self._once("api_server", ApiServer)

    def cluster(self):
        return self._once("cluster", Cluster)

    @contextlib.contextmanager
    def extra_docker(self, settings=None, release="docker"):
        """One more daemon, with `settings` laid over its daemon.json."""
        docker = Docker(self, f"{release}-{next(self._numbers)}", release, settings)
        try:
            yield docker
        finally:
            docker.stop()

    @contextlib.contextmanager
    def fleet(self):
        """An empty set of SSH hosts, which end with the block."""
        fleet = Fleet(self, f"fleet-{next(self._numbers)}")
        try:
            yield fleet
        finally:
            fleet.stop()
