"""Schedules the stages of an ingest: hash, look up, fingerprint into staging, and commit."""

import time
from collections import deque
from collections.abc import Callable, Container, Iterable, Sequence
from functools import partial
from pathlib import Path

from cliptrace.core.control import Control
from cliptrace.core.errors import CancelledError, CliptraceError, ConflictError
from cliptrace.core.names import normalize_tags
from cliptrace.core.records import Added, Details, Failure, Skipped
from cliptrace.execution.batch import Batch
from cliptrace.execution.engine import SEGMENT_BATCH_BYTES, Engine
from cliptrace.operations.batches import is_fatal_to_ingest
from cliptrace.operations.ingest.commit import commit_segment
from cliptrace.operations.ingest.content import Content, StagedContent
from cliptrace.operations.ingest.known_content import KnownContentResolver
from cliptrace.operations.maintenance.integrity import compute_input_checksum
from cliptrace.storage.collection_store import Storage
from cliptrace.storage.files import FileChecksum
from cliptrace.storage.inputs import InputFile, inspect_input

# A crash loses at most this much finished work. A shorter interval makes more segments to merge.
COMMIT_INTERVAL_S = 30.0

_OutcomeCallback = Callable[[Sequence[Added | Failure]], None]


class Ingester:
    """The state of one ingest. After each commit, `on_commit` receives the fingerprints' bytes.

    Content whose reference was deleted is skipped, unless `restore` is true.
    """

    def __init__(
        self,
        storage: Storage,
        engine: Engine,
        staging: Path,
        on_commit: Callable[[int], None],
        *,
        restore: bool,
    ) -> None:
        self._storage, self._engine, self._staging = storage, engine, staging
        self._on_commit, self._restore = on_commit, restore
        self._model = storage.ensure_model()
        self._resolver = KnownContentResolver(storage, restore=restore)
        self._uncommitted: dict[str, Content] = {}
        self._staged: list[StagedContent] = []
        self._staged_bytes = 0

    def ingest_file(
        self, source: InputFile, upload_name: str | None, details: Details, control: Control
    ) -> Added:
        """Ingest `source` in a commit of its own, and return its outcome. Any error is raised."""
        normalize_tags(details.tags or ())  # Reject an invalid tag before any work is done.
        checksum = compute_input_checksum(source.path, control)
        content = Content(checksum, [source], upload_name, details)
        outcomes = self._resolver.resolve_content(content)
        (outcome,) = outcomes or self._commit_contents(
            [self._stage_content(content, None, control)]
        )
        if isinstance(outcome, Skipped):
            raise outcome.error
        return outcome

    def ingest_files(
        self,
        inputs: Iterable[InputFile],
        named_paths: Container[Path],
        on_outcomes: _OutcomeCallback,
        control: Control,
    ) -> None:
        """Ingest `inputs` on all cores, largest first, and pass the outcomes to `on_outcomes`.

        Finished files are committed even after an error or a cancellation. An unchanged file's
        proxy is verified if its stat signature has changed or the file is one of `named_paths`.
        Any other unchanged file costs only a few `stat` calls.
        """
        pending = self._select_pending_inputs(inputs, named_paths, on_outcomes, control)
        queue = deque(sorted(pending, key=lambda item: -item[0].size_bytes))
        total_bytes = sum(source.size_bytes for source, _ in queue)
        cores = self._engine.executor.cores
        try:
            with Batch[Content, StagedContent](cores, total_bytes, control) as batch:
                while queue or batch.is_busy:
                    if queue and batch.has_capacity:
                        on_outcomes(self._submit_input(*queue.popleft(), batch, control))
                    completed = batch.collect_outcomes(block=not (queue and batch.has_capacity))
                    on_outcomes(self._handle_completed_items(completed))
                    if self._is_commit_due():
                        on_outcomes(self._flush_staged_contents())
        finally:
            on_outcomes(self._flush_staged_contents())

    def _select_pending_inputs(
        self,
        inputs: Iterable[InputFile],
        named_paths: Container[Path],
        on_outcomes: _OutcomeCallback,
        control: Control,
    ) -> list[tuple[InputFile, FileChecksum | None]]:
        """Return the `inputs` that need processing, each with its checksum if known.

        Pass the outcomes of skipped and up-to-date inputs to `on_outcomes`.
        """
        pending: list[tuple[InputFile, FileChecksum | None]] = []
        for source in inputs:
            if control.cancelled:
                raise CancelledError
            known = self._resolver.find_unchanged_source(source)
            if known is None:
                pending.append((source, None))
            elif isinstance(known, Skipped):
                on_outcomes([known])
            elif source.path not in named_paths and self._resolver.is_up_to_date(known, source):
                on_outcomes([Added(source.path, known, created=False)])
            else:
                pending.append((source, FileChecksum(known.size_bytes, known.digest)))
        return pending

    def _submit_input(
        self,
        source: InputFile,
        checksum: FileChecksum | None,
        batch: Batch[Content, StagedContent],
        control: Control,
    ) -> Sequence[Added | Failure]:
        """Submit `source` to `batch` if its content needs fingerprinting.

        Return the outcomes of `source` if its content is already known or cannot be hashed, and
        otherwise an empty list.
        """
        try:
            content = Content(checksum or compute_input_checksum(source.path, control), [source])
        except CancelledError:
            return []  # `batch` raises it after it has returned the completed items.
        except CliptraceError as error:
            batch.skip_item(source.size_bytes)
            return source.list_failures(error)
        if identical := self._uncommitted.get(content.digest):
            identical.inputs.append(source)
            batch.skip_item(source.size_bytes)
            return []
        if outcomes := self._resolver.resolve_content(content):
            batch.skip_item(source.size_bytes)
            return outcomes
        self._uncommitted[content.digest] = content
        batch.submit_item(content, source.size_bytes, partial(self._stage_content, content))
        return []

    def _stage_content(
        self, content: Content, threads: int | None, control: Control
    ) -> StagedContent:
        """Write the fingerprint and proxy of `content` to the staging directory. Return both."""
        source = content.inputs[0]
        fingerprint, proxy = self._engine.fingerprint_reference(
            source.path, self._model, self._staging, threads, control
        )
        if inspect_input(source.path).stat_signature != source.stat_signature:
            raise ConflictError(
                "The file changed while it was read. Add it again when it is complete."
            )
        return StagedContent(content, fingerprint, proxy, time.monotonic())

    def _handle_completed_items(
        self, completed: Sequence[tuple[Content, StagedContent | CliptraceError]]
    ) -> list[Failure]:
        """Queue the staged contents in `completed`, and return failures for the failed items.

        The staged contents are queued before a fatal error is raised, so that the next commit
        includes them.
        """
        staged = [outcome for _, outcome in completed if isinstance(outcome, StagedContent)]
        self._staged += staged
        self._staged_bytes += sum(each.fingerprint.size_bytes for each in staged)
        failures = []
        for content, outcome in completed:
            if isinstance(outcome, CliptraceError):
                if is_fatal_to_ingest(outcome):
                    raise outcome
                for source in self._uncommitted.pop(content.digest).inputs:
                    failures += source.list_failures(outcome)
        return failures

    def _is_commit_due(self) -> bool:
        """Return whether the queued contents fill a segment or have waited `COMMIT_INTERVAL_S`."""
        waited_s = time.monotonic() - self._staged[0].staged_at_s if self._staged else 0
        return self._staged_bytes >= SEGMENT_BATCH_BYTES or waited_s >= COMMIT_INTERVAL_S

    def _flush_staged_contents(self) -> list[Added | Skipped]:
        """Commit the queued contents, if there are any, and return their outcomes."""
        contents, self._staged, self._staged_bytes = self._staged, [], 0
        for staged in contents:
            del self._uncommitted[staged.content.digest]
        return self._commit_contents(contents) if contents else []

    def _commit_contents(self, contents: Sequence[StagedContent]) -> list[Added | Skipped]:
        """Write one segment of `contents`, commit it, and return an outcome for each input."""
        fingerprints = {staged.content.digest: staged.fingerprint for staged in contents}
        segment = self._engine.write_segment(
            self._staging, {digest: fingerprints[digest] for digest in sorted(fingerprints)}
        )
        outcomes = commit_segment(
            self._storage, segment, contents, self._model.stem, restore=self._restore
        )
        self._on_commit(sum(fingerprint.size_bytes for fingerprint in fingerprints.values()))
        return outcomes
