"""Durable writes, checksums and advisory locks on single files."""

import errno
import fcntl
import hashlib
import os
import time
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from typing import BinaryIO

from cliptrace.core.errors import CancelledError

_BLOCK_BYTES = 1 << 20
_LOCK_POLL_S = 0.05
# The errors of macOS for F_FULLFSYNC on a file system without it, such as some network shares.
_UNSUPPORTED_ERRNOS = (errno.ENOTSUP, errno.EOPNOTSUPP, errno.EINVAL, errno.ENOTTY)


@dataclass(frozen=True)
class FileChecksum:
    """The size and hexadecimal SHA-256 of a file's content."""

    size_bytes: int
    sha256: str


def sync_path(path: Path) -> None:
    """Flush a file's content, or a directory's entries, to stable storage."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        _flush_descriptor(descriptor)
    finally:
        os.close(descriptor)


def _flush_descriptor(descriptor: int) -> None:
    """Flush `descriptor` with F_FULLFSYNC where it is supported, and otherwise with fsync.

    On macOS, fsync leaves the data in the drive's cache.
    """
    if (full_fsync := getattr(fcntl, "F_FULLFSYNC", None)) is not None:
        try:
            fcntl.fcntl(descriptor, full_fsync)
            return
        except OSError as error:
            if error.errno not in _UNSUPPORTED_ERRNOS:
                raise
    os.fsync(descriptor)


def compute_checksum(path: Path, cancel: Event | None = None) -> FileChecksum:
    """Return the checksum of the file at `path`. Raise `CancelledError` once `cancel` is set."""
    sha256 = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(_BLOCK_BYTES):
            _raise_if_cancelled(cancel)
            sha256.update(block)
        return FileChecksum(file.tell(), sha256.hexdigest())


def finalize_file(path: Path) -> FileChecksum:
    """Flush a newly written file to stable storage, and return its checksum."""
    sync_path(path)
    return compute_checksum(path)


def try_lock(path: Path, *, create: bool = True) -> BinaryIO | None:
    """Lock `path` exclusively and return the open file, or None if it is locked or was removed.

    With `create`, a missing file is created. The lock is held until the file is closed or the
    process exits, even by a crash.
    """
    try:
        file = path.open("ab" if create else "r+b")
    except FileNotFoundError:
        if create:
            raise
        return None
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if os.path.samestat(os.fstat(file.fileno()), path.stat()):
            return file
    except (BlockingIOError, FileNotFoundError):
        pass
    file.close()
    return None


def wait_for_lock(path: Path, cancel: Event | None = None) -> BinaryIO:
    """Poll until `path` is locked, and return the open file. Raise `CancelledError` on `cancel`."""
    while (lock := try_lock(path)) is None:
        _raise_if_cancelled(cancel)
        time.sleep(_LOCK_POLL_S)
    return lock


def _raise_if_cancelled(cancel: Event | None) -> None:
    if cancel is not None and cancel.is_set():
        raise CancelledError
