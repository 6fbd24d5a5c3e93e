"""Rebuilds every segment from the proxies, and replaces the old segments in one commit."""

from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from sqlalchemy import Connection

from cliptrace.catalog import references, segments, state
from cliptrace.core.control import Control
from cliptrace.core.errors import (
    CliptraceError,
    CompletedWithDamageError,
    DamagedDataError,
    InvalidInputError,
)
from cliptrace.execution import tasks
from cliptrace.execution.batch import iterate_outcomes
from cliptrace.execution.engine import SEGMENT_BATCH_BYTES, Engine
from cliptrace.execution.tasks import StagedFingerprint
from cliptrace.operations.maintenance.garbage_collection import collect_garbage
from cliptrace.operations.maintenance.integrity import (
    describe_file_fault,
    find_file_problem,
    flag_damaged_proxies,
    format_fault,
)
from cliptrace.storage.collection_store import Storage
from cliptrace.storage.files import FileChecksum, wait_for_lock
from cliptrace.storage.inputs import inspect_input
from cliptrace.storage.staged_files import StagedFile, stage_copy


def reindex_collection(
    storage: Storage,
    engine: Engine,
    model: Path | None,
    control: Control,
    *,
    on_complete: Callable[[], None] | None = None,
) -> None:
    """Fingerprint every proxy with `model`, or the current model if None, and commit the result.

    Searches use the old segments until the commit, and a failure leaves them unchanged. On
    success, collect the old segments as garbage, then call `on_complete` without any lock held.

    A reference with a damaged proxy keeps its old fingerprints, and `CompletedWithDamageError` is
    raised after the commit. If those are damaged too, or belong to another model, nothing is
    changed: the reference would be unsearchable, and `check` would report nothing once its proxy is
    restored.
    """
    with (
        wait_for_lock(storage.directory.merge_lock, control.cancel),
        storage.pin_files(),
        storage.open_staging_directory() as staging,
    ):
        staged_model = _stage_model(storage, engine, model, staging / "model.npz", control)
        rebuild = _IndexRebuild(
            storage, replace(engine, limits=tasks.PROXY_LIMITS), staged_model, staging
        )
        pending: dict[str, FileChecksum] = {}
        while True:  # Repeat until no reference was added during the last iteration.
            rebuild.fingerprint_proxies(pending, control)
            with storage.begin_commit() as connection:
                if not (pending := rebuild.find_pending_proxies(connection)):
                    rebuild.replace_segments(connection)
                    break
    if rebuild.skipped:
        raise CompletedWithDamageError(
            "The references with a damaged proxy keep their old fingerprints. "
            "All others were reindexed.",
            list(rebuild.skipped.values()),
        )
    collect_garbage(storage)
    if on_complete:
        on_complete()


def _stage_model(
    storage: Storage, engine: Engine, model: Path | None, target: Path, control: Control
) -> StagedFile:
    """Copy `model`, or the current model if None, to `target`, and validate the copy."""
    if model is None:
        current_model = storage.ensure_model()
        if problem := find_file_problem(current_model, current_model.stem):
            raise DamagedDataError(f"The collection's model {problem}. Reindex with another.")
        staged = stage_copy(current_model, target)
        if staged.checksum.sha256 != current_model.stem:
            raise DamagedDataError(
                "The copy of the collection's model differs from it. Check the disk."
            )
        return staged
    source = inspect_input(model).path
    staged = stage_copy(source, target)
    try:
        engine.validate_model(staged.path, control)
    except DamagedDataError as error:
        raise InvalidInputError(f"The file {source.name} is not a cliptrace model.") from error
    return staged


