"""The layout of a data directory."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from cliptrace.index.snapshot import get_proxy_path
from cliptrace.storage.files import sync_path

CATALOG_NAME = "catalog.sqlite"

# Garbage collection considers only files whose stems are ids or digests.
_MANAGED_STEM = re.compile("[0-9a-f]{32,64}")


@dataclass(frozen=True)
class DataDirectory:
    """The paths under `root`. The catalog identifies each file by its path relative to `root`."""

    root: Path

    @property
    def catalog(self) -> Path:
        """The SQLite catalog, unless the catalog is external."""
        return self.root / CATALOG_NAME

    @property
    def catalog_id(self) -> Path:
        """The file with the id that binds an external catalog. It is absent for an internal one."""
        return self.root / "catalog-id"

    @property
    def models(self) -> Path:
        """The directory of model files, named by SHA-256."""
        return self.root / "models"

    @property
    def segments(self) -> Path:
        """The directory of segment files, named by id."""
        return self.root / "segments"

    @property
    def proxies(self) -> Path:
        """The directory of proxies, named by their reference's digest."""
        return self.root / "proxies"

    @property
    def leases(self) -> Path:
        """The directory of leases and lock files."""
        return self.root / "leases"

    @property
    def staging(self) -> Path:
        """The directory of uncommitted files."""
        return self.root / "staging"

    @property
    def uploads(self) -> Path:
        """The directory in which a server keeps the input files of queued jobs."""
        return self.root / "uploads"

    @property
    def kernels(self) -> Path:
        """The cache directory for compiled kernels, used if the installation's is not writable."""
        return self.root / "kernels"

    @property
    def merge_lock(self) -> Path:
        """The lock file that serializes merges and reindexing."""
        return self.leases / "merge.lock"

    @property
    def setup_lock(self) -> Path:
        """The lock file that serializes schema upgrades and the acquisition of host locks."""
        return self.leases / "setup.lock"

    def get_model_path(self, sha256: str) -> Path:
        """Return the path of the model with the checksum `sha256`."""
        return self.models / f"{sha256}.npz"

    def get_segment_path(self, segment_id: str) -> Path:
        """Return the path of the segment `segment_id`."""
        return self.segments / f"{segment_id}.seg"

    def get_proxy_path(self, digest: str) -> Path:
        """Return the path of the proxy of the reference with `digest`."""
        return get_proxy_path(self.proxies, digest)

    def get_relative_path(self, path: Path) -> str:
        """Return `path` relative to `root`, as the catalog stores it."""
        return path.relative_to(self.root).as_posix()

    def create_layout(self) -> None:
        """Create the missing directories. A new `root` has mode 0700, as it holds user media."""
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        for directory in (self.models, self.segments, self.proxies, self.leases, self.staging):
            directory.mkdir(exist_ok=True)

    def iterate_stored_files(self) -> Iterator[Path]:
        """Yield every model, segment and proxy on disk, whether or not the catalog lists it."""
        for pattern in ("models/*.npz", "segments/*.seg", "proxies/??/*.mp4"):
            yield from (
                path for path in self.root.glob(pattern) if _MANAGED_STEM.fullmatch(path.stem)
            )

    def install_files(self, moves: Mapping[Path, Path]) -> None:
        """Rename each finalized file in `moves` to its final path, durably.

        Call it inside the write transaction that records the files. Garbage collection also runs in
        a write transaction, so it never sees a file that is installed but not yet recorded.
        """
        directories = {target.parent for target in moves.values()}
        for directory in directories:
            directory.mkdir(exist_ok=True)
        for source, target in moves.items():
            source.replace(target)
        for directory in directories | {directory.parent for directory in directories}:
            sync_path(directory)
