"""Restricts a SQLite catalog to one host at a time.

SQLite's write-ahead log is coordinated through shared memory, so two hosts would corrupt it. Every
process that has the catalog open holds a shared lock on a file named after its host.
"""

import fcntl
import hashlib
import platform
import subprocess
import sys
from pathlib import Path
from typing import BinaryIO

from cliptrace.core.errors import DataDirectoryError
from cliptrace.storage.data_directory import DataDirectory
from cliptrace.storage.files import try_lock, wait_for_lock

_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")
_MACOS_BOOT_ID_COMMAND = ("/usr/sbin/sysctl", "-n", "kern.bootsessionuuid")


def read_host_id() -> str:
    """Return the running kernel's boot id, or the host name if that is unavailable.

    The host name is unreliable: containers on one machine share memory under different names, and
    macOS changes its name with the network.
    """
    if sys.platform == "darwin":
        result = subprocess.run(_MACOS_BOOT_ID_COMMAND, capture_output=True, text=True, check=False)
        return result.stdout.strip() or platform.node()  # A sandbox may deny the query.
    return _BOOT_ID.read_text() if _BOOT_ID.exists() else platform.node()


def acquire_host_lock(directory: DataDirectory, *, exclusive: bool = False) -> BinaryIO:
    """Lock the catalog for this host, and return the open file that holds the lock.

    With `exclusive`, lock it for this process only. Raise `DataDirectoryError` if it is in use by
    another host or, with `exclusive`, by any other process.
    """
    own_path = (
        directory.leases / f"host-{hashlib.sha256(read_host_id().encode()).hexdigest()[:16]}.lock"
    )
    with wait_for_lock(directory.setup_lock):
        for other_path in set(directory.leases.glob("host-*.lock")) - {own_path}:
            if (stale_lock := try_lock(other_path)) is None:
                raise DataDirectoryError(
                    "Another host is using the data directory's SQLite catalog, which is safe on "
                    "one host only. To share it, move it to PostgreSQL with "
                    "`cliptrace move-catalog`."
                )
            with stale_lock:
                other_path.unlink()
        if not exclusive:
            fcntl.flock(shared_lock := own_path.open("a+b"), fcntl.LOCK_SH)
            return shared_lock
        if (lock := try_lock(own_path)) is None:
            raise DataDirectoryError("The catalog is in use. Stop every server and command first.")
        return lock
