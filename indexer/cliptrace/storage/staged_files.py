"""Finalized files that are not yet committed."""

import secrets
import shutil
from dataclasses import dataclass
from pathlib import Path

from cliptrace.storage.files import FileChecksum, finalize_file


@dataclass(frozen=True)
class StagedFile:
    """A file that is flushed to stable storage, and its checksum."""

    path: Path
    checksum: FileChecksum


def generate_staging_path(staging: Path, suffix: str) -> Path:
    """Return a unique path with `suffix` in the directory `staging`.

    Each attempt needs its own path, because an attempt that is presumed lost may still write.
    """
    return staging / f"{secrets.token_hex(8)}{suffix}"


def stage_file(path: Path) -> StagedFile:
    """Flush and checksum the file at `path`."""
    return StagedFile(path, finalize_file(path))


def stage_copy(source: Path, target: Path) -> StagedFile:
    """Copy `source` to `target`, then flush and checksum the copy."""
    shutil.copyfile(source, target)
    return stage_file(target)
