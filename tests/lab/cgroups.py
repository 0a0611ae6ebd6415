"""The lab's own cgroups, below which every daemon and container stays."""

import contextlib
import os
import time
from pathlib import Path

from tests.lab import kernel

ROOT = Path("/sys/fs/cgroup")


def is_v2():
    return (ROOT / "cgroup.controllers").exists()


def _memberships():
    """This process's cgroup, by the controllers of each hierarchy. Version 2 has the empty name."""
    rows = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())
    return {controllers: path.lstrip("/") for _, controllers, path in rows}


def _v1_mount_point(controllers):
    return ROOT / controllers.removeprefix("name=")


def plan(name):
    """Where a lab of this name has its cgroups: one directory for each hierarchy."""
    if is_v2():
        # A cgroup that holds processes cannot hand controllers down, so go up to one that does.
        own = ROOT / _memberships()[""]
        above = [group for group in (own, *own.parents) if group.is_relative_to(ROOT)]
        delegating = (group for group in above if "memory" in (group / "cgroup.subtree_control").read_text().split())
        return [next(delegating, own) / name]
    groups = []
    for controllers, path in _memberships().items():
        top = _v1_mount_point(controllers)
        if controllers and top.is_dir():
            # In a container the mount's top may already be this process's cgroup.
            groups.append((top / path if (top / path).is_dir() else top) / name)
    return groups


def create(groups):
    for group in groups:
        group.mkdir()
        if not is_v2() and (group / "cpuset.cpus").exists():
            for setting in ("cpuset.cpus", "cpuset.mems"):
                (group / setting).write_text((group.parent / setting).read_text())


def member_files(groups):
    """The files to which a single-threaded process writes 0 to join the running lab."""
    return [group / ("daemons/cgroup.procs" if is_v2() else "tasks") for group in groups]


def make_root(groups):
    """Move this process into the groups, and mount them as the whole of /sys/fs/cgroup."""
    v2 = is_v2()
    hierarchies = [name for name in _memberships() if name and _v1_mount_point(name).is_dir()]
    for group in groups:
        (group / ("cgroup.procs" if v2 else "tasks")).write_text("0")
    kernel.unshare(kernel.NEW_CGROUP)
    kernel.mount("tmpfs", ROOT, "tmpfs", options="mode=755")
    if v2:
        _mount_v2()
    else:
        for controllers in hierarchies:
            _mount_v1(controllers)


def _mount_v1(controllers):
    target = _v1_mount_point(controllers)
    target.mkdir()
    kernel.mount("cgroup", target, "cgroup", options=controllers)
    if "," in controllers:
        for controller in controllers.split(","):
            (ROOT / controller).symlink_to(target.name)


def _mount_v2():
    kernel.mount("cgroup2", ROOT, "cgroup2")
    (ROOT / "daemons").mkdir()
    (ROOT / "daemons/cgroup.procs").write_text("0")
    for controller in (ROOT / "cgroup.controllers").read_text().split():
        (ROOT / "cgroup.subtree_control").write_text(f"+{controller}")


def thaw(groups):
    """On version 1 a paused container does not die until it is thawed."""
    for group in groups:
        if (group / "freezer.state").exists():
            for directory, _, _ in os.walk(group):
                with contextlib.suppress(OSError):
                    Path(directory, "freezer.state").write_text("THAWED")


def remove(groups, patience=30):
    """Remove the groups and all below them. Processes that were killed may take a moment to leave."""
    deadline = time.monotonic() + patience
    while remaining := [group for group in groups if group.exists()]:
        if time.monotonic() > deadline:
            raise TimeoutError(f"cgroups are still in use: {', '.join(map(str, remaining))}")
        thaw(remaining)
        for group in remaining:
            for directory, _, _ in os.walk(group, topdown=False):
                with contextlib.suppress(OSError):
                    os.rmdir(directory)
        time.sleep(0.02)
