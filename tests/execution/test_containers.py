"""CPU quotas and read-only kernel caches, as in containers."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from cliptrace.execution import cores
from cliptrace.execution.local import worker_process
from cliptrace.execution.local.executor import LocalExecutor

V2_MOUNT = "/ {} rw shared:4 - cgroup2 cgroup2 rw,nsdelegate"
V1_MOUNT = "{root} {{}} ro - cgroup cgroup rw,cpu,cpuacct"
V1_QUOTA = {"cpu.cfs_quota_us": "150000\n", "cpu.cfs_period_us": "50000\n"}


@pytest.mark.parametrize(
    ("membership", "mount", "files", "expected"),
    [
        ("0::/", V2_MOUNT, {"cpu.max": "200000 100000\n"}, 2),
        ("0::/", V2_MOUNT, {"cpu.max": "10000 100000\n"}, 1),
        ("0::/", V2_MOUNT, {"cpu.max": "max 100000\n"}, 64),
        ("0::/", V2_MOUNT, {"cpu.max": "9900000 100000\n"}, 64),
        ("0::/a/b/c", V2_MOUNT, {"a/cpu.max": "250 100", "a/b/cpu.max": "800 100"}, 3),
        ("0::/a:b", V2_MOUNT, {"a:b/cpu.max": "400 100", "other/cpu.max": "100 100"}, 4),
        ("0::/../outside", V2_MOUNT, {"cpu.max": "100 100"}, 64),
        (
            "3:cpuset:/\n2:cpu,cpuacct:/docker/c\n0::/",
            V1_MOUNT.format(root="/docker/c"),
            V1_QUOTA,
            3,
        ),
        ("2:cpu,cpuacct:/pod/c", V1_MOUNT.format(root="/"), V1_QUOTA, 3),
        ("2:cpu,cpuacct:/", V1_MOUNT.format(root="/"), V1_QUOTA | {"cpu.cfs_quota_us": "-1\n"}, 64),
        ("2:cpu,cpuacct:/own", V1_MOUNT.format(root="/other"), V1_QUOTA, 64),
    ],
)
def test_the_core_count_follows_the_cgroup_quota(
    tmp_path, monkeypatch, membership, mount, files, expected
):
    mount_point = tmp_path / "cgroup fs"
    for name, text in files.items():
        (mount_point / name).parent.mkdir(parents=True, exist_ok=True)
        (mount_point / name).write_text(text)
    (tmp_path / "cgroup").write_text(f"{membership}\n")
    mount = mount.format(str(mount_point).replace(" ", r"\040"))
    (tmp_path / "mountinfo").write_text(f"1 0 8:1 / / rw - ext4 /dev/sda rw\n2 1 0:9 {mount}\n")
    monkeypatch.setattr(cores, "PROC_SELF", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _pid: range(64), raising=False)
    assert LocalExecutor().cores == expected


KERNEL_PROGRAM = """
import numba

@numba.njit(cache=True)
def increment(value):
    return value + 1

increment(1)
print(sum(increment.stats.cache_hits.values()))
"""


def test_a_read_only_kernel_cache_is_copied_and_used(tmp_path, monkeypatch):
    def count_cache_hits(environment):
        return int(subprocess.check_output([sys.executable, program], env=environment))

    (program := tmp_path / "program.py").write_text(KERNEL_PROGRAM)
    image_cache, fallback = tmp_path / "image", tmp_path / "data" / "kernels"
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(image_cache))
    assert count_cache_hits(worker_process.build_worker_environment(fallback)) == 0
    assert not fallback.exists()
    # Permission bits do not apply to root, so the read-only directory is simulated.
    monkeypatch.setattr(os, "access", lambda _path, mode: not mode & os.W_OK)
    environment = worker_process.build_worker_environment(fallback)
    assert Path(environment["NUMBA_CACHE_DIR"]).is_relative_to(fallback)
    assert environment == worker_process.build_worker_environment(fallback)
    assert fallback.parent.stat().st_mode & 0o777 == 0o700
    assert count_cache_hits(environment) == 1
