"""Whether a running container is ready: its port accepts, its page answers, its log has the line."""

from __future__ import annotations

import contextlib
import socket
import zlib
from urllib.parse import urlsplit

from ..._errors import OptionError
from .. import logs
from ..http_check import http_failure
from ..outcome import timestamp
from ..request import Ready
from .container import Container
from .session import Session

_PROBE_SECONDS = 5
_HANG_UP_SECONDS = 0.25
_EVERY_ADDRESS = ("", "0.0.0.0", "::")


def unready(session: Session, container: Container, ready: Ready) -> str | None:
    """What is still missing; None once it is ready."""
    seconds = min(_PROBE_SECONDS, session.deadline.allowance())
    if ready.log and not _has_logged(session, container, ready.log):
        return f"its log has no {ready.log!r}"
    url = ready.http
    if ready.port:
        host, port = _address(container, ready.port)
        if url and url.startswith("/"):
            url = f"http://{f'[{host}]' if ':' in host else host}:{port}{url}"
        elif refusal := _refusal(host, port, seconds):
            return f"port {ready.port} does not accept connections ({refusal})"
    return http_failure(url, seconds) if url else None


def _has_logged(session: Session, container: Container, text: str) -> bool:
    """In this run. A sighting is noted, since a log that rotates loses its first lines."""
    mark = zlib.crc32(text.encode(errors="replace"))
    if session.notes.read(container.details).get("logged") == mark:
        return True
    since = timestamp(container.details["State"].get("StartedAt"))
    with contextlib.closing(container.engine.log(container.id, None, since)) as chunks:
        found = logs.contains(chunks, text)
    if found and not session.notes.read(container.details).get("stopped"):
        session.notes.write(container.details, logged=mark)
    return found


def _address(container: Container, port: int) -> tuple[str, int]:
    engine = container.engine
    engine_host = "127.0.0.1" if engine.is_local else urlsplit(engine.location).hostname or "127.0.0.1"
    published = [each for each in container.ports if each.protocol == "tcp"]
    for each in [each for each in published if each.container == port] or [e for e in published if e.host == port]:
        return engine_host if each.address in _EVERY_ADDRESS else each.address, each.host or port
    if container.recorded.get("network") == "host":
        return engine_host, port
    settings = container.details.get("NetworkSettings") or {}
    for network in (settings, *(settings.get("Networks") or {}).values()):
        if network.get("IPAddress") and engine.is_local:
            return network["IPAddress"], port
    raise OptionError("ready.port", f"port {port} of the container cannot be reached from here. Publish it in ports.")


def _refusal(host: str, port: int, seconds: float) -> str | None:
    try:
        with socket.create_connection((host, port), seconds) as connection:
            # An engine's proxy accepts at once, and then hangs up if nothing listens behind it.
            connection.settimeout(_HANG_UP_SECONDS)
            with contextlib.suppress(socket.timeout):
                return None if connection.recv(1) else "the connection was closed"
    except OSError as error:
        return str(error)
    return None
