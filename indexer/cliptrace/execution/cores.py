"""Counts the cores that this process can use, under its CPU affinity and its cgroup's quota."""

import math
import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

PROC_SELF = Path("/proc/self")


def count_available_cores() -> int:
    """Return the number of usable CPU cores, limited by CPU affinity and cgroup quota.

    A fractional quota is rounded up, so that the entire quota can be used.
    """
    has_affinity = hasattr(os, "sched_getaffinity")
    core_count = len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1
    return math.ceil(min(core_count, read_cpu_quota()))


def read_cpu_quota() -> float:
    """Return the lowest quota, in cores, of this cgroup and its visible ancestors, or infinity."""
    try:
        memberships = os.fsdecode((PROC_SELF / "cgroup").read_bytes())
        mounts = os.fsdecode((PROC_SELF / "mountinfo").read_bytes())
    except OSError:
        return math.inf
    directories = _iterate_cgroup_directories(memberships, mounts)
    return min((_read_directory_quota(*entry) for entry in directories), default=math.inf)


def _iterate_cgroup_directories(memberships: str, mounts: str) -> Iterator[tuple[Path, bool]]:
    """Yield each directory whose quota applies to this process, and whether it is cgroup v2.

    cgroups(7) and proc_pid_mountinfo(5) give the formats of the two arguments.
    """
    cgroup_by_controller: dict[str, PurePosixPath] = {}
    for line in filter(None, memberships.split("\n")):
        _, controllers, path = line.split(":", 2)
        # The v2 hierarchy has an empty list of controllers.
        cgroup_by_controller |= dict.fromkeys(controllers.split(","), PurePosixPath(path))
    for line in filter(None, mounts.split("\n")):
        fields = line.split(" ")
        file_system, options = fields[-3], fields[-1].split(",")
        is_v2 = file_system == "cgroup2"
        if not (is_v2 or (file_system == "cgroup" and "cpu" in options)):
            continue
        cgroup = cgroup_by_controller.get("" if is_v2 else "cpu")
        mount_root, mount_point = map(_unescape_path, fields[3:5])
        # A container may mount only a subtree. ".." marks a cgroup outside this namespace.
        if cgroup and cgroup.is_relative_to(mount_root) and ".." not in cgroup.parts:
            relative = cgroup.relative_to(mount_root)
            for ancestor in (relative, *relative.parents):
                yield Path(mount_point, ancestor), is_v2


def _read_directory_quota(directory: Path, is_v2: bool) -> float:
    """Return the quota, in cores, that one cgroup sets, or infinity."""
    try:
        if is_v2:
            quota_us, period_us = (directory / "cpu.max").read_text().split()
        else:
            quota_us = (directory / "cpu.cfs_quota_us").read_text().strip()
            period_us = (directory / "cpu.cfs_period_us").read_text()
    except OSError:  # The root cgroup, and one without the cpu controller, have no such file.
        return math.inf
    return math.inf if quota_us in ("max", "-1") else int(quota_us) / int(period_us)


def _unescape_path(field: str) -> str:
    """Decode the octal escapes that mountinfo uses for white space and backslashes."""
    return re.sub(r"\\([0-7]{3})", lambda escape: chr(int(escape[1], 8)), field)
