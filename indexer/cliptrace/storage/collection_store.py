"""Opens a data directory with its catalog, reads snapshots of it, and commits to it."""

import os
import secrets
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Connection

from cliptrace.catalog import schema, segments, state
from cliptrace.catalog.database import Catalog, build_sqlite_url
from cliptrace.core.errors import DamagedDataError, DataDirectoryError, translate_disk_errors
from cliptrace.index.snapshot import SegmentEntry, Snapshot
from cliptrace.storage import catalog_binding, files, host_lock, leases
from cliptrace.storage.data_directory import DataDirectory
from cliptrace.storage.staged_files import StagedFile, stage_copy


@dataclass(frozen=True)
class Storage:
    """An open data directory and its catalog."""

    directory: DataDirectory
    catalog: Catalog

    def read_state(self) -> state.CollectionState:
        """Return the collection's state at the latest commit."""
        with self.catalog.begin_read() as connection:
            return state.read_state(connection)

    def ensure_model(self) -> Path:
        """Return the path of the collection's model, first installing the shipped one if needed."""
        if (sha256 := self.read_state().model_sha256) is None:
            from cliptrace.index.shipped_model import SHIPPED_MODEL

            with self.open_staging_directory() as staging:
                model = stage_copy(SHIPPED_MODEL, staging / "model.npz")
                with self.begin_commit() as connection:
                    if (sha256 := state.read_state(connection).model_sha256) is None:
                        sha256 = self.set_model(connection, model)
        return self.directory.get_model_path(sha256)

    @contextmanager
    def pin_files(self) -> Iterator[None]:
        """Protect from garbage collection every file that is live at any time during the block."""
        with (
            translate_disk_errors(),
            leases.hold_read_lease(self.directory, self.read_state().generation),
        ):
            yield

    @contextmanager
    def open_snapshot(self) -> Iterator[Snapshot]:
        """Yield the collection at its latest commit. Its files are kept until the block exits."""
        initial_state = self.read_state()
        initial_sha256 = initial_state.model_sha256 or self.ensure_model().stem
        with (
            translate_disk_errors(),
            leases.hold_read_lease(self.directory, initial_state.generation),
        ):
            with self.catalog.begin_read() as connection:
                sha256 = state.read_state(connection).model_sha256 or initial_sha256
                live = [
                    segment
                    for segment in segments.list_live_segments(connection)
                    if segment.live_count
                ]
            model = self.directory.get_model_path(sha256)
            yield Snapshot(
                model,
                self.directory.proxies,
                self.build_segment_entries(live),
                segments.sum_live_hours(live),
            )

    def build_segment_entries(
        self, live_segments: Sequence[segments.LiveSegment]
    ) -> tuple[SegmentEntry, ...]:
        """Return the path and tombstones of each segment."""
        return tuple(
            SegmentEntry(self.directory.get_segment_path(segment.id), segment.deleted)
            for segment in live_segments
        )

    @contextmanager
    def open_staging_directory(self) -> Iterator[Path]:
        """Yield a temporary directory for files that are not yet committed."""
        with translate_disk_errors(), leases.hold_write_lease(self.directory) as staging:
            yield staging

    @contextmanager
    def begin_commit(self) -> Iterator[Connection]:
        """Yield a write transaction in which staged files may be installed: the commit point.

        After an error or a crash, the catalog is unchanged, and the next garbage collection removes
        the installed files.
        """
        with (
            translate_disk_errors(),
            leases.hold_commit_lease(self.directory),
            self.catalog.begin_write() as connection,
        ):
            yield connection

    def install_files(self, connection: Connection, moves: Mapping[Path, Path]) -> None:
        """Rename each staged file in `moves` to its final path, within `begin_commit`."""
        self.directory.install_files(moves)
        # A proxy or model that is added again has the same path as its retired file.
        state.untrack_retired_files(
            connection, map(self.directory.get_relative_path, moves.values())
        )

    def retire_files(self, connection: Connection, paths: Iterable[Path]) -> None:
        """Mark `paths` for removal by garbage collection, once no reader needs them."""
        state.retire_files(connection, map(self.directory.get_relative_path, paths))

    def add_segment(self, connection: Connection, staged: StagedFile) -> str:
        """Install `staged` as a segment without references, and return its new id."""
        segment_id = secrets.token_hex(16)
        self.install_files(connection, {staged.path: self.directory.get_segment_path(segment_id)})
        segments.insert_segment(connection, segment_id, staged.checksum)
        return segment_id

    def drop_segments(
        self, connection: Connection, dropped: Sequence[segments.LiveSegment]
    ) -> None:
        """Delete the segments from the catalog, and retire their files."""
        segments.delete_segments(connection, [segment.id for segment in dropped])
        self.retire_files(
            connection, [self.directory.get_segment_path(segment.id) for segment in dropped]
        )

    def set_model(self, connection: Connection, staged: StagedFile) -> str:
        """Install `staged` as the model, retire the previous one, and return the new SHA-256."""
        old_sha256, sha256 = state.read_state(connection).model_sha256, staged.checksum.sha256
        self.install_files(connection, {staged.path: self.directory.get_model_path(sha256)})
        if sha256 != old_sha256:
            state.set_model(connection, sha256)
            self.retire_files(
                connection, [self.directory.get_model_path(old_sha256)] if old_sha256 else []
            )
        return sha256


