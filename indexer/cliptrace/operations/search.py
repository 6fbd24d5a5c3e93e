"""Searches query files. Each query passes through these stages, on one snapshot of the index:

1. `Engine.run_search` computes the matches in a worker.
2. `Searcher.select_matches` applies the thresholds, tags and exclusions in the catalog.
3. `Searcher.resolve_shared_content` collapses intros and jingles, with further searches if needed.
4. `build_run_matches`, a pure function, converts the matches to the records that a user sees.
5. `Searcher.store_run` writes the run to the catalog.

The matches of a stream pass through stages 2 to 4 in `stream_search`.
"""

import secrets
import time
from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial

from cliptrace.catalog import references, runs, state
from cliptrace.catalog.base import get_utc_now
from cliptrace.core.control import Control
from cliptrace.core.errors import CliptraceError, ConflictError, InvalidInputError
from cliptrace.core.names import MAX_NAME_CHARS, escape_for_storage
from cliptrace.core.records import MIN_SHARING_REFERENCES, Coverage, Failure, Query, Run, Searched
from cliptrace.core.results import Match, SearchGaps, SearchScope
from cliptrace.core.search_options import Modality, Profile, SearchOptions
from cliptrace.execution.engine import Engine
from cliptrace.index.snapshot import Snapshot
from cliptrace.operations.batches import run_batch
from cliptrace.operations.maintenance.integrity import compute_input_checksum
from cliptrace.operations.reference_samples import SampleSearcher
from cliptrace.operations.run_warnings import (
    EMPTY_COLLECTION_WARNING,
    format_damaged_proxy_warning,
    format_unknown_tag_warning,
)
from cliptrace.postprocessing.coverage import assess_coverage
from cliptrace.postprocessing.match_selection import MatchSelection, filter_matches
from cliptrace.postprocessing.run_matches import build_run_matches, round_seconds
from cliptrace.postprocessing.thresholds import select_threshold
from cliptrace.storage.collection_store import Storage
from cliptrace.storage.inputs import InputFile, StrPath, gather_inputs, inspect_input

# The width of the column `runs.id`, which only PostgreSQL enforces.
MAX_RUN_ID_CHARS = 64


