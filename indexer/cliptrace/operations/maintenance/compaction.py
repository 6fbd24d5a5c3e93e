"""Executes the merge policy. A merge changes no search result, and may be aborted at any point."""

import logging
import math
import time
from pathlib import Path

from cliptrace.catalog import segments
from cliptrace.catalog.base import get_utc_now
from cliptrace.core.control import Control
from cliptrace.execution.engine import Engine
from cliptrace.index.merge_policy import SegmentStats, select_next_merge
from cliptrace.operations.maintenance.integrity import find_file_problem
from cliptrace.storage.collection_store import Storage

# A damaged segment is hashed again after this long, in case a read error was transient.
REVERIFY_AFTER_S = 3600.0

_log = logging.getLogger(__name__)


class SegmentVerifier:
    """Verifies merge inputs, and caches the failures until their files change.

    A merge computes a new checksum for its output, so damage in an input would become undetectable.
    """

    def __init__(self, storage: Storage) -> None:
        self._directory = storage.directory
        self._damaged: dict[str, tuple[int | None, float]] = {}

    def is_known_damaged(self, segment: segments.LiveSegment) -> bool:
        """Return whether `segment` failed verification within the last `REVERIFY_AFTER_S`.

        Return False if its file's ctime has changed since the failure.
        """
        if segment.id not in self._damaged:
            return False
        ctime_ns, expires_at_s = self._damaged[segment.id]
        is_unchanged = ctime_ns == _read_ctime_ns(self._directory.get_segment_path(segment.id))
        return is_unchanged and time.monotonic() < expires_at_s

    def verify_segment(self, segment: segments.LiveSegment, control: Control) -> bool:
        """Return whether the file matches its checksum, and log a warning if it does not."""
        path = self._directory.get_segment_path(segment.id)
        ctime_ns = _read_ctime_ns(path)
        if problem := find_file_problem(path, segment.checksum.sha256, control.cancel):
            self._damaged[segment.id] = ctime_ns, time.monotonic() + REVERIFY_AFTER_S
            _log.warning(
                "%s %s, so it is not merged. Until you run `cliptrace reindex`, searches may miss "
                "its references, and it keeps the fingerprints of removed ones.",
                self._directory.get_relative_path(path),
                problem,
            )
        return problem is None


def run_next_merge(
    storage: Storage,
    engine: Engine,
    control: Control,
    budget_bytes: float = math.inf,
    *,
    purge: bool = False,
    verifier: SegmentVerifier | None = None,
) -> int | None:
    """Run the next merge that is due, and return the bytes read, or None if none is due.

    `budget_bytes` and `purge` are passed to the merge policy. The caller holds the merge lock. Only
    its holder retires segments, so the inputs stay live. A damaged segment is left for `check` to
    report, and the others merge without it.
    """
    with storage.catalog.begin_read() as connection:
        live = segments.list_live_segments(connection)
    if empty_segments := [segment for segment in live if not segment.live_count]:
        with storage.catalog.begin_write() as connection:
            storage.drop_segments(connection, empty_segments)
        return 0
    verifier = verifier or SegmentVerifier(storage)
    eligible = [segment for segment in live if not verifier.is_known_damaged(segment)]
    while True:
        selected_ids = select_next_merge(
            [_build_merge_input(segment) for segment in eligible], budget_bytes, purge=purge
        )
        inputs = [segment for segment in eligible if segment.id in selected_ids]
        if not inputs:
            return None
        damaged = [segment for segment in inputs if not verifier.verify_segment(segment, control)]
        if not damaged:
            break
        eligible = [segment for segment in eligible if segment not in damaged]
    with storage.open_staging_directory() as staging:
        merged = engine.merge_segments(staging, storage.build_segment_entries(inputs), control)
        with storage.begin_commit() as connection:
            segments.reassign_references(
                connection, inputs, storage.add_segment(connection, merged)
            )
            storage.drop_segments(connection, inputs)
    return sum(segment.checksum.size_bytes for segment in inputs)


def _read_ctime_ns(path: Path) -> int | None:
    """Return the file's status change time in nanoseconds, or None if `stat` fails."""
    try:
        return path.stat().st_ctime_ns
    except OSError:
        return None


def _build_merge_input(segment: segments.LiveSegment) -> SegmentStats:
    """Return the merge policy's view of `segment`: its size and its oldest tombstone's age."""
    since = segment.deleted_since
    deleted_for_s = (get_utc_now() - since).total_seconds() if since else None
    return SegmentStats(segment.id, segment.checksum.size_bytes, deleted_for_s)
