"""Run commands, start daemons, and wait for them."""

import contextlib
import os
import shlex
import signal
import subprocess
import time
from pathlib import Path

from tests.lab.errors import LabError

SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"


def run(*command, check=True, env=None, input=None, timeout=300):
    """Run a command to its end. `env` adds to this process's environment."""
    done = subprocess.run(
        [str(word) for word in command],
        input=input or "",
        capture_output=True,
        text=True,
        errors="replace",
        env={**os.environ, **(env or {})},
        timeout=timeout,
        check=False,
    )
    if check and done.returncode != 0:
        raise LabError(f"{shlex.join(done.args)} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done


def search_path(*directories):
    return os.pathsep.join([*map(str, directories), SYSTEM_PATH])


def assignments(env):
    return [f"{name}={value}" for name, value in env.items()]


def write_wrapper(path, *command):
    """Write a script that runs `command` with the script's own arguments after it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
    path.chmod(0o755)
    return path


def wait_for(condition, what, timeout=180, daemons=()):
    """Return the first true value of `condition()`. An OSError is "not yet"; the end of one of `daemons` is fatal."""
    deadline = time.monotonic() + timeout
    pause, last_error = 0.03, ""
    while True:
        try:
            if value := condition():
                return value
        except OSError as error:
            last_error = f" (last: {error})"
        ended = [daemon for daemon in daemons if not daemon.alive]
        if ended or time.monotonic() > deadline:
            cause = f"{ended[0].name} ended" if ended else f"{timeout} s passed"
            logs = "".join(f"\n--- {daemon.name}\n{daemon.log_tail()}" for daemon in ended or daemons)
            raise LabError(f"{cause} while waiting for {what}{last_error}{logs}")
        time.sleep(pause)
        pause = min(pause * 1.3, 0.4)


class Daemon:
    """A process in the lab. It is no child of ours, so that it can be paused, and it ends with the lab."""

    def __init__(self, sandbox, name, command, env=None):
        self.name = name
        self.log = sandbox.directory / "logs" / f"{name}.log"
        env = {"PATH": SYSTEM_PATH, "HOME": sandbox.data, "TMPDIR": sandbox.data, **(env or {})}
        detach = ["setsid", "--fork", "sh", "-c", 'cd /; echo $$; exec "$@" </dev/null >>"$0" 2>&1', self.log]
        pid = sandbox.run(*detach, "env", "-i", *assignments(env), *command).stdout.strip()
        self.proc = sandbox.path(f"/proc/{pid}")

    @property
    def alive(self):
        return os.path.exists(self.proc)

    def log_tail(self):
        return Path(self.log).read_text(errors="replace")[-4000:]

    def send(self, number):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            process = os.open(self.proc, os.O_RDONLY)
            try:
                signal.pidfd_send_signal(process, number)
            finally:
                os.close(process)

    def stop(self, number=signal.SIGTERM):
        self.send(number)
        self.send(signal.SIGCONT)
        wait_for(lambda: not self.alive, f"{self.name} to end")
