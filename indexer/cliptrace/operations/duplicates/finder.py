"""Lists the duplicates of a collection from its stored overlaps and quality measurements."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING
from zipfile import BadZipFile

from cliptrace.catalog import overlaps, quality, references, source_signatures, state
from cliptrace.core.control import Control
from cliptrace.core.search_options import Profile, SearchOptions
from cliptrace.execution.engine import Engine
from cliptrace.operations.duplicates.file_verification import FileAvailability, check_files
from cliptrace.operations.duplicates.originals import hash_touched_files, measure_originals
from cliptrace.operations.duplicates.overlap_search import compare_new_references
from cliptrace.postprocessing.duplicates.records import Duplicates
from cliptrace.postprocessing.thresholds import select_threshold
from cliptrace.storage.collection_store import Storage
from cliptrace.storage.inputs import InputFile

if TYPE_CHECKING:
    from cliptrace.core.quality import QualityMeasurement

_CONTROL = Control()


@dataclass(frozen=True)
class DuplicateFinder:
    """The operations of `Collection.duplicates`. None of them deletes a file or a reference."""

    _storage: Storage
    _engine: Engine

    def find(
        self,
        profile: Profile = Profile.BALANCED,
        min_score: float | None = None,
        *,
        control: Control = _CONTROL,
    ) -> Duplicates:
        """Compare the references added since the last call, and return the duplicates like `known`.

        Each comparison is stored as it completes, so an interrupted call loses little work. An
        original is read only to hash it after its timestamps changed, or to measure it if the
        stored measurement is missing or does not determine the best copy.
        """
        options = SearchOptions(profile, min_score)
        catalog, executor = self._storage.catalog, self._engine.executor
        warnings = compare_new_references(self._storage, self._engine, control)
        changed_paths = hash_touched_files(catalog, executor.cores, control)
        attempted: set[str] = set()
        while True:
            duplicates, uncertain = self._list_duplicates(options, changed_paths)
            sources = {
                digest: file for digest, file in uncertain.items() if digest not in attempted
            }
            if not sources:
                return replace(duplicates, warnings=(*warnings, *duplicates.warnings))
            attempted |= sources.keys()
            warnings += measure_originals(catalog, executor, sources, control)

    def known(
        self, profile: Profile = Profile.BALANCED, min_score: float | None = None
    ) -> Duplicates:
        """Return the duplicates in the stored comparisons.

        The current thresholds and exclusions apply. A pair with only a partial overlap must reach
        the `nofa` threshold, because comparing a whole archive equals hours of queries, whose false
        alarms are partial overlaps. `min_score` overrides both the `profile` and the `nofa`
        threshold.
        """
        duplicates, _ = self._list_duplicates(SearchOptions(profile, min_score))
        return duplicates

    def _list_duplicates(
        self, options: SearchOptions, changed_paths: Collection[Path] = ()
    ) -> tuple[Duplicates, dict[str, InputFile]]:
        """Return the duplicates, and the verified files that need a new measurement, by digest."""
        from cliptrace.postprocessing.duplicates.relations import compute_duplicates

        with self._storage.catalog.begin_read() as connection:
            thresholds = state.read_state(connection).thresholds
            threshold = select_threshold(thresholds, options.profile, options.min_score)
            partial_threshold = select_threshold(thresholds, Profile.NOFA, options.min_score)
            pairs = overlaps.read_overlaps(connection, threshold)
            digests = {digest for pair in pairs for digest in pair}
            digests |= references.find_digests_with_multiple_paths(connection)
            by_digest = references.find_by_digests(connection, digests)
            signatures = source_signatures.read_stat_signatures(connection, digests)
            upload_flags = quality.read_upload_flags(connection, digests)
            outdated = overlaps.read_outdated_digests(connection)
            pending_count = overlaps.count_pending_references(connection)
        files = check_files(by_digest, signatures, upload_flags, changed_paths)
        listed = files.references
        pairs = {pair: matches for pair, matches in pairs.items() if set(pair) <= listed.keys()}
        duplicates, uncertain = compute_duplicates(
            listed, pairs, partial_threshold, cache(self._load_measurement), outdated
        )
        duplicates = replace(
            _flag_unreachable_best_copies(duplicates, files),
            pending=pending_count,
            warnings=files.warnings,
            unavailable=files.unavailable,
        )
        unmeasured = {digest for pair in pairs for digest in pair} - upload_flags.keys()
        measurable = (uncertain | unmeasured) & files.sources.keys()
        return duplicates, {digest: files.sources[digest] for digest in measurable}

    def _load_measurement(self, digest: str) -> "QualityMeasurement | None":
        """Return the stored quality measurement of `digest`, or None if missing or corrupt."""
        from cliptrace.core.quality import QualityMeasurement

        with self._storage.catalog.begin_read() as connection:
            payload = quality.read_payload(connection, digest)
        try:
            return None if payload is None else QualityMeasurement.from_bytes(payload)
        except (BadZipFile, EOFError, TypeError, ValueError):
            return None  # `find` then replaces it.


def _flag_unreachable_best_copies(duplicates: Duplicates, files: FileAvailability) -> Duplicates:
    """Return `duplicates` with a warning in each group whose best copy is unreachable.

    This applies only if `files.is_offline`. The best file may then have been deleted, so `best` is
    set to None in a group that includes an upload, which may still exist.
    """
    if not files.is_offline:
        return duplicates
    groups = []
    for group in duplicates.groups:
        if group.best is None or group.best.path is None:
            groups.append(group)
        elif all(file.path for file in group.files):
            reason = f"{group.reason} It cannot be reached: check that it still exists."
            groups.append(replace(group, reason=reason))
        else:
            reason = f"{group.best.name} was the best when it was indexed, and cannot be reached."
            groups.append(replace(group, best=None, reason=reason))
    return replace(duplicates, groups=tuple(groups))