class _IndexRebuild:
    """The staged segments of a reindex in progress, and the references that it has skipped."""

    def __init__(self, storage: Storage, engine: Engine, model: StagedFile, staging: Path) -> None:
        self._storage, self._engine, self._model, self._staging = storage, engine, model, staging
        self._digests_by_segment: dict[StagedFile, list[str]] = {}
        self._verified_segment_ids: set[str] = set()
        # A warning for each reference that stays in its old segment, by digest.
        self.skipped: dict[str, str] = {}

    def find_pending_proxies(self, connection: Connection) -> dict[str, FileChecksum]:
        """Return the proxy checksums of the references not yet processed, by digest."""
        done = {digest for digests in self._digests_by_segment.values() for digest in digests}
        done.update(self.skipped)
        return {
            digest: checksum
            for digest, checksum in references.iterate_proxy_checksums(connection)
            if digest not in done
        }

    def fingerprint_proxies(self, proxies: Mapping[str, FileChecksum], control: Control) -> None:
        """Fingerprint `proxies` in parallel, and stage one segment per `SEGMENT_BATCH_BYTES`."""
        work = [
            (digest, checksum.size_bytes, partial(self._fingerprint_proxy, digest, checksum))
            for digest, checksum in proxies.items()
        ]
        batch: dict[str, StagedFingerprint] = {}
        batch_bytes = 0
        with closing(iterate_outcomes(work, self._engine.executor.cores, control)) as outcomes:
            for count, (digest, outcome) in enumerate(outcomes, start=1):
                if isinstance(outcome, CliptraceError):
                    raise outcome
                if isinstance(outcome, str):
                    self._skip_reference(digest, outcome, control)
                else:
                    batch[digest] = outcome
                    batch_bytes += outcome.size_bytes
                if batch and (batch_bytes >= SEGMENT_BATCH_BYTES or count == len(work)):
                    staged = self._engine.write_segment(self._staging, batch)
                    self._digests_by_segment[staged] = list(batch)
                    batch, batch_bytes = {}, 0

    def replace_segments(self, connection: Connection) -> None:
        """Install the staged segments and model. Keep only old segments with skipped references."""
        old_segments = segments.list_live_segments(connection)
        old_segment_ids = segments.read_segment_ids(connection)
        kept_ids = {old_segment_ids[digest] for digest in self.skipped.keys() & old_segment_ids}
        for staged, digests in self._digests_by_segment.items():
            segment_id = self._storage.add_segment(connection, staged)
            for digest in digests:
                if not segments.move_reference(connection, digest, segment_id):
                    segments.add_tombstone(connection, segment_id, digest)
                elif old_segment_ids[digest] in kept_ids:
                    segments.add_tombstone(connection, old_segment_ids[digest], digest)
            segments.update_totals(connection, segment_id)
        for segment_id in kept_ids:
            segments.update_totals(connection, segment_id)
        self._storage.drop_segments(
            connection, [segment for segment in old_segments if segment.id not in kept_ids]
        )
        self._storage.set_model(connection, self._model)

    def _skip_reference(self, digest: str, problem: str, control: Control) -> None:
        """Flag the damaged proxy of `digest`, and keep the reference in its old segment.

        Raise `DamagedDataError` if the model is being replaced or that segment is also damaged.
        """
        directory = self._storage.directory
        proxy = directory.get_proxy_path(digest)
        flag_damaged_proxies(self._storage, [proxy])
        with self._storage.catalog.begin_read() as connection:
            if (segment := segments.find_segment(connection, digest)) is None:  # Removed meanwhile.
                return
            is_same_model = state.read_state(connection).model_sha256 == self._model.checksum.sha256
            fault = describe_file_fault(directory, connection, proxy, problem)
        if not is_same_model:
            raise DamagedDataError(
                f"Nothing was changed: a new model needs every proxy. {format_fault(fault)}"
            )
        if segment.id not in self._verified_segment_ids:
            segment_path = directory.get_segment_path(segment.id)
            if find_file_problem(segment_path, segment.checksum.sha256, control.cancel):
                raise DamagedDataError(
                    "Nothing was changed: a reference's segment and proxy are both damaged. "
                    f"{format_fault(fault)} Then reindex again."
                )
            self._verified_segment_ids.add(segment.id)
        self.skipped[digest] = format_fault(fault)

    def _fingerprint_proxy(
        self, digest: str, checksum: FileChecksum, threads: int, control: Control
    ) -> StagedFingerprint | str:
        """Return the proxy's fingerprint, or its problem if it does not match `checksum`."""
        proxy = self._storage.directory.get_proxy_path(digest)
        if problem := find_file_problem(proxy, checksum.sha256, control.cancel):
            return problem
        return self._engine.fingerprint_proxy(
            proxy, self._model.path, self._staging, threads, control
        )
