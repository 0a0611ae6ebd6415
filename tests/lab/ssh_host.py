"""Turn this process, inside the lab, into a host of its own, and then into that host's sshd."""

import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

from tests.lab import isolation, kernel

PROC_ENTRIES = ("driver", "devices", "modules")


def _add_accounts(home):
    accounts = Path("/etc/passwd").read_text().splitlines()
    others = [line for line in accounts if line.partition(":")[0] not in ("root", "sshd")]
    ours = [f"root:*:0:0::{home}:/bin/sh", "sshd:*:4241:65534::/run/sshd:/bin/false"]
    isolation.replace("/etc/passwd", "\n".join([*ours, *others, ""]))
    os.mkdir(home, 0o700)
    os.mkdir("/run/sshd", 0o755)


def _mount_tree(tree):
    """Show a simulated host at /. Its sys and proc stay live; the rest is copied."""
    kernel.mount(tree / "sys", "/sys", flags=kernel.BIND)
    for entry in PROC_ENTRIES:
        if (tree / "proc" / entry).exists() and Path("/proc", entry).exists():
            kernel.mount(tree / "proc" / entry, f"/proc/{entry}", flags=kernel.BIND)
    for source, target in (("dev", "/dev"), ("etc", "/etc"), ("opt", "/opt"), ("usr", "/usr"), ("lib", "/usr/lib")):
        if (tree / source).is_dir() and not (tree / source).is_symlink():
            subprocess.run(["cp", "--archive", "--remove-destination", f"{tree / source}/.", target], check=True)


def become(name, lab, store, tree, links):
    kernel.unshare(kernel.NEW_MOUNT | kernel.NEW_UTS)
    kernel.mount("", "/", flags=kernel.RECURSIVE | kernel.PRIVATE)
    socket.sethostname(name)
    isolation.tmpfs("/run")
    isolation.mark(lab)
    for target in ("/etc", "/opt", "/usr", "/var/lib"):
        isolation.overlay(target, store)
    isolation.private_dev()
    isolation.replace("/etc/hosts", f"127.0.0.1 localhost {name}\n")
    _add_accounts(f"{store}/root")  # a path that the lab's engines see too
    if tree:
        _mount_tree(Path(tree))
    for path, target in links.items():
        shutil.rmtree(path, ignore_errors=True)
        Path(path).unlink(missing_ok=True)
        os.symlink(target, path)


if __name__ == "__main__":
    become(**json.loads(sys.argv[1]))
    os.execvp(sys.argv[2], sys.argv[2:])
