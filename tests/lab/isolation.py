"""What the lab's first process mounts, so that nothing a daemon or a module writes reaches the machine."""

import os
import socket
import stat
from pathlib import Path

from tests.lab import cgroups, kernel

HOSTNAME = "lab"
DEVICES = {
    "null": (1, 3),
    "zero": (1, 5),
    "full": (1, 7),
    "random": (1, 8),
    "urandom": (1, 9),
    "kmsg": (1, 11),
    "tty": (5, 0),
    "net/tun": (10, 200),
}
DEVICE_LINKS = {
    "ptmx": "pts/ptmx",
    "fd": "/proc/self/fd",
    "stdin": "fd/0",
    "stdout": "fd/1",
    "stderr": "fd/2",
}
# The kubelet would set these for the whole machine unless it found them so.
KUBELET_SYSCTLS = {"vm/overcommit_memory": "1", "kernel/panic": "10", "kernel/panic_on_oops": "1"}


def isolate(directory, groups):
    kernel.unshare(kernel.NEW_MOUNT | kernel.NEW_NETWORK | kernel.NEW_UTS | kernel.NEW_IPC)
    # Private first, to cut the tie with the machine; then shared, as the engines need.
    kernel.mount("", "/", flags=kernel.RECURSIVE | kernel.PRIVATE)
    kernel.mount("", "/", flags=kernel.RECURSIVE | kernel.SHARED)
    cgroups.make_root(groups)
    for target in ("/run", "/var/log", directory / "data"):
        tmpfs(target)
    for target in ("/etc", "/opt", "/var/lib"):
        overlay(target, directory / "data/overlays")
    private_dev()
    _private_proc()
    Path("/proc/sys/net/ipv4/ip_forward").write_text("1")
    socket.sethostname(HOSTNAME)
    replace("/etc/hosts", f"127.0.0.1 localhost {HOSTNAME}\n")
    replace("/etc/resolv.conf", "nameserver 127.0.0.1\n")
    mark(directory.name)


def mark(lab):
    """Leave the sign by which the lab's `enter` script knows that it is already inside."""
    Path("/run", lab).touch()


def tmpfs(target, mode="755"):
    os.makedirs(target, exist_ok=True)
    kernel.mount("tmpfs", target, "tmpfs", options=f"mode={mode}")


def overlay(target, store):
    """Keep what `target` holds, and send changes to `store`."""
    upper, work = (Path(store, target.lstrip("/"), part) for part in ("upper", "work"))
    upper.mkdir(parents=True)
    work.mkdir()
    kernel.mount("overlay", target, "overlay", options=f"lowerdir={target},upperdir={upper},workdir={work}")


def replace(path, text):
    """Write a file in place of whatever is there, without following a link."""
    Path(path).unlink(missing_ok=True)
    Path(path).write_text(text)


def private_dev():
    tmpfs("/dev")
    tmpfs("/dev/shm", mode="1777")
    os.mkdir("/dev/net")
    os.mkdir("/dev/pts")
    kernel.mount("devpts", "/dev/pts", "devpts", options="newinstance,ptmxmode=666")
    for name, numbers in DEVICES.items():
        os.mknod(f"/dev/{name}", stat.S_IFCHR, os.makedev(*numbers))
        os.chmod(f"/dev/{name}", 0o644 if name == "kmsg" else 0o666)
    for name, target in DEVICE_LINKS.items():
        os.symlink(target, f"/dev/{name}")


def _private_proc():
    kernel.mount("proc", "/proc", "proc")
    # A user namespace may mount proc only where some proc is mounted with nothing over it.
    os.mkdir("/run/proc")
    kernel.mount("proc", "/run/proc", "proc")
    kernel.mount("", "/run/proc", flags=kernel.PRIVATE)
    kernel.mount("/proc/sys", "/proc/sys", flags=kernel.BIND)
    kernel.mount("", "/proc/sys", flags=kernel.BIND | kernel.REMOUNT | kernel.READ_ONLY)
    kernel.mount("/run/proc/sys/net", "/proc/sys/net", flags=kernel.BIND)
    for name, value in KUBELET_SYSCTLS.items():
        stand_in = Path("/run/sysctl", name)
        stand_in.parent.mkdir(parents=True, exist_ok=True)
        stand_in.write_text(value)
        kernel.mount(stand_in, f"/proc/sys/{name}", flags=kernel.BIND)
