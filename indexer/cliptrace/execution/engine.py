"""The caller's side of `tasks`: builds each task, and runs it on the collection's executor."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from cliptrace.core.control import Control
from cliptrace.core.limits import Limits
from cliptrace.core.results import SearchResult, SearchScope
from cliptrace.core.still_frames import Still, StillRequest
from cliptrace.execution import tasks
from cliptrace.execution.executor import Executor, Result, Task
from cliptrace.execution.stream_messages import StreamHandler
from cliptrace.execution.tasks import MEDIA_STALL_TIMEOUT_S, StagedFingerprint
from cliptrace.index.snapshot import SegmentEntry, Snapshot
from cliptrace.storage.staged_files import StagedFile

# Fingerprints accumulate until they make a segment of about this size, which is built in memory.
SEGMENT_BATCH_BYTES = 128 << 20


@dataclass(frozen=True)
class Engine:
    """Runs a collection's CPU-bound operations in worker processes. Every method blocks.

    `threads` is the number of cores for the task, or None for all that are idle.
    """

    executor: Executor
    limits: Limits

    def fingerprint_reference(
        self,
        source: Path,
        model_path: Path,
        staging_directory: Path,
        threads: int | None,
        control: Control,
    ) -> tuple[StagedFingerprint, StagedFile]:
        """Decode a new reference, and return its staged fingerprint and proxy."""
        function = partial(
            tasks.stage_reference, source.absolute(), model_path, staging_directory, self.limits
        )
        task = Task(function, background=True, threads=threads, input_path=source)
        return self._run_media_task(task, control)

    def fingerprint_proxy(
        self,
        proxy_path: Path,
        model_path: Path,
        staging_directory: Path,
        threads: int | None,
        control: Control,
    ) -> StagedFingerprint:
        """Decode an existing reference's proxy, and return its staged fingerprint."""
        function = partial(
            tasks.stage_fingerprint, proxy_path, model_path, staging_directory, self.limits
        )
        task = Task(function, background=True, threads=threads)
        return self._run_media_task(task, control)

    def run_search(
        self,
        source: Path,
        snapshot: Snapshot,
        scope: SearchScope,
        threads: int | None,
        control: Control,
    ) -> SearchResult:
        """Search `snapshot` for the file `source`, and return its matches of any score."""
        with self.executor.share_file(source.absolute()) as shared_path:
            function = partial(tasks.search_media_file, shared_path, snapshot, scope, self.limits)
            task = Task(function, threads=threads, input_path=shared_path)
            return self._run_media_task(task, control)

    def run_sample_search(
        self, digest: str, staging_directory: Path, snapshot: Snapshot, control: Control
    ) -> SearchResult:
        """Search the other references for excerpts of the reference `digest`."""
        sample_path = staging_directory / "sample.mp4"
        function = partial(tasks.search_reference_sample, digest, sample_path, snapshot)
        return self._run_media_task(Task(function), control)

    def run_stream_search(
        self, scope: SearchScope, handler: StreamHandler, control: Control
    ) -> None:
        """Search the stream from `handler` until EOF, and pass the results to `handler`.

        The task occupies a worker indefinitely, so it runs at background priority to avoid delaying
        other searches.
        """
        task = Task(
            partial(tasks.search_input_stream, scope, self.limits),
            background=True,
            threads=1,
            message_handler=lambda message: message.call_handler(handler),
        )
        self._run_media_task(task, control)

    def extract_stills(
        self,
        query_path: Path,
        staging_directory: Path,
        requests: Sequence[StillRequest],
        threads: int,
        control: Control,
    ) -> list[tuple[Still, Still]]:
        """Return the (query frame, reference frame) pair for each of `requests`."""
        proxy_path = staging_directory / "query.mp4"
        with self.executor.share_file(query_path.absolute()) as shared_path:
            function = partial(
                tasks.extract_still_pairs, shared_path, proxy_path, requests, self.limits
            )
            task = Task(function, threads=threads, input_path=shared_path)
            return self._run_media_task(task, control)

    def write_segment(
        self, staging_directory: Path, fingerprints: Mapping[str, StagedFingerprint]
    ) -> StagedFile:
        """Stage one segment of `fingerprints`, keyed by digest, and delete their files.

        The write runs ahead of all queued tasks, so that finished fingerprints are committed
        promptly.
        """
        paths = {digest: fingerprint.path for digest, fingerprint in fingerprints.items()}
        function = partial(tasks.stage_segment, staging_directory, paths)
        segment = self.executor.run_priority_function(function)
        for path in paths.values():
            path.unlink()
        return segment

    def merge_segments(
        self, staging_directory: Path, entries: Sequence[SegmentEntry], control: Control
    ) -> StagedFile:
        """Merge the segments of `entries`, and return the staged result."""
        function = partial(tasks.stage_merged_segment, staging_directory, entries)
        return self.executor.run_task(Task(function, background=True), control)

    def validate_model(self, model_path: Path, control: Control) -> None:
        """Raise unless a worker can load the model at `model_path` and search with it."""
        empty_snapshot = Snapshot(model_path, model_path.parent, (), 0.0)
        function = partial(tasks.warm_up_worker, empty_snapshot)
        self.executor.run_task(Task(function, background=True), control)

    def warm_up_workers(self, snapshot: Snapshot) -> None:
        """Start all workers, then load the kernels and map `snapshot` in each idle worker."""
        self.executor.broadcast_task(Task(partial(tasks.warm_up_worker, snapshot)))

    def _run_media_task(self, task: Task[Result], control: Control) -> Result:
        """Run a task that decodes media, under the stall timeout that detects a hung decoder."""
        return self.executor.run_task(replace(task, stall_timeout_s=MEDIA_STALL_TIMEOUT_S), control)
