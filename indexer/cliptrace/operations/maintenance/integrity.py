"""Verifies a data directory against its catalog, and gives a remedy for each fault."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from threading import Event

from sqlalchemy import Connection

from cliptrace.catalog import proxies, references, segments, tables
from cliptrace.catalog.database import Catalog
from cliptrace.core.control import Control
from cliptrace.core.errors import (
    CancelledError,
    CatalogError,
    DiskFullError,
    raise_if_resource_exhausted,
)
from cliptrace.core.records import Fault
from cliptrace.operations.maintenance.garbage_collection import iterate_live_files
from cliptrace.storage import files
from cliptrace.storage.collection_store import Storage
from cliptrace.storage.data_directory import DataDirectory
from cliptrace.storage.inputs import translate_read_error

_RESTORE_REMEDY = "Restore a backup."
_REINDEX_REMEDY = "Run `cliptrace reindex`."
# Hashing releases the GIL. More concurrent readers than this slow a disk down.
_READER_THREADS = 4
# The tables without which the live files cannot be listed and named.
_FILE_TABLES = {
    table.name
    for table in (
        *(tables.state, tables.segments, tables.tombstones),
        *(tables.references, tables.tags, tables.sources),
    )
}


def check_integrity(storage: Storage, control: Control) -> list[Fault]:
    """Return the faults of the catalog and of every live file.

    It repairs nothing, and is safe while a server runs. Files that await garbage collection are not
    faults.
    """
    catalog_faults, can_list_files = check_catalog(storage.catalog)
    if not can_list_files:
        return catalog_faults
    with storage.pin_files():
        with storage.catalog.begin_read() as connection:
            total_faults = _check_segment_totals(connection)
            expected = dict(iterate_live_files(storage.directory, connection))
        damaged = _verify_files(expected, control)
    flag_damaged_proxies(storage, damaged)
    with storage.catalog.begin_read() as connection:
        # A reference may have been deleted or added again while its proxy was read.
        still_live = set(iterate_live_files(storage.directory, connection)) if damaged else set()
        file_faults = [
            describe_file_fault(storage.directory, connection, path, problem)
            for path, problem in damaged.items()
            if (path, expected[path]) in still_live
        ]
    return catalog_faults + total_faults + file_faults


def check_catalog(catalog: Catalog) -> tuple[list[Fault], bool]:
    """Return the faults of `catalog`, and whether the tables of live files are intact."""
    from cliptrace.catalog.validation import find_catalog_faults  # pydantic is slow to import.

    faults = find_catalog_faults(catalog)
    return (
        [
            Fault("The catalog", f"is damaged: {fault.description}", _RESTORE_REMEDY)
            for fault in faults
        ],
        all(fault.table_name and fault.table_name not in _FILE_TABLES for fault in faults),
    )


def flag_damaged_proxies(storage: Storage, damaged_paths: Iterable[Path]) -> None:
    """Mark the proxies among `damaged_paths` as unverified, so that indexing repairs them.

    A failure to write to the catalog is ignored, so that it does not hide the faults.
    """
    digests = [
        path.stem for path in damaged_paths if path == storage.directory.get_proxy_path(path.stem)
    ]
    if digests:
        with suppress(CatalogError, DiskFullError), storage.catalog.begin_write() as connection:
            proxies.mark_proxy_unverified(connection, digests)


def format_fault(fault: Fault) -> str:
    """Return the fault and its remedy as one line."""
    return f"{fault.subject} {fault.problem}. {fault.remedy}"


def find_file_problem(path: Path, sha256: str, cancel: Event | None = None) -> str | None:
    """Return the file's problem, such as "is missing", or None if it matches `sha256`."""
    try:
        is_intact = files.compute_checksum(path, cancel).sha256 == sha256
    except FileNotFoundError:
        return "is missing"
    except OSError as error:
        raise_if_resource_exhausted(error)
        return f"cannot be read ({error.strerror})"
    return None if is_intact else "does not match its checksum"


def compute_input_checksum(path: Path, control: Control) -> files.FileChecksum:
    """Return the checksum of an input file, translating read errors to `CliptraceError`s."""
    try:
        return files.compute_checksum(path, control.cancel)
    except OSError as error:
        raise translate_read_error(error) from error


def _verify_files(expected: dict[Path, str], control: Control) -> dict[Path, str]:
    """Verify each path against its `expected` SHA-256, and return each damaged file's problem."""
    damaged = {}
    readers = ThreadPoolExecutor(_READER_THREADS)
    try:
        problems = readers.map(find_file_problem, expected, expected.values())
        for count, (path, problem) in enumerate(zip(expected, problems, strict=True), start=1):
            if control.cancelled:
                raise CancelledError
            if problem:
                damaged[path] = problem
            if control.progress:
                control.progress(count / len(expected))
    finally:
        readers.shutdown(cancel_futures=True)
    return damaged


def _check_segment_totals(connection: Connection) -> list[Fault]:
    """Return a fault for each segment whose stored totals differ from its references' rows."""
    return [
        Fault(
            f"Segment {segment.id}", "has totals that differ from its references'", _REINDEX_REMEDY
        )
        for segment in segments.list_live_segments(connection)
        if segments.compute_totals(connection, segment.id) != (segment.live_count, segment.live_ms)
    ]


def describe_file_fault(
    directory: DataDirectory, connection: Connection, path: Path, problem: str
) -> Fault:
    """Return the fault, with its remedy, for a model, segment or proxy that has `problem`.

    `path` must be live in the snapshot of `connection`.
    """
    name = directory.get_relative_path(path)
    if path.parent == directory.segments:
        return Fault(name, problem, _REINDEX_REMEDY)
    if path.parent == directory.models:
        remedy = "Run `cliptrace reindex` with --model FILE or --shipped-model."
        return Fault(name, problem, remedy)
    reference = references.find_by_digests(connection, [path.stem])[path.stem]
    return Fault(
        f"{name}, the proxy of {reference.name},",
        problem,
        "Run `cliptrace index` on its original file, or copy the proxy from a backup. "
        f"If you have neither, run `cliptrace references remove {reference.id}`.",
    )
