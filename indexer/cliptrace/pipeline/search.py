"""Searches for a query: decode it, search each window, and fuse the results into matches."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from pathlib import Path
from typing import BinaryIO

from cliptrace.alignment.fusion import rank_matches
from cliptrace.alignment.window_merging import WindowResult, iterate_ended_matches
from cliptrace.core.limits import Limits
from cliptrace.core.results import Match, SearchGaps, SearchResult, SearchScope
from cliptrace.core.timing import StageTimings
from cliptrace.features.window import CHUNK_S, Window, iterate_windows
from cliptrace.index.shards import ShardGroup
from cliptrace.index.snapshot import Snapshot
from cliptrace.media import Chunk, FrameSampling, MediaDecoder, decode_media
from cliptrace.pipeline.config import DEFAULT_CONFIG, MatchingConfig
from cliptrace.pipeline.context import SearchContext
from cliptrace.pipeline.iteration import ProgressCallback, map_in_threads, observe_items
from cliptrace.pipeline.window_search import search_window
from cliptrace.retrieval.retriever import CandidateRetriever, LocalRetriever
from cliptrace.retrieval.sharded_retriever import ShardedRetriever

# Large enough for an inset of a quarter of the width, and dense enough for boundaries to 0.1 s.
QUERY_SAMPLING = FrameSampling(max_pixels=320 * 180, min_gap_s=0.06)
FULL_SCOPE = SearchScope()


def search_query(
    source: Path,
    snapshot: Snapshot,
    *,
    limits: Limits,
    scope: SearchScope = FULL_SCOPE,
    threads: int = 1,
    progress: ProgressCallback = lambda _fraction: None,
    shards: ShardGroup | None = None,
    config: MatchingConfig = DEFAULT_CONFIG,
) -> SearchResult:
    """Return every match of the file `source` in `snapshot`, whatever its score."""
    timings, gaps = StageTimings(), SearchGaps()

    def collect_gaps(window: WindowResult) -> None:
        nonlocal gaps
        gaps |= window.gaps

    with create_query_decoder(source, limits, threads) as decoder:
        chunks = observe_items(decoder, lambda _chunk: progress(decoder.progress))
        windows = search_windows(
            chunks,
            lambda: snapshot,
            scope=scope,
            threads=threads,
            timings=timings,
            shards=shards,
            config=config,
        )
        ended = iterate_ended_matches(observe_items(windows, collect_gaps), config.create_aligner())
        matches = rank_matches(ended)
    return SearchResult(decoder.info, tuple(matches), timings.get_seconds(), gaps)


def search_stream(
    source: BinaryIO,
    get_snapshot: Callable[[], Snapshot],
    *,
    limits: Limits,
    scope: SearchScope = FULL_SCOPE,
    threads: int = 1,
    shards: ShardGroup | None = None,
    on_warning: Callable[[str | SearchGaps], None] = lambda _warning: None,
    config: MatchingConfig = DEFAULT_CONFIG,
) -> Iterator[Match]:
    """Yield each match of an endless query once it has ended, in constant memory.

    `on_warning` receives each decode warning once, and the gaps of each window with an unreadable
    proxy.
    """
    reported_count = 0

    def report_decode_warnings(_chunk: Chunk | None = None) -> None:
        nonlocal reported_count
        for warning in decoder.info.warnings[reported_count:]:  # Warnings are only ever appended.
            on_warning(warning)
            reported_count += 1

    def report_gaps(window: WindowResult) -> None:
        if window.gaps.unreadable_proxies:
            on_warning(window.gaps)

    with create_query_decoder(source, limits, threads) as decoder:
        chunks = observe_items(decoder, report_decode_warnings)
        windows = search_windows(chunks, get_snapshot, scope=scope, shards=shards, config=config)
        yield from iterate_ended_matches(
            observe_items(windows, report_gaps), config.create_aligner()
        )
        report_decode_warnings()


def create_query_decoder(source: Path | BinaryIO, limits: Limits, threads: int) -> MediaDecoder:
    """Return a decoder that yields the chunks of a query."""
    return decode_media(source, QUERY_SAMPLING, limits=limits, chunk_s=CHUNK_S, threads=threads)


def search_windows(
    chunks: Iterable[Chunk],
    get_snapshot: Callable[[], Snapshot],
    *,
    scope: SearchScope = FULL_SCOPE,
    threads: int = 1,
    timings: StageTimings | None = None,
    shards: ShardGroup | None = None,
    config: MatchingConfig = DEFAULT_CONFIG,
) -> Iterator[WindowResult]:
    """Yield the result of each window, searched in the snapshot that is current at its turn."""
    stage_timings = timings or StageTimings()

    def search_programs(window_chunks: Sequence[Chunk]) -> WindowResult:
        snapshot = get_snapshot()
        retriever = create_retriever(snapshot, scope, shards)
        context = SearchContext(retriever, snapshot.proxies, snapshot.hours, config, stage_timings)
        results = []
        for program_chunks in zip(*(chunk.programs for chunk in window_chunks), strict=True):
            with stage_timings.measure_stage("sound features"):
                window = Window.from_chunks(program_chunks)
            results.append(search_window(window, context, scope))
        return reduce(WindowResult.merge_program, results)

    return map_in_threads(search_programs, iterate_windows(chunks), threads)


def create_retriever(
    snapshot: Snapshot, scope: SearchScope, shards: ShardGroup | None
) -> CandidateRetriever:
    """Return a retriever for `snapshot`: sharded if it needs several workers, and else local."""
    if shards and not shards.is_single_shard(snapshot.segments):
        return ShardedRetriever(snapshot, scope.ignored, shards)
    return LocalRetriever(snapshot, scope.ignored)
