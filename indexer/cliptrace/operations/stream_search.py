"""Searches a stream of any length. A worker searches; this process supplies bytes and snapshots."""

from collections import deque
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import BinaryIO

from cliptrace.core.control import Control
from cliptrace.core.errors import CancelledError, UnreadableMediaError
from cliptrace.core.records import RunMatch
from cliptrace.core.results import Match, SearchGaps
from cliptrace.index.snapshot import Snapshot
from cliptrace.operations.read_ahead import ReadAheadBuffer
from cliptrace.operations.search import Searcher
from cliptrace.postprocessing.run_matches import build_run_matches

# The newest snapshot and its predecessor, which the previous window may still be using.
MAX_OPEN_SNAPSHOTS = 2


def watch_stream(
    searcher: Searcher,
    source: BinaryIO,
    on_match: Callable[[RunMatch], None],
    on_warning: Callable[[str], None] | None,
    control: Control,
) -> None:
    """Search `source` until it ends, and call `on_match` with each match once it has ended.

    A cancellation ends the stream at its current position, so a match in progress is still
    reported before `CancelledError` is raised.
    """
    on_warning = on_warning or (lambda _warning: None)
    with searcher.storage.open_snapshot() as snapshot:
        for warning in searcher.list_scope_warnings(snapshot):
            on_warning(warning)
    with closing(_StreamSession(searcher, source, on_match, on_warning, control)) as session:
        try:
            worker_control = Control(on_compile=control.on_compile)
            searcher.engine.run_stream_search(searcher.build_scope(), session, worker_control)
            session.report_ended_matches()
        except UnreadableMediaError:
            if not control.cancelled:  # A cancellation can leave too few bytes to decode.
                raise
    if control.cancelled:
        raise CancelledError


class _StreamSession:
    """The `StreamHandler` of one stream.

    Ended matches are buffered until the worker's next request. Those that end together are thus
    post-processed together, which is necessary to recognize them as shared content.
    """

    def __init__(
        self,
        searcher: Searcher,
        source: BinaryIO,
        on_match: Callable[[RunMatch], None],
        on_warning: Callable[[str], None],
        control: Control,
    ) -> None:
        self._searcher, self._on_match, self._on_warning = searcher, on_match, on_warning
        # Matches are reported even after a cancellation, and a stream has no timeout.
        self._sample_control = replace(control, cancel=None, timeout_s=None)
        self._proxy_warnings: set[str] = set()
        self._ended_matches: list[Match] = []
        self._open_snapshots: deque[tuple[ExitStack, Snapshot]] = deque()
        self._buffer = ReadAheadBuffer(source, control)

    def read_block(self) -> bytes:
        """Report the ended matches, and return the stream's next block, or b"" at its end."""
        self.report_ended_matches()
        return self._buffer.read_block()

    def acquire_snapshot(self) -> Snapshot:
        """Report the ended matches, and return a new snapshot for the next window."""
        self.report_ended_matches()
        stack = ExitStack()
        snapshot = stack.enter_context(self._searcher.storage.open_snapshot())
        self._open_snapshots.append((stack, snapshot))
        if len(self._open_snapshots) > MAX_OPEN_SNAPSHOTS:
            oldest_stack, _ = self._open_snapshots.popleft()
            oldest_stack.close()
        return snapshot

    def handle_ended_match(self, match: Match) -> None:
        """Buffer `match` until `report_ended_matches` is called."""
        self._ended_matches.append(match)

    def handle_decode_warning(self, warning: str) -> None:
        """Pass `warning` to `on_warning`."""
        self._on_warning(warning)

    def handle_unreadable_proxies(self, gaps: SearchGaps) -> None:
        """Call `on_warning` for each damaged proxy in `gaps` that has not been reported yet."""
        for warning in set(self._searcher.list_proxy_warnings(gaps)) - self._proxy_warnings:
            self._proxy_warnings.add(warning)
            self._on_warning(warning)

    def report_ended_matches(self) -> None:
        """Post-process the buffered matches, and pass them to `on_match` in query order."""
        matches, self._ended_matches = self._ended_matches, []
        if not matches:
            return
        _, snapshot = self._open_snapshots[-1]
        selection = self._searcher.select_matches(matches)
        selection = self._searcher.resolve_shared_content(selection, snapshot, self._sample_control)
        run_matches = build_run_matches(selection, self._searcher.options, None)
        for match in sorted(run_matches, key=lambda match: match.query_start):
            self._on_match(match)

    def close(self) -> None:
        """Stop reading the stream, and release the open snapshots."""
        self._buffer.close()
        while self._open_snapshots:
            stack, _ = self._open_snapshots.pop()
            stack.close()
