"""Leases, which tell garbage collection what processes on any host are using or have abandoned.

A lease is a locked file. It needs no clock and no renewal: the lock is released when its process
exits.
"""

import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from cliptrace.storage.data_directory import DataDirectory
from cliptrace.storage.files import try_lock

_LEASE_NAME = re.compile(
    r"(?P<kind>read-(?P<generation>\d+)|write|commit|broken)-(?P<id>[0-9a-f]{16})"
)


@dataclass(frozen=True)
class LeaseScan:
    """The oldest generation that a reader holds, if any, and the leases of aborted commits."""

    oldest_read_generation: int | None
    aborted_commits: tuple[Path, ...]


@contextmanager
def hold_read_lease(directory: DataDirectory, generation: int) -> Iterator[None]:
    """Protect every file that is live at `generation` or later, until the block exits."""
    with _hold_lease(directory, f"read-{generation}") as lease:
        try:
            yield
        finally:
            lease.unlink()


@contextmanager
def hold_write_lease(directory: DataDirectory) -> Iterator[Path]:
    """Yield a new staging directory, which is removed on exit or, after a crash, by a scan."""
    with _hold_lease(directory, "write") as lease:
        try:
            (directory.staging / lease.name).mkdir()
            yield directory.staging / lease.name
        finally:
            _remove_lease(directory, lease)


@contextmanager
def hold_commit_lease(directory: DataDirectory) -> Iterator[None]:
    """Hold a lease that is removed only if the block succeeds.

    A remaining lease signals that installed files may be missing from the catalog.
    """
    with _hold_lease(directory, "commit") as lease:
        yield
        lease.unlink()


def scan_leases(directory: DataDirectory) -> LeaseScan:
    """Return the state of all leases, and remove those of readers and writers that died."""
    generations, aborted_commits = [], []
    for lease in directory.leases.iterdir():
        if not (name := _LEASE_NAME.fullmatch(lease.name)):
            continue
        if lock := try_lock(lease, create=False):
            with lock:
                if name["kind"] in ("commit", "broken"):
                    # Rename it: its creator may not have locked it yet, and must not reuse it.
                    aborted_commits.append(lease.replace(lease.with_name(f"broken-{name['id']}")))
                else:
                    _remove_lease(directory, lease)
        elif name["generation"]:
            generations.append(int(name["generation"]))
    return LeaseScan(min(generations, default=None), tuple(aborted_commits))


def _remove_lease(directory: DataDirectory, lease: Path) -> None:
    """Remove the lease's staging directory, then the lease.

    If the directory cannot be removed, the lease is kept so that the next scan retries.
    """
    staging = directory.staging / lease.name
    shutil.rmtree(staging, ignore_errors=True)
    if not staging.exists():
        lease.unlink()


@contextmanager
def _hold_lease(directory: DataDirectory, kind: str) -> Iterator[Path]:
    """Create and lock a lease file of `kind`, and yield its path."""
    lock = None
    while lock is None:  # A scan may remove a new lease as stale before it is locked.
        lease = directory.leases / f"{kind}-{secrets.token_hex(8)}"
        lock = try_lock(lease)
    with lock:
        yield lease