@dataclass(frozen=True)
class Searcher:
    """Runs the stages of a search with one set of `options`."""

    storage: Storage
    engine: Engine
    sample_searcher: SampleSearcher
    options: SearchOptions

    def search_file(
        self,
        path: StrPath,
        control: Control,
        *,
        name: str | None,
        owner: str | None,
        run_id: str | None,
    ) -> Run:
        """Search one file, and return its stored run.

        If `run_id` is stored already, as after a retry, return that earlier run.
        """
        _validate_length("owner", owner, MAX_NAME_CHARS)
        _validate_length("run_id", run_id, MAX_RUN_ID_CHARS)
        run = self.compute_run(path, None, control, name=name)
        run = replace(run, id=run_id or run.id, owner=owner)
        return self.store_run(run, may_exist=run_id is not None)

    def search_files(
        self, paths: StrPath | Iterable[StrPath], control: Control, *, store: bool = True
    ) -> Generator[Searched | Failure, None, None]:
        """Search files and directories on all cores, and yield each outcome as it completes.

        With `store`, each run is stored. An error that would fail every file is raised.
        """

        def search_input(source: InputFile, threads: int, control: Control) -> Run:
            run = self.compute_run(source.path, threads, control)
            return self.store_run(run) if store else run

        inputs, failures = gather_inputs(paths)
        yield from failures
        items = ((source, source.size_bytes, partial(search_input, source)) for source in inputs)
        with closing(run_batch(items, self.engine.executor.cores, control)) as outcomes:
            for source, outcome in outcomes:
                if isinstance(outcome, CliptraceError):
                    yield from source.list_failures(outcome)
                else:
                    yield Searched(source.path, outcome)

    def compute_run(
        self, path: StrPath, threads: int | None, control: Control, *, name: str | None = None
    ) -> Run:
        """Search the file at `path`, and return an unstored run with a new id and no owner.

        `name` replaces the file's name in the run. If `threads` is None, the idle cores are used.
        """
        started_s, options = time.monotonic(), self.options
        source, scope = inspect_input(path), self.build_scope()
        digest = compute_input_checksum(source.path, control).sha256
        with self.storage.open_snapshot() as snapshot:
            result = self.engine.run_search(source.path, snapshot, scope, threads, control)
            if inspect_input(source.path).stat_signature != source.stat_signature:
                raise ConflictError("The file changed while it was searched. Search it again.")
            selection = self.select_matches(result.matches)
            selection = self.resolve_shared_content(selection, snapshot, control)
        matches = build_run_matches(selection, options, result)
        coverage, coverage_warnings = assess_coverage(result, options.modality)
        warnings = (
            *result.query.warnings,
            *coverage_warnings,
            *self.list_proxy_warnings(result.gaps),
            *self.list_scope_warnings(snapshot),
        )
        timings_s = {**result.timings_s, "elapsed": time.monotonic() - started_s}
        return Run(
            id=secrets.token_hex(16),
            profile=Profile(options.profile),
            min_score=options.min_score,
            threshold=selection.threshold,
            query=Query(
                name=escape_for_storage(source.path.name if name is None else name),
                duration=round_seconds(result.query.duration_s),
                width=result.query.width,
                height=result.query.height,
                has_sound=result.query.has_sound,
                digest=digest,
            ),
            matches=matches,
            warnings=warnings,
            timings={stage: round_seconds(duration_s) for stage, duration_s in timings_s.items()},
            owner=None,
            created_at=get_utc_now(),
            tags=options.tags,
            modality=Modality(options.modality),
            min_duration=options.min_duration,
            coverage=coverage if snapshot.segments else Coverage.NONE,
        )

    def build_scope(self) -> SearchScope:
        """Return the modalities to search and the digests that the tag filter excludes."""
        modality, ignored = self.options.modality, frozenset[str]()
        if self.options.tags:
            with self.storage.catalog.begin_read() as connection:
                ignored = references.find_digests_without_tags(connection, self.options.tags)
        return SearchScope(
            video=modality != Modality.AUDIO, audio=modality != Modality.VIDEO, ignored=ignored
        )

    def select_matches(self, matches: Sequence[Match]) -> MatchSelection:
        """Filter `matches` by score, tags and exclusions, and return the selection.

        The minimum score is the lower of the requested threshold and the `balanced` threshold,
        because shared content is always detected at the `balanced` threshold.
        """
        options = self.options
        with self.storage.catalog.begin_read() as connection:
            thresholds = state.read_state(connection).thresholds
            threshold = select_threshold(thresholds, options.profile, options.min_score)
            min_shared_score = thresholds[Profile.BALANCED]
            matches = [each for each in matches if each.score >= min(threshold, min_shared_score)]
            by_digest = references.find_by_digests(connection, {each.digest for each in matches})
        parts = filter_matches(matches, by_digest, options.tags)
        return MatchSelection(parts, by_digest, threshold, min_shared_score)

    def resolve_shared_content(
        self, selection: MatchSelection, snapshot: Snapshot, control: Control
    ) -> MatchSelection:
        """Return `selection` with each interval of shared content reduced to one match.

        This may search for samples of the matched references, so `snapshot` must still be open.
        """
        min_score = selection.min_shared_score
        confident = [match for match in selection.matches if match.score >= min_score]
        if len({match.digest for match in confident}) < MIN_SHARING_REFERENCES:
            return selection
        # Shared content is rare, so its module is imported on demand.
        from cliptrace.postprocessing.shared_content import collapse_shared_matches

        get_sample = partial(self.sample_searcher.search_sample, snapshot, min_score, control)
        collapsed = collapse_shared_matches(confident, selection.references, get_sample)
        weak = [match for match in selection.matches if match.score < min_score]
        return replace(
            selection,
            matches=[match for match, _ in collapsed] + weak,
            shared_by={match: digests for match, digests in collapsed if digests},
        )

    def store_run(self, run: Run, *, may_exist: bool = False) -> Run:
        """Insert `run` into the catalog and return it.

        If `may_exist` is true and `run.id` is already stored, return the stored run instead.
        """
        with self.storage.catalog.begin_write() as connection:
            if may_exist and (existing := runs.find_run(connection, run.id)):
                return existing
            runs.insert_run(connection, run)
        return run

    def list_scope_warnings(self, snapshot: Snapshot) -> list[str]:
        """Return a warning if `snapshot` is empty, or else one for each unused requested tag."""
        if not snapshot.segments:
            return [EMPTY_COLLECTION_WARNING]
        if not self.options.tags:
            return []
        with self.storage.catalog.begin_read() as connection:
            unused_tags = references.find_unused_tags(connection, self.options.tags)
        return [format_unknown_tag_warning(tag) for tag in unused_tags]

    def list_proxy_warnings(self, gaps: SearchGaps) -> list[str]:
        """Return a warning for each live reference whose proxy could not be read."""
        if not gaps.unreadable_proxies:
            return []
        with self.storage.catalog.begin_read() as connection:
            damaged = references.find_by_digests(connection, gaps.unreadable_proxies)
        return sorted(format_damaged_proxy_warning(each.name) for each in damaged.values())


def _validate_length(parameter: str, value: str | None, max_chars: int) -> None:
    """Raise `InvalidInputError` if `value` has more than `max_chars` characters."""
    if value is not None and len(value) > max_chars:
        raise InvalidInputError(
            f"`{parameter}` may have at most {max_chars} characters, not {len(value)}."
        )
