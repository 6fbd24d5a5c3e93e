"""Gives workers a writable numba cache. numba fails at import without one, even to read it."""

import hashlib
import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory


def select_kernel_cache(fallback_directory: Path) -> Path | None:
    """Return the directory for NUMBA_CACHE_DIR, or None if numba's own choice is writable.

    A read-only NUMBA_CACHE_DIR, as in a container image, is copied into `fallback_directory`,
    so that its kernels are not compiled again.
    """
    if configured := os.environ.get("NUMBA_CACHE_DIR"):
        if _is_writable(Path(configured)):
            return None
    elif any(map(_is_writable, (Path(__file__).parent / "__pycache__", _get_user_cache_path()))):
        return None
    fallback_directory = fallback_directory.absolute()
    # A failure here recurs, with a clear message, when the data directory is opened.
    with suppress(OSError):
        # The parent may be a data directory that does not exist yet, which must be private.
        fallback_directory.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        fallback_directory.mkdir(exist_ok=True)
        if configured:
            return _copy_cache(Path(configured), fallback_directory)
    return fallback_directory


def _get_user_cache_path() -> Path:
    default = "~/Library/Caches" if sys.platform == "darwin" else "~/.cache"
    configured = None if sys.platform == "darwin" else os.environ.get("XDG_CACHE_HOME")
    # Unlike Path.expanduser, this does not raise for a uid without a passwd entry.
    return Path(os.path.expanduser(configured or default), "numba")  # noqa: PTH111


def _is_writable(directory: Path) -> bool:
    """Return whether files can be created in `directory`, or it can itself be created."""
    if directory.parts[:1] == ("~",):
        return False
    candidates = (directory.absolute(), *directory.absolute().parents)
    nearest = next((path for path in candidates if os.access(path, os.F_OK)), None)
    return nearest is not None and nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)


def _copy_cache(source: Path, parent: Path) -> Path:
    """Copy the cache `source` to a subdirectory of `parent`, and return that subdirectory.

    Each version of `source` is copied once, atomically: numba's index and data files must agree.
    """
    files = sorted(path for path in source.rglob("*") if path.is_file())
    listing = [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in files]
    target = parent / hashlib.sha256(repr(listing).encode()).hexdigest()[:16]
    if not target.is_dir():
        with TemporaryDirectory(dir=parent) as temporary_directory:
            (copy := Path(temporary_directory, "cache")).mkdir()
            for path in files:
                destination = copy / path.relative_to(source)
                destination.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(path, destination)
            try:
                copy.rename(target)
            except OSError:
                if not target.is_dir():  # Otherwise another process has made the same copy.
                    raise
    return target
