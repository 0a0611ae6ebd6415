"""The process that makes a lab's namespaces, outlives their owner, and removes what is left.

Its child is the first process of the PID namespace: when that ends, the kernel ends all the others,
and the mounts and the network go with them.
"""

import fcntl
import os
import select
import shutil
import signal
import sys
import traceback
import warnings
from pathlib import Path

from tests.lab import cgroups, isolation, kernel

# Not TMPDIR: the path of a Unix socket must be short.
PARENT = Path("/tmp")
PREFIX = "gpufleet-lab-"
RECORD = "cgroups"


def recorded_cgroups(directory):
    return [Path(line) for line in (directory / RECORD).read_text().splitlines()]


def clean(directory):
    cgroups.remove(recorded_cgroups(directory))
    shutil.rmtree(directory)


def sweep():
    """Remove labs whose keeper was killed. A living keeper holds a lock on the record, from before it has that name."""
    for record in PARENT.glob(f"{PREFIX}*/{RECORD}"):
        try:
            if record.parent.lstat().st_uid == os.geteuid():
                with record.open() as lock:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    clean(record.parent)
        except (BlockingIOError, FileNotFoundError):
            continue
        except TimeoutError as error:
            warnings.warn(f"An earlier lab cannot be removed yet: {error}", stacklevel=2)


def _record(directory, groups):
    draft = directory / f"{RECORD}.new"
    draft.write_text("".join(f"{group}\n" for group in groups))
    lock = os.open(draft, os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_EX)
    draft.rename(directory / RECORD)
    return lock


def _be_first_process(directory, groups):
    kernel.die_with_parent()
    outer_pid = os.readlink("/proc/self")
    isolation.isolate(directory, groups)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # the kernel then reaps orphans
    print(outer_pid, flush=True)
    while True:
        signal.pause()


def _fork_first_process(directory, groups, lock):
    kernel.unshare(kernel.NEW_PID)
    pid = os.fork()
    if pid == 0:
        try:
            os.close(lock)
            _be_first_process(directory, groups)
        except OSError:
            traceback.print_exc()
        finally:
            os._exit(1)
    return pid


def keep(directory, owner):
    """Run a lab until `owner` (a pidfd) ends, or writes to or closes our standard input."""
    os.umask(0o022)
    groups = cgroups.plan(directory.name)
    lock = _record(directory, groups)
    try:
        cgroups.create(groups)
        first = _fork_first_process(directory, groups, lock)
        try:
            select.select([sys.stdin, owner, os.pidfd_open(first)], [], [])
        finally:
            os.kill(first, signal.SIGKILL)
            cgroups.thaw(groups)
            os.waitpid(first, 0)
    finally:
        clean(directory)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    keep(Path(sys.argv[1]), int(sys.argv[2]))
