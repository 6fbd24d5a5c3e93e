"""Finds the recorded paths of a reference at which its file no longer exists."""

import os
import unicodedata
from collections.abc import Collection, Mapping
from pathlib import Path


def find_stale_paths(
    recorded: Mapping[Path, str], current: Mapping[Path, str], size_bytes: int
) -> list[Path]:
    """Return the `recorded` paths whose file was renamed, deleted or overwritten.

    Both mappings give each path's stat signature. `current` has the paths at which the content was
    just found. A path that may be on an unmounted disk is not stale.
    """
    new_mtimes = {
        _get_mtime(signature) for path, signature in current.items() if path not in recorded
    }
    stale = []
    for path in recorded.keys() - current.keys():
        try:
            if not path.is_symlink() and not path.exists():
                # A move preserves the mtime. An unmounted disk leaves no directory or an empty one.
                is_stale = _get_mtime(recorded[path]) in new_mtimes or _has_entries(path.parent)
            else:
                is_stale = path.stat().st_size != size_bytes or _is_case_variant(path, current)
        except OSError:
            continue
        if is_stale:
            stale.append(path)
    return stale


def _get_mtime(signature: str) -> str:
    """Return the modification time field of a stat signature."""
    _size, mtime, *_ = signature.split()
    return mtime


def _has_entries(directory: Path) -> bool:
    with os.scandir(directory) as entries:
        return next(entries, None) is not None


def _is_case_variant(path: Path, current: Collection[Path]) -> bool:
    """Return whether `path` resolves only because its file system ignores letter case."""
    has_variant = any(_fold_case(other) == _fold_case(path) for other in current)
    return has_variant and path not in path.parent.iterdir()


def _fold_case(path: Path) -> str:
    return unicodedata.normalize("NFC", str(path)).casefold()
