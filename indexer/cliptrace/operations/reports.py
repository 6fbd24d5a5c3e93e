"""Builds an HTML report of runs, with hashes and with frames of each query and reference.

Frames are extracted only from files that still match their recorded checksums.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from cliptrace.catalog import references
from cliptrace.core.control import Control
from cliptrace.core.errors import DamagedDataError, NotFoundError, UnreadableMediaError
from cliptrace.core.records import Reference, RunMatch, Searched
from cliptrace.core.still_frames import Still, StillRequest
from cliptrace.execution.engine import Engine
from cliptrace.export.html_report import MatchDetails, QuerySection, render_report
from cliptrace.operations.batches import collect_results
from cliptrace.operations.maintenance.integrity import compute_input_checksum, find_file_problem
from cliptrace.storage.collection_store import Storage
from cliptrace.storage.inputs import inspect_input

# The positions of the frames, as fractions of a match's duration.
FRAME_POSITIONS = (0.15, 0.5, 0.85)
# Only a query's best matches get frames, about 80 kB each, so that the report fits in an email.
MAX_MATCHES_WITH_FRAMES = 20

_QUERY_CHANGED = "No frames are shown: the query's file has changed since it was searched."
_QUERY_UNREADABLE = "No frames are shown: the query's file can no longer be read."
_QUERY_UNIDENTIFIED = (
    "No frames are shown: this run has no hash of its query, so the file cannot be verified."
)
_PROXY_DAMAGED = "No frames are shown: the stored copy of a reference is missing or damaged."

_FramePairs = Mapping[StillRequest, tuple[Still, Still]]


def build_report(
    storage: Storage,
    engine: Engine,
    searched: Sequence[Searched],
    remark: str | None,
    control: Control,
) -> str:
    """Return the HTML report of `searched`, with one section for each query, in the given order."""
    references_by_id: dict[str, Reference] = {}
    with storage.pin_files():
        with storage.catalog.begin_read() as connection:
            for label in {match.reference for query in searched for match in query.run.matches}:
                with suppress(NotFoundError):  # A deleted reference gets no frames and no hash.
                    references_by_id[label.id] = references.get_reference(connection, label.id)
            proxy_checksums = dict(references.iterate_proxy_checksums(connection))

        @cache
        def is_proxy_intact(digest: str) -> bool:
            proxy = storage.directory.get_proxy_path(digest)
            return not find_file_problem(proxy, proxy_checksums[digest].sha256)

        build_section = partial(_build_section, storage, engine, references_by_id, is_proxy_intact)
        items = [
            (index, round(1000 * query.run.query.duration), partial(build_section, query))
            for index, query in enumerate(searched)
        ]
        sections = collect_results(items, engine.executor.cores, control)
    return render_report([sections[index] for index in sorted(sections)], remark)


def _build_section(
    storage: Storage,
    engine: Engine,
    references_by_id: Mapping[str, Reference],
    is_proxy_intact: Callable[[str], bool],
    query: Searched,
    threads: int,
    control: Control,
) -> QuerySection:
    """Return the section of `query`, with frames or a notice for each of its best video matches."""
    requests: dict[RunMatch, list[StillRequest]] = {}
    notices: dict[RunMatch, str] = {}
    for match in query.run.matches[:MAX_MATCHES_WITH_FRAMES]:
        reference = references_by_id.get(match.reference.id)
        if not (reference and reference.width and query.run.query.width):
            continue
        if is_proxy_intact(reference.digest):
            proxy = storage.directory.get_proxy_path(reference.digest)
            requests[match] = [
                _locate_frame_pair(match, position, proxy) for position in FRAME_POSITIONS
            ]
        else:
            notices[match] = _PROXY_DAMAGED
    frames: _FramePairs = {}
    if all_requests := [request for each in requests.values() for request in each]:
        extracted = _extract_frames(storage, engine, query, all_requests, threads, control)
        if isinstance(extracted, str):
            notices |= dict.fromkeys(requests, extracted)
            requests = {}
        else:
            frames = extracted
    details = (
        MatchDetails(
            match,
            references_by_id.get(match.reference.id),
            [frames[request] for request in requests.get(match, ())],
            notices.get(match),
        )
        for match in query.run.matches
    )
    return QuerySection(query.run, tuple(details))


def _extract_frames(
    storage: Storage,
    engine: Engine,
    query: Searched,
    requests: Sequence[StillRequest],
    threads: int,
    control: Control,
) -> _FramePairs | str:
    """Return the frame pairs for `requests`, or a notice that explains why there are none."""
    if query.run.query.digest is None:
        return _QUERY_UNIDENTIFIED
    try:
        stat_signature = inspect_input(query.path).stat_signature
        if compute_input_checksum(query.path, control).sha256 != query.run.query.digest:
            return _QUERY_CHANGED
        with storage.open_staging_directory() as staging:
            pairs = engine.extract_stills(query.path, staging, requests, threads, control)
        if inspect_input(query.path).stat_signature != stat_signature:
            return _QUERY_CHANGED
    except (NotFoundError, UnreadableMediaError):
        return _QUERY_UNREADABLE
    except DamagedDataError:
        return _PROXY_DAMAGED
    return dict(zip(requests, pairs, strict=True))


def _locate_frame_pair(match: RunMatch, position: float, proxy: Path) -> StillRequest:
    """Return the request for both frames at `position`, a fraction of the match's duration."""
    query_s = match.query_start + position * match.duration
    reference_s = match.reference_start + position * (match.reference_end - match.reference_start)
    return StillRequest(query_s, proxy, reference_s, match.speed)
