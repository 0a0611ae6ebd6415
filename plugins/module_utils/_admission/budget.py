"""The bound on one Workload's search. It counts steps, not time, so that a verdict does not depend on the machine."""

from __future__ import annotations

STEP_LIMIT = 100_000


class SearchLimitError(Exception):
    """The search was stopped before it had an answer."""


class Budget:
    def __init__(self, steps: int = STEP_LIMIT) -> None:
        self._left = steps

    def spend(self, steps: int = 1) -> None:
        self._left -= steps
        if self._left < 0:
            raise SearchLimitError
