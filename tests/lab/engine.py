"""What tests can ask of any of the lab's container engines."""

import json
import shutil

from tests.lab import images, processes


class Engine:
    """Subclasses set `engine`, `executable` (a client that needs no settings), `options` and `env`."""

    def __init__(self, sandbox, name):
        self.name = name
        self.directory = sandbox.subdirectory(name)
        self.spec_dir = sandbox.subdirectory(f"{name}/cdi")
        self._sandbox = sandbox
        self._data = sandbox.data / name

    def __repr__(self):
        return self.name

    def cli(self, *arguments, **options):
        return processes.run(self.executable, *arguments, **options)

    def inspect(self, container):
        return json.loads(self.cli("container", "inspect", container).stdout)[0]

    def containers(self):
        """The names of all containers, running or not."""
        return self.cli("ps", "--all", "--format", "{{.Names}}").stdout.split()

    def load(self, named_images):
        """Add images, by name, as `images.busybox` makes them."""
        self.cli("load", "--input", images.write_archive(self.directory / "images.tar", named_images))

    def reset(self):
        """Remove all containers and specs. Images stay."""
        self._remove_containers()
        # The directory itself stays: an engine may be watching it.
        self.spec_dir.mkdir(exist_ok=True)
        for entry in self.spec_dir.iterdir():
            if entry.is_dir() and not entry.is_symlink():
                shutil.rmtree(entry)
            else:
                entry.unlink()

    def _load_standard_images(self):
        self.load({images.BUSYBOX: images.busybox(), images.GLIBC: images.glibc()})
