"""Writing a file so that a reader, or the next run after a crash, finds the old content or the new, whole."""

from __future__ import annotations

import contextlib
import os
import tempfile

from ._errors import GpufleetError

TEMPORARY_SUFFIX = ".tmp"


def write_atomically(path: str, content: bytes, mode: int = 0o644) -> None:
    # Staged beside the target: Docker's watch misses a rename from another directory.
    # The suffix keeps engines from loading the half-written file as a spec.
    directory, name = os.path.split(path)
    try:
        descriptor, staged = tempfile.mkstemp(prefix=f".{name}.", suffix=TEMPORARY_SUFFIX, dir=directory)
        try:
            with open(descriptor, "wb") as file:
                file.write(content)
                file.flush()
                os.fchmod(descriptor, mode)
                os.fsync(descriptor)
            os.replace(staged, path)
        finally:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(staged)
    except OSError as error:
        raise GpufleetError(f"Cannot write {path}: {error.strerror}. What was there is unchanged.") from error
