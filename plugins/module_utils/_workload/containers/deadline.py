"""The one clock that bounds every step of a task."""

from __future__ import annotations

import time

# Enough for a loaded engine to answer the last look that explains a timeout.
_LEAST_CALL_SECONDS = 3


class Deadline:
    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._end: float | None = time.monotonic() + seconds

    @property
    def passed(self) -> bool:
        return self._end is not None and time.monotonic() >= self._end

    def allowance(self) -> float:
        """How long the next step may take."""
        return self.seconds if self._end is None else max(self._end - time.monotonic(), _LEAST_CALL_SECONDS)

    def lift(self, seconds_per_call: float) -> None:
        """From now on the task has no end, but an engine that stalls is still noticed."""
        self._end, self.seconds = None, seconds_per_call

    def extend(self, seconds: float) -> None:
        if self._end is not None:
            self._end += seconds
