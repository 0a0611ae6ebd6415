"""Running an engine's program: never past its time, and with its output in pieces."""

from __future__ import annotations

import contextlib
import os
import selectors
import signal
import subprocess
import time
from collections.abc import Generator, Mapping, Sequence
from typing import IO

_CHUNK = 64 * 1024
_POLL_SECONDS = 0.5
# Every user may enter it, also after `become`, and none may write there: older conmon drops files where it starts.
_WORKING_DIRECTORY = "/proc"


def output(
    command: Sequence[str],
    seconds: float,
    env: Mapping[str, str] | None = None,
    stdin: IO[bytes] | None = None,
    merged: bool = False,
    directory: str | None = None,
) -> Generator[bytes, None, None]:
    """Yield the standard output. Raises TimeoutExpired, or CalledProcessError with the end of the error stream."""
    end, errors = time.monotonic() + seconds, b""
    process = subprocess.Popen(
        command,
        stdin=stdin or subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT if merged else subprocess.PIPE,
        env={**os.environ, **(env or {})},
        cwd=directory or _WORKING_DIRECTORY,
        start_new_session=True,  # what it starts must survive a kill of the task
    )
    pipes = [pipe for pipe in (process.stdout, process.stderr) if pipe]
    try:
        for pipe, chunk in _chunks(process, pipes, end):
            if pipe is pipes[-1]:
                errors = (errors + chunk)[-_CHUNK:]
            if pipe is pipes[0]:
                yield chunk
        if process.wait(max(end - time.monotonic(), _POLL_SECONDS)):
            raise subprocess.CalledProcessError(process.returncode, command[0], stderr=errors)
    finally:
        if process.poll() is None:
            with contextlib.suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)
        for pipe in pipes:
            pipe.close()


def _chunks(
    process: subprocess.Popen[bytes], pipes: list[IO[bytes]], end: float
) -> Generator[tuple[object, bytes], None, None]:
    with selectors.DefaultSelector() as selector:
        for pipe in pipes:
            selector.register(pipe, selectors.EVENT_READ)
        while selector.get_map():
            if time.monotonic() >= end:
                raise subprocess.TimeoutExpired("", 0)
            ended = process.poll() is not None
            ready = selector.select(0 if ended else _POLL_SECONDS)
            if ended and not ready:
                return  # a helper that it left running holds the pipe open
            for key, _events in ready:
                chunk = os.read(key.fd, _CHUNK)
                if chunk:
                    yield key.fileobj, chunk
                else:
                    selector.unregister(key.fileobj)
