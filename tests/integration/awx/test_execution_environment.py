"""The steps of an image build that need no base image."""

import shutil
import subprocess
import sys

from tests.support.paths import BIN, CHECKOUT


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_build_context_installs_the_collection_and_finds_its_packages(tmp_path):
    shutil.copytree(CHECKOUT / "awx", tmp_path / "awx")
    run(BIN / "ansible-galaxy", "collection", "build", "--output-path", tmp_path, cwd=CHECKOUT)

    run(BIN / "ansible-builder", "create", "-f", "awx/execution-environment.yml", "-c", "build/ee", cwd=tmp_path)

    build, installed = tmp_path / "build/ee/_build", tmp_path / "collections"
    assert "introspect.py introspect" in next(build.parent.glob("*erfile")).read_text()
    install = ("collection", "install", "--offline", "--force", "-r", "requirements.yml", "-p", installed)
    run(BIN / "ansible-galaxy", *install, cwd=build)
    lists = ("--write-pip", "pip.out", "--write-bindep", "bindep.out")
    run(sys.executable, "scripts/introspect.py", "introspect", installed, *lists, cwd=build)
    assert all(name in (build / "pip.out").read_text() for name in ("docker>=", "kubernetes>=", "nvidia-ml-py>="))
    assert "openssh-clients" in (build / "bindep.out").read_text()
