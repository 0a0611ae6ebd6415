"""How the lab fails."""

import shutil


class LabError(Exception):
    """A part of the lab did not do what it should."""


class LabUnavailable(LabError):
    """This machine lacks something that the lab needs."""


def require(program, purpose):
    """The path of a program that the machine itself must provide."""
    path = shutil.which(program)
    if path is None:
        raise LabUnavailable(f"{program} is not on PATH; the lab needs it to {purpose}")
    return path
