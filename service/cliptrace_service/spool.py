"""Storage for uploaded files, from their first byte until their search or job ends.

A file's name is a random id, which also becomes the id of its job. A file is in use while a server
holds its lock or an unfinished job has its id. Any other file is an orphan of a killed server.
"""

import fcntl
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from cliptrace.core.errors import DiskFullError, translate_disk_errors
from cliptrace.storage.files import sync_path

# By default, uploads leave the smaller of these free for the catalog and the indexes.
_RESERVED_BYTES = 256 << 20
_RESERVED_DISK_FRACTION = 0.05


class SpooledFile:
    """An open, locked upload. It is removed when its request ends, unless `is_persistent`."""

    def __init__(self, path: Path, file: BinaryIO) -> None:
        self.path = path
        self.is_persistent = False
        self._file = file

    @property
    def id(self) -> str:
        return self.path.name

    def append_bytes(self, data: memoryview) -> None:
        """Write `data` and flush it, so that worker processes can read it."""
        with translate_disk_errors():
            self._file.write(data)
            self._file.flush()

    def persist_file(self) -> None:
        """Sync the file to disk, and keep it after its request ends."""
        with translate_disk_errors():
            sync_path(self.path)
            sync_path(self.path.parent)
        self.is_persistent = True


class Spool:
    """The uploads in `directory`. They leave `reserved_bytes` of its file system free."""

    def __init__(self, directory: Path, reserved_bytes: int | None = None) -> None:
        with translate_disk_errors():
            directory.mkdir(exist_ok=True)
            sync_path(directory.parent)
        if reserved_bytes is None:
            disk_bytes = shutil.disk_usage(directory).total
            reserved_bytes = min(_RESERVED_BYTES, int(_RESERVED_DISK_FRACTION * disk_bytes))
        self._directory = directory
        self._reserved_bytes = reserved_bytes

    def get_path(self, file_id: str) -> Path:
        """Return the path of the upload `file_id`, which need not exist."""
        return self._directory / file_id

    def require_free_space(self, byte_count: int) -> None:
        """Raise `DiskFullError` if writing `byte_count` bytes would use the reserved space."""
        if shutil.disk_usage(self._directory).free - byte_count < self._reserved_bytes:
            raise DiskFullError(
                f"Writing {byte_count:,} bytes would leave less than {self._reserved_bytes:,} "
                "bytes free on the server's disk (CLIPTRACE_MIN_FREE_SPACE)."
            )

    @contextmanager
    def create_file(self) -> Iterator[SpooledFile]:
        """Yield a new, locked file. On exit, remove it unless it was persisted."""
        while True:
            path = self.get_path(uuid.uuid4().hex)
            with translate_disk_errors(), path.open("xb") as file:
                fcntl.flock(file, fcntl.LOCK_EX)
                if not path.exists():
                    continue  # `remove_orphans` ran between the open and the lock.
                spooled_file = SpooledFile(path, file)
                try:
                    yield spooled_file
                finally:
                    if not spooled_file.is_persistent:
                        path.unlink()
                return

    def remove_file(self, file_id: str) -> None:
        """Remove the upload `file_id` if it exists."""
        self.get_path(file_id).unlink(missing_ok=True)

    def remove_orphans(self, has_job: Callable[[str], bool]) -> None:
        """Remove every unlocked upload for which `has_job(file_id)` is false.

        Concurrent servers are safe: a server stores an upload's job before releasing the upload's
        file lock.
        """
        for path in self._directory.iterdir():
            with suppress(FileNotFoundError, BlockingIOError), path.open("r+b") as file:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if not has_job(path.name):
                    path.unlink()
