"""What one process costs. A child's peak memory starts at its parent's, so a small process starts it and reports."""

import sys
from typing import NamedTuple

_WRAPPER = """
import os, subprocess, sys, time
started = time.perf_counter()
_pid, status, usage = os.wait4(subprocess.Popen(sys.argv[2:]).pid, 0)
with open(sys.argv[1], "w") as report:
    print(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6, file=report)
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mb: float


def measuring(report):
    """The prefix that makes a command leave its usage in the file `report`."""
    return [sys.executable, "-Sc", _WRAPPER, str(report)]


def read_usage(report):
    return Usage(*map(float, report.read_text().split()))
