"""The functions that run in worker processes.

Each imports the pipeline in its body, so that the calling process, which only pickles a reference
to the function, never loads av, numba, cv2 or faiss.
"""

import io
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO, cast

from cliptrace.core.limits import Limits
from cliptrace.core.results import MediaInfo, SearchGaps, SearchResult, SearchScope
from cliptrace.core.still_frames import Still, StillRequest
from cliptrace.execution.executor import Result, TaskContext
from cliptrace.execution.stream_messages import (
    BytesRequest,
    DecodeWarning,
    EndedMatch,
    SnapshotRequest,
    UnreadableProxies,
)
from cliptrace.index.snapshot import SegmentEntry, Snapshot, get_proxy_path
from cliptrace.storage.staged_files import StagedFile, generate_staging_path, stage_file

# Decoding reports progress every few seconds of media, so this long without a report is a hang.
MEDIA_STALL_TIMEOUT_S = 900.0
# A reference was checked against the limits when it was added. They may have been lowered since.
PROXY_LIMITS = Limits(max_duration_s=365 * 24 * 3600)
# A reference's sample: each excerpt is long enough to match, and all fit in one search window.
SAMPLE_EXCERPT_COUNT, SAMPLE_EXCERPT_S = 8, 4.0


@dataclass(frozen=True)
class StagedFingerprint:
    """A fingerprint file in a staging directory, which is not yet part of a segment."""

    info: MediaInfo
    path: Path
    size_bytes: int


def stage_fingerprint(
    source: Path,
    model_path: Path,
    staging_directory: Path,
    limits: Limits,
    context: TaskContext,
    proxy_path: Path | None = None,
) -> StagedFingerprint:
    """Write the fingerprint of `source` to `staging_directory`, and its proxy to `proxy_path`."""
    from cliptrace.index.fingerprint_file import save_fingerprint
    from cliptrace.pipeline.fingerprint import fingerprint_reference

    info, fingerprint = fingerprint_reference(
        source,
        model_path,
        proxy=proxy_path,
        limits=limits,
        threads=context.threads,
        progress=context.report_progress,
    )
    path = generate_staging_path(staging_directory, ".print")
    save_fingerprint(path, fingerprint)
    return StagedFingerprint(info, path, fingerprint.nbytes)


def stage_reference(
    source: Path, model_path: Path, staging_directory: Path, limits: Limits, context: TaskContext
) -> tuple[StagedFingerprint, StagedFile]:
    """Write a new reference's fingerprint and proxy to `staging_directory`, and return both."""
    proxy_path = generate_staging_path(staging_directory, ".mp4")
    fingerprint = stage_fingerprint(
        source, model_path, staging_directory, limits, context, proxy_path
    )
    return fingerprint, stage_file(proxy_path)


def stage_segment(staging_directory: Path, fingerprint_paths: Mapping[str, Path]) -> StagedFile:
    """Write one segment of the fingerprint files, keyed by digest, to `staging_directory`."""
    from cliptrace.index.fingerprint_file import load_fingerprint
    from cliptrace.index.segment import write_segment

    fingerprints = {digest: load_fingerprint(path) for digest, path in fingerprint_paths.items()}
    segment_path = generate_staging_path(staging_directory, ".seg")
    write_segment(segment_path, fingerprints)
    return stage_file(segment_path)


def stage_merged_segment(
    staging_directory: Path, entries: Sequence[SegmentEntry], _context: TaskContext
) -> StagedFile:
    """Merge the segments of `entries` into one, which is written to `staging_directory`."""
    from cliptrace.index.merge import merge_segments

    segment_path = generate_staging_path(staging_directory, ".seg")
    merge_segments(segment_path, entries)
    return stage_file(segment_path)


def call_function(function: Callable[[], Result], _context: TaskContext) -> Result:
    """Return `function()`. This adapts a function without parameters to a task's signature."""
    return function()


def search_media_file(
    source: Path, snapshot: Snapshot, scope: SearchScope, limits: Limits, context: TaskContext
) -> SearchResult:
    """Search `snapshot` for the file `source`, and return its matches of any score."""
    from cliptrace.pipeline.search import search_query

    return search_query(
        source,
        snapshot,
        limits=limits,
        scope=scope,
        threads=context.threads,
        progress=context.report_progress,
        shards=context.shards,
    )


