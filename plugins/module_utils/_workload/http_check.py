"""Whether a page answers, for `ready.http` on every engine."""

from __future__ import annotations

import contextlib
from urllib.parse import urlsplit


def http_failure(url: str, seconds: float) -> str | None:
    """No proxy is used and no redirect followed: the question is about this server."""
    import http.client

    try:
        parts = urlsplit(url)
        opener = http.client.HTTPSConnection if parts.scheme == "https" else http.client.HTTPConnection
        with contextlib.closing(opener(str(parts.hostname), parts.port, timeout=seconds)) as connection:
            connection.request("GET", (parts.path or "/") + (f"?{parts.query}" if parts.query else ""))
            status = connection.getresponse().status
    except (OSError, ValueError, http.client.HTTPException) as error:
        return f"{url} gives no answer ({error})"
    return None if 200 <= status < 400 else f"{url} answers with status {status}"
