"""Interpreters with only the standard library, for the oldest target and the newest controller."""

from tests.lab import software
from tests.lab.processes import run


def installed(version):
    """Python as conda-forge ships it, with pip and setuptools. It runs from any path."""
    return software.bundle(f"python{version}") / "bin" / f"python{version}"


def python(version):
    """The path of a bare Python "3.9" or "3.13", downloaded if need be. Needs neither root nor a running lab."""
    base = installed(version)
    bare = software.cached(f"bare{version}", str(base), lambda target: run(base, "-m", "venv", "--without-pip", target))
    return bare / "bin" / f"python{version}"