def search_reference_sample(
    digest: str, sample_path: Path, snapshot: Snapshot, context: TaskContext
) -> SearchResult:
    """Search the other references for excerpts from throughout the reference `digest`.

    The excerpts are concatenated in the temporary file `sample_path`.
    """
    from cliptrace.media.proxy_sample import write_proxy_sample

    proxy_path = get_proxy_path(snapshot.proxies, digest)
    write_proxy_sample(proxy_path, sample_path, SAMPLE_EXCERPT_COUNT, SAMPLE_EXCERPT_S)
    scope = SearchScope(thorough=False, ignored=frozenset({digest}))
    return search_media_file(sample_path, snapshot, scope, PROXY_LIMITS, context)


def search_input_stream(scope: SearchScope, limits: Limits, context: TaskContext) -> None:
    """Search the caller's input stream within `scope` until EOF.

    All input and output are `stream_messages` objects, exchanged through `context.send_message`.
    """
    from cliptrace.pipeline.search import search_stream

    def send_warning(warning: str | SearchGaps) -> None:
        if isinstance(warning, SearchGaps):
            context.send_message(UnreadableProxies(warning))
        else:
            context.send_message(DecodeWarning(warning))

    matches = search_stream(
        cast(BinaryIO, _BlockReader(lambda: context.send_message(BytesRequest()))),
        lambda: context.send_message(SnapshotRequest()),
        limits=replace(limits, max_duration_s=math.inf),
        scope=scope,
        shards=context.shards,
        on_warning=send_warning,
    )
    for match in matches:
        context.send_message(EndedMatch(match))


class _BlockReader(io.RawIOBase):
    """A non-seekable file of the blocks that `read_block` returns. An empty block is its end."""

    def __init__(self, read_block: Callable[[], bytes]) -> None:
        self._read_block, self._block = read_block, io.BytesIO()

    def read(self, size: int = -1, /) -> bytes:
        """Return up to `size` bytes of the current block, or of the next if it is exhausted."""
        if data := self._block.read(size):
            return data
        self._block = io.BytesIO(self._read_block())
        return self._block.read(size)


def extract_still_pairs(
    query_path: Path,
    proxy_path: Path,
    requests: Sequence[StillRequest],
    limits: Limits,
    context: TaskContext,
) -> list[tuple[Still, Still]]:
    """Return the (query frame, reference frame) pair for each of `requests`.

    The query frames are read from a temporary proxy at `proxy_path`, so that their timestamps equal
    the timestamps used by the search.
    """
    from cliptrace.media import PROXY_SAMPLING, decode_media
    from cliptrace.media.stills import extract_still

    with decode_media(
        query_path, PROXY_SAMPLING, limits=limits, threads=context.threads, proxy_path=proxy_path
    ) as decoding:
        for _ in decoding:
            context.report_progress(decoding.progress)
    pairs = []
    for request in requests:
        query_still = extract_still(proxy_path, request.query_s)
        reference_s = request.reference_s + request.speed * (query_still.time_s - request.query_s)
        pairs.append((query_still, extract_still(request.proxy, reference_s)))
    return pairs


def warm_up_worker(snapshot: Snapshot, context: TaskContext) -> None:
    """Compile or load every kernel in this worker, and map the segments of `snapshot`."""
    from cliptrace.pipeline.warm_up import warm_up_kernels

    warm_up_kernels(snapshot, context.shards)


def probe_media(source: Path, _context: TaskContext) -> None:
    """Raise unless the first second of `source` can be decoded."""
    from cliptrace.media import PROXY_SAMPLING, decode_media

    with decode_media(source, PROXY_SAMPLING, limits=Limits(), chunk_s=1.0) as chunks:
        next(iter(chunks), None)


def train_model(sources: Sequence[Path], output_path: Path, _context: TaskContext) -> None:
    """Train the codebooks on the media files `sources`, and write the model to `output_path`."""
    from cliptrace.pipeline import training

    training.train_model(sources, output_path)
