"""The oldest and the newest Ansible that the collection supports, each in an environment of its own."""

from pathlib import Path
from typing import NamedTuple

from tests.lab import pythons
from tests.support.environments import environment
from tests.support.paths import CHECKOUT


class Release(NamedTuple):
    bin: Path  # of the controller
    python: Path  # of the target: it has the collection's requirements, and can import that release's module_utils


def _requirements():
    lines = (CHECKOUT / "requirements.txt").read_text().splitlines()
    return [requirement for line in lines if (requirement := line.partition("#")[0].strip())]


def oldest():
    """ansible-core 2.16, with a Python 3.9 target."""
    controller = environment("ansible-2.16", "ansible-core==2.16.*", *_requirements())
    target = environment("target-3.9", *_requirements(), python=pythons.installed("3.9"))
    # That release cannot be installed on 3.9, though its module_utils run there.
    link = target.parent / "lib" / "python3.9" / "site-packages" / "ansible"
    if not link.is_symlink():
        link.symlink_to(next(controller.parent.glob("lib/*/site-packages/ansible")))
    return Release(controller, target / "python")


def newest():
    controller = environment("ansible-newest", "ansible-core", *_requirements(), python=pythons.installed("3.13"))
    return Release(controller, controller / "python")


RELEASES = {"oldest": oldest, "newest": newest}