def open_storage(root: Path, *, create: bool, database_url: str | None) -> Storage:
    """Open the data directory `root` and upgrade it if needed, or with `create`, create it.

    `database_url` selects an external catalog. A directory that is rejected is left unchanged.
    """
    directory = DataDirectory(root.absolute())
    catalog = Catalog(database_url or build_sqlite_url(directory.catalog))
    try:
        with translate_disk_errors():
            _prepare_storage(directory, catalog, create)
    except OSError as error:
        catalog.close()
        raise DataDirectoryError(f"The data directory cannot be used: {error.strerror}.") from error
    except BaseException:
        catalog.close()
        raise
    return Storage(directory, catalog)


def _prepare_storage(directory: DataDirectory, catalog: Catalog, create: bool) -> None:
    """Validate the directory against the catalog, then create or upgrade both."""
    # Look for segments before the catalog. Another process may be creating both, and it creates the
    # catalog first.
    has_segments = any(directory.segments.glob("*.seg"))
    if directory.root.is_dir() and not os.access(directory.root, os.W_OK):
        raise DataDirectoryError("The data directory is not writable.")
    _ensure_host_lock(directory, catalog)
    catalog_binding.validate_catalog_location(directory, catalog)
    is_external = catalog_binding.is_external(directory, catalog)
    revision = catalog.get_revision() if is_external or directory.catalog.exists() else None
    # With an empty catalog, every file would be collected as garbage.
    if revision is None and has_segments:
        hint = "Check CLIPTRACE_DATABASE_URL, or restore" if is_external else "Restore"
        raise DamagedDataError(f"The data directory has lost its catalog. {hint} a backup.")
    if revision is not None:
        catalog_binding.validate_binding(directory, catalog)
    if not create and (revision is None or not directory.root.is_dir()):
        raise DataDirectoryError(
            "There is no data directory at that path. Create one with `cliptrace index`, "
            "or specify yours with --data."
        )
    directory.create_layout()
    _ensure_host_lock(directory, catalog)
    if revision != schema.REVISIONS[-1]:
        with files.wait_for_lock(directory.setup_lock):
            catalog.upgrade_schema(
                catalog_binding.ensure_directory_id(
                    directory, catalog_binding.generate_directory_id()
                )
                if is_external
                else None
            )
        # Another directory may have bound it first.
        catalog_binding.validate_binding(directory, catalog)
        files.sync_path(directory.root)
        files.sync_path(directory.root.parent)


def _ensure_host_lock(directory: DataDirectory, catalog: Catalog) -> None:
    """Acquire the host lock of a SQLite catalog, unless it is already held.

    Do nothing if there is no lease directory yet, since no process can then be using the catalog.
    """
    if catalog.is_sqlite and catalog.host_lock is None and directory.leases.is_dir():
        catalog.host_lock = host_lock.acquire_host_lock(directory)
