"""Removes files that are no longer needed, concurrently with other readers and writers."""

from collections.abc import Iterator
from pathlib import Path

from sqlalchemy import Connection

from cliptrace.catalog import references, segments, state
from cliptrace.core.errors import translate_disk_errors
from cliptrace.storage import leases
from cliptrace.storage.collection_store import Storage
from cliptrace.storage.data_directory import DataDirectory


@translate_disk_errors()
def collect_garbage(storage: Storage) -> bool:
    """Remove retired and orphaned files, and return whether a reader still pins any retired one."""
    directory = storage.directory
    with storage.catalog.begin_read() as connection:
        generation = state.read_state(connection).generation
        retired_paths = state.list_retired_files(connection)
    # A reader whose lease this scan misses can only see `generation` or a later one.
    scan = leases.scan_leases(directory)
    if not retired_paths and not scan.aborted_commits:
        return False
    if scan.oldest_read_generation is not None:
        generation = min(generation, scan.oldest_read_generation)
    with storage.catalog.begin_write() as connection:
        removable_paths = state.list_retired_files(connection, up_to_generation=generation)
        for path in removable_paths:
            (directory.root / path).unlink(missing_ok=True)
        state.untrack_retired_files(connection, removable_paths)
        if scan.aborted_commits:
            _remove_unreferenced_files(directory, connection)
    for lease in scan.aborted_commits:
        lease.unlink(missing_ok=True)
    return len(removable_paths) < len(retired_paths)


def iterate_live_files(
    directory: DataDirectory, connection: Connection
) -> Iterator[tuple[Path, str]]:
    """Yield (path, expected SHA-256) for the model, each segment and each proxy."""
    if sha256 := state.read_state(connection).model_sha256:
        yield directory.get_model_path(sha256), sha256
    for segment in segments.list_live_segments(connection):
        yield directory.get_segment_path(segment.id), segment.checksum.sha256
    for digest, checksum in references.iterate_proxy_checksums(connection):
        yield directory.get_proxy_path(digest), checksum.sha256


def _remove_unreferenced_files(directory: DataDirectory, connection: Connection) -> None:
    """Remove the stored files that are neither live nor retired.

    This scans every stored file, so call it only after an aborted commit.
    """
    referenced_paths = {path for path, _ in iterate_live_files(directory, connection)}
    referenced_paths.update(directory.root / path for path in state.list_retired_files(connection))
    for path in set(directory.iterate_stored_files()) - referenced_paths:
        path.unlink()
