"""What can go wrong between us and an API server."""

from __future__ import annotations

from .._errors import GpufleetError


class KubeError(GpufleetError):
    """A call that failed. `status` is the HTTP status, or None where no answer came."""

    def __init__(self, message: str, status: int | None = None, reason: str = "") -> None:
        super().__init__(message)
        self.status = status
        self.reason = reason  # the server's own word, such as AlreadyExists or Conflict
