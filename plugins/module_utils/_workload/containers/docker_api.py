"""Calls to Docker's API through the `docker` package's session, each within the deadline.

The package's own methods wait without limit for pulls and logs, and its pull hides errors, so they are not used.
"""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Generator, Iterator
from typing import Any

from ansible.module_utils.basic import missing_required_lib

from ..._errors import OptionError
from .engine import Engine, EngineDown, EngineError, EngineUnusable

_CHUNK = 64 * 1024


class DockerApi:
    def __init__(self, engine: Engine) -> None:
        try:
            import docker
        except ImportError as error:
            raise EngineUnusable(missing_required_lib("docker>=7.1.0", reason="to use Docker")) from error
        self._engine = engine
        try:
            settings = docker.utils.kwargs_from_env(environment={**os.environ, "DOCKER_HOST": engine.location})
            # With a version given it sends nothing yet. Ours goes into each path.
            self.session = docker.APIClient(**settings, version=docker.constants.DEFAULT_DOCKER_API_VERSION)
        except docker.errors.DockerException as error:
            raise OptionError("docker_host", f"{error}. Write unix:///PATH or tcp://HOST:PORT.") from error
        if engine.is_local:
            self.session.trust_env = False  # the search for proxies is half the cost of a call
        self._prefix = ""
        self.version = self.json("give its version", "GET", "/version")
        self._prefix = f"/v{self.version['ApiVersion']}"

    def json(self, action: str, method: str, path: str, **options: Any) -> Any:
        with self._answer(action, method, path, options) as response:
            return response.json() if response.content else None

    def stream(self, action: str, method: str, path: str, **options: Any) -> Generator[bytes, None, None]:
        seconds = self._engine.deadline.allowance()
        end = time.monotonic() + seconds
        with self._answer(action, method, path, options) as response:
            for chunk in response.iter_content(_CHUNK):
                yield chunk
                left = end - time.monotonic()
                if left <= 0:
                    raise self._engine.stalled(action, seconds)
                # A socket's timeout counts for each read, so it must shrink with the time that is left.
                socket = getattr(response.raw.connection, "sock", None)
                if hasattr(socket, "settimeout"):
                    socket.settimeout(left)  # type: ignore[union-attr]

    @contextlib.contextmanager
    def _answer(self, action: str, method: str, path: str, options: dict[str, Any]) -> Iterator[Any]:
        engine, began = self._engine, time.monotonic()
        seconds = engine.deadline.allowance()
        url = f"{self.session.base_url}{self._prefix}{path}"
        try:
            with self.session.request(method, url, timeout=seconds, stream=True, **options) as response:
                if response.status_code >= 400:
                    raise EngineError(engine.title, action, _words(response), response.status_code)
                yield response
        except (OSError, ValueError) as error:  # all that requests raises is one of these
            if time.monotonic() - began >= seconds:
                raise engine.stalled(action, seconds) from error
            raise self._unreachable(action, error) from error

    def _unreachable(self, action: str, error: BaseException) -> Exception:
        cause = error
        while cause.__context__:
            cause = cause.__context__
        where = f"Docker at {self._engine.location}"
        if isinstance(cause, PermissionError):
            return EngineUnusable(f"This user may not use {where}. Set become, or join the socket's group.")
        return EngineDown(
            f"{where} gave no answer when asked to {action} ({cause}). Check that it runs, and try again."
        )


def _words(response: Any) -> str:
    try:
        return str(response.json()["message"]).strip()
    except (ValueError, KeyError, TypeError):
        return f"HTTP {response.status_code} {response.text[:500].strip()}"


def lines_of(chunks: Iterator[bytes]) -> Iterator[bytes]:
    rest = b""
    for chunk in chunks:
        *lines, rest = (rest + chunk).split(b"\n")
        yield from filter(bytes.strip, lines)
    if rest.strip():
        yield rest


def unframe(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """A log's bytes. Each frame has a header of eight bytes, the last four of which are its length."""
    buffer, missing = b"", 0
    for chunk in chunks:
        buffer, position, pieces = buffer + chunk, 0, []
        while len(buffer) - position >= (1 if missing else 8):
            if missing:
                pieces.append(buffer[position : position + missing])
                position, missing = position + len(pieces[-1]), missing - len(pieces[-1])
            else:
                position, missing = position + 8, int.from_bytes(buffer[position + 4 : position + 8], "big")
        buffer = buffer[position:]
        yield b"".join(pieces)
