"""Reads the original files of duplicates, to verify their hashes and to measure their quality."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

from cliptrace.catalog import overlaps, quality, references, source_signatures
from cliptrace.catalog.database import Catalog
from cliptrace.core.control import Control
from cliptrace.execution.duplicate_tasks import measure_quality
from cliptrace.execution.executor import Executor, Task
from cliptrace.execution.tasks import MEDIA_STALL_TIMEOUT_S
from cliptrace.operations.batches import collect_errors
from cliptrace.operations.duplicates.file_verification import stat_existing_path
from cliptrace.operations.maintenance.integrity import compute_input_checksum
from cliptrace.storage.inputs import InputFile


def hash_touched_files(catalog: Catalog, cores: int, control: Control) -> set[Path]:
    """Rehash each duplicate file whose stat signature changed but whose size did not.

    Return the paths whose content changed. Store the new stat signature of each file whose content
    is unchanged.
    """
    with catalog.begin_read() as connection:
        digests = overlaps.read_digests(connection)
        digests |= references.find_digests_with_multiple_paths(connection)
        by_digest = references.find_by_digests(connection, digests)
        signatures = source_signatures.read_stat_signatures(connection, digests)
    changed_paths = set()

    def verify_file(file: InputFile, digest: str, _threads: int, control: Control) -> None:
        """Store the stat signature of `file` if it hashes to `digest`. Else mark it as changed."""
        if compute_input_checksum(file.path, control).sha256 != digest:
            changed_paths.add(file.path)
        elif stat_existing_path(file.path) == file:
            with catalog.begin_write() as connection:
                source_signatures.update_stat_signature(
                    connection, file.path, signatures[digest][file.path], file.stat_signature
                )

    items = [
        (path, file.size_bytes, partial(verify_file, file, digest))
        for digest, by_path in signatures.items()
        for path, signature in by_path.items()
        if (file := stat_existing_path(path))
        and file.stat_signature != signature
        and file.size_bytes == by_digest[digest].size_bytes
    ]
    collect_errors(items, cores, control)  # A file that cannot be read stays unverified.
    return changed_paths


def measure_originals(
    catalog: Catalog, executor: Executor, sources: Mapping[str, InputFile], control: Control
) -> list[str]:
    """Measure and store the quality of `sources`, by digest. Return a warning for each failure."""

    def measure_original(digest: str, source: InputFile, threads: int, control: Control) -> None:
        """Measure `source` in a worker, and store the result unless the file has changed."""
        task = Task(
            partial(measure_quality, source.path),
            background=True,
            threads=threads,
            stall_timeout_s=MEDIA_STALL_TIMEOUT_S,
            input_path=source.path,
        )
        payload = executor.run_task(task, control)
        if stat_existing_path(source.path) == source:
            with catalog.begin_write() as connection:
                quality.store_quality(connection, digest, payload, is_upload=False)

    items = (
        (digest, source.size_bytes, partial(measure_original, digest, source))
        for digest, source in sources.items()
    )
    return [
        f"{sources[digest].path.name} was not measured. {error}"
        for digest, error in collect_errors(items, executor.cores, control).items()
    ]
