"""One row of the benchmark's table."""

from __future__ import annotations

from typing import NamedTuple

HEADER = "| Case | ms | Against | ms | Ratio | Target | Peak MB |\n|---|--:|---|--:|--:|--:|--:|"


class Comparison(NamedTuple):
    case: str
    seconds: float
    against: str
    base_seconds: float
    limit: float | None
    peak_mb: float | None = None

    def __str__(self):
        ratio = self.seconds / self.base_seconds
        target = "" if self.limit is None else f"{self.limit:.3g}" + (", missed" if ratio > self.limit else "")
        peak = "" if self.peak_mb is None else f"{self.peak_mb:.0f}"
        times = f"{1000 * self.seconds:.0f} | {self.against} | {1000 * self.base_seconds:.0f}"
        return f"| {self.case} | {times} | {ratio:.2f} | {target} | {peak} |"
