import shutil
import subprocess

import pytest

from tests.support.modules import run_ansible
from tests.support.paths import CHECKOUT


@pytest.fixture(scope="package")
def repository(tmp_path_factory):
    """A git repository of the working tree, with the litter that a test run leaves in one."""
    clone = tmp_path_factory.mktemp("repository")
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listing, cwd=CHECKOUT, text=True).split("\0")[:-1]:
        if (CHECKOUT / name).exists():
            (clone / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, clone / name, follow_symlinks=False)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    for command in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "Working tree"]):
        subprocess.run(["git", *command], cwd=clone, check=True)
    for litter in (".venv/bin/python", ".cache/simulator/lib.so", "build/fleet.html", "plugins/__pycache__/a.pyc"):
        (clone / litter).parent.mkdir(parents=True)
        (clone / litter).touch()
    return clone


@pytest.fixture(scope="package")
def tarball(repository, tmp_path_factory):
    directory = tmp_path_factory.mktemp("tarball")
    done = run_ansible("ansible-galaxy", "collection", "build", "--output-path", directory, cwd=repository)
    assert done.returncode == 0, done.stderr
    return next(directory.glob("gpufleet-core-*.tar.gz"))


@pytest.fixture(scope="package")
def install(tmp_path_factory):
    """Installs from a source into a new home. Returns the collection's directory, and the variables of that home."""

    def into_new_home(source):
        home = tmp_path_factory.mktemp("home")
        collections = home / ".ansible" / "collections"
        env = {"HOME": str(home), "ANSIBLE_HOME": str(home / ".ansible"), "ANSIBLE_COLLECTIONS_PATH": str(collections)}
        done = run_ansible("ansible-galaxy", "collection", "install", source, env=env, cwd=home)
        assert done.returncode == 0, done.stderr
        return collections / "ansible_collections" / "gpufleet" / "core", env

    return into_new_home
