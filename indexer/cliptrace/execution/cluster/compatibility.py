"""Checks that every machine of a cluster has the caller's library versions and files."""

import json
import os
import platform
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Self

from cliptrace.core.errors import ClusterError
from cliptrace.storage.files import try_lock

# Another version of one of these could compute other fingerprints, or fail to unpickle a task.
_LIBRARIES = ("av", "distributed", "faiss-cpu", "numba", "numpy", "opencv-python-headless")


@cache
def read_versions() -> dict[str, str]:
    """Return the versions of cliptrace, Python and `_LIBRARIES`, as of the first call.

    For an installation from git, cliptrace's version includes the commit.
    """
    distribution = metadata.distribution("cliptrace")
    vcs_info = json.loads(distribution.read_text("direct_url.json") or "{}").get("vcs_info", {})
    return {
        "cliptrace": f"{distribution.version} {vcs_info.get('commit_id', '')[:12]}".strip(),
        "Python": ".".join(platform.python_version_tuple()[:2]),
        **{name: metadata.version(name) for name in _LIBRARIES},
    }


def check_versions(expected: Mapping[str, str]) -> None:
    """Raise `ClusterError` unless this process has the `expected` version of each package."""
    for name, expected_version in expected.items():
        if (version := read_versions().get(name)) != expected_version:
            raise ClusterError(
                f"It has {name} {version}, not {expected_version}. "
                "Install the same version on every machine."
            )


@dataclass(frozen=True)
class FileSignature:
    """A file's stat signature on one machine. Some file systems store only whole seconds."""

    path: Path
    size_bytes: int
    modified_s: int

    @classmethod
    def from_path(cls, path: Path) -> Self | None:
        """Return the signature of `path`, or None if it cannot be opened."""
        try:
            with path.open("rb") as file:  # On NFS, only opening revalidates cached attributes.
                status = os.fstat(file.fileno())
        except OSError:
            return None
        return cls(path.absolute(), status.st_size, int(status.st_mtime))

    def is_current(self) -> bool:
        """Return whether the file at `path` has this signature now, on this machine."""
        return self.from_path(self.path) == self


def check_files(signatures: Sequence[FileSignature]) -> None:
    """Raise `ClusterError` unless this machine has a file for each of `signatures`."""
    for signature in signatures:
        if not signature.is_current():
            raise ClusterError(
                f"It cannot read {signature.path}, or has a different file at that path. The files "
                "must be on a file system that every worker mounts at the same path."
            )


@dataclass(frozen=True)
class WorkerRequirements:
    """The caller's versions and data directory. Every task has them, as workers may join later."""

    versions: Mapping[str, str]
    data_directory: Path

    def check_host(self, lease_path: Path | None = None) -> None:
        """Raise `ClusterError` unless this host has `versions` and shares `data_directory`.

        `lease_path` is a lease file that the caller has just created and locked. The file must be
        writable from this host, which verifies that the directory is shared, and must be locked,
        which verifies that file locks are shared.
        """
        check_versions(self.versions)
        if not os.access(lease_path or self.data_directory, os.W_OK):
            raise ClusterError(
                f"It cannot write to the data directory {self.data_directory}, or has a different "
                "directory at that path. Every worker must mount it at the same path, and run as "
                "the same user."
            )
        if lease_path and (lock := try_lock(lease_path, create=False)):
            lock.close()
            raise ClusterError(
                f"It does not see this machine's locks in {self.data_directory}, so files in use "
                "could be removed. Mount the file system with locking."
            )


def build_incompatibility_error(subject: str, error: BaseException) -> ClusterError:
    """Return the error for a failed check on `subject`, such as "The scheduler"."""
    reason = error if isinstance(error, ClusterError) else f"Is cliptrace installed? {error!r}"
    return ClusterError(f"{subject} cannot be used. {reason}")
