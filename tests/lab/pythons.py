"""Interpreters with only the standard library, for the oldest target and the newest controller."""

from tests.lab import software


def python(version):
    """The path of Python "3.9" or "3.13", downloaded if need be. Needs neither root nor a running lab."""
    return software.bundle(f"python{version}") / "bin" / f"python{version}"
