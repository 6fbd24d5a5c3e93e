"""`Collection`, the facade that the CLI and the HTTP API use. Each method calls one operation."""

import os
from collections.abc import Callable, Generator, Iterable, Sequence
from datetime import timedelta
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, Self

from cliptrace.core.control import Control
from cliptrace.core.limits import Limits
from cliptrace.core.records import (
    Added,
    Calibration,
    Details,
    Exclusion,
    Failure,
    Fault,
    Page,
    Reference,
    ReferenceLabel,
    Run,
    RunMatch,
    Searched,
    Summary,
)
from cliptrace.core.search_options import SearchOptions
from cliptrace.execution.engine import Engine
from cliptrace.execution.executor import Executor
from cliptrace.execution.local.executor import LocalExecutor
from cliptrace.operations import calibration, references, runs
from cliptrace.operations.duplicates.finder import DuplicateFinder
from cliptrace.operations.ingest.add import add_file, add_files
from cliptrace.operations.maintenance.backup import create_backup
from cliptrace.operations.maintenance.integrity import check_integrity
from cliptrace.operations.maintenance.reindex import reindex_collection
from cliptrace.operations.maintenance.scheduler import MaintenanceScheduler
from cliptrace.operations.reference_samples import SampleSearcher
from cliptrace.operations.search import Searcher
from cliptrace.operations.stream_search import watch_stream
from cliptrace.operations.summary import read_summary
from cliptrace.operations.verdicts import VerdictOperations
from cliptrace.operations.warm_up import warm_up_collection
from cliptrace.storage.collection_store import open_storage
from cliptrace.storage.inputs import StrPath
from cliptrace.text.records import Found

if TYPE_CHECKING:
    from cliptrace.operations.concepts import ConceptOperations
    from cliptrace.operations.transcripts import TextOperations

_LIMITS, _CONTROL, _DETAILS, _OPTIONS = Limits(), Control(), Details(), SearchOptions()


class Collection:
    """The references in one data directory, and the runs that searched them.

    Methods block and are thread-safe, and any number of processes may share a directory. A
    method's changes are durable when it returns. Closing the collection closes its `executor`.

    `database_url` (or CLIPTRACE_DATABASE_URL) selects a catalog outside the directory. Runs expire
    after `run_retention`, or never if it is None. `upkeep` enables background maintenance; without
    it, only `maintain` merges segments.

    `duplicates` finds the content that references share, and `verdicts` records match reviews.
    """

    def __init__(
        self,
        data: StrPath,
        *,
        create: bool = True,
        limits: Limits = _LIMITS,
        executor: Executor | None = None,
        database_url: str | None = None,
        run_retention: timedelta | None = None,
        upkeep: bool = True,
    ) -> None:
        database_url = database_url or os.environ.get("CLIPTRACE_DATABASE_URL")
        self._storage = open_storage(Path(data), create=create, database_url=database_url)
        self.directory, self.catalog = self._storage.directory, self._storage.catalog
        self.executor = executor or LocalExecutor(kernel_cache=self.directory.kernels)
        self._engine = Engine(self.executor, limits)
        sample_searcher = SampleSearcher(self._storage, self._engine)
        self._create_searcher = partial(Searcher, self._storage, self._engine, sample_searcher)
        self._maintenance = MaintenanceScheduler(
            self._storage, self._engine, run_retention, background=upkeep
        )
        self.duplicates = DuplicateFinder(self._storage, self._engine)
        self.verdicts = VerdictOperations(self.catalog)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, exception_type: object, *_exception: object) -> None:
        self.close(wait=exception_type is None)

    def close(self, *, wait: bool = True) -> None:
        """Stop background maintenance and the workers, and close the catalog.

        With `wait`, first finish an amount of merge work proportional to the bytes added.
        """
        try:
            self._maintenance.close(wait=wait)
        finally:
            self.executor.close()
            self.catalog.close()

    def add(
        self,
        path: StrPath,
        details: Details = _DETAILS,
        *,
        name: str | None = None,
        control: Control = _CONTROL,
    ) -> Added:
        """Add the file at `path` as a reference, even if its reference was deleted earlier.

        If `name` is given, `path` is not recorded. If a reference with the same content exists,
        `details` only fill empty fields and add tags, and a missing or damaged proxy is rebuilt.
        """
        return add_file(
            self._storage,
            self._engine,
            self._maintenance,
            path,
            details=details,
            upload_name=name,
            control=control,
        )

    def add_all(
        self,
        paths: StrPath | Iterable[StrPath],
        *,
        restore: bool = False,
        on_result: Callable[[Added | Failure], None] | None = None,
        control: Control = _CONTROL,
    ) -> list[Added | Failure]:
        """Add files and directories on all cores, and return an outcome for each file.

        Finished files are kept if the call is interrupted. A file whose reference was deleted
        gives `Skipped`, a kind of `Failure`, unless `restore` is true.
        """
        return add_files(
            self._storage,
            self._engine,
            self._maintenance,
            paths,
            restore=restore,
            on_result=on_result,
            control=control,
        )

    def search(
        self,
        path: StrPath,
        options: SearchOptions = _OPTIONS,
        *,
        name: str | None = None,
        owner: str | None = None,
        run_id: str | None = None,
        control: Control = _CONTROL,
    ) -> Run:
        """Search the file at `path` for copies of references, and return the stored run.

        At most one run is stored for each `run_id`.
        """
        searcher = self._create_searcher(options)
        return searcher.search_file(path, control, name=name, owner=owner, run_id=run_id)

    def search_all(
        self,
        paths: StrPath | Iterable[StrPath],
        options: SearchOptions = _OPTIONS,
        *,
        control: Control = _CONTROL,
    ) -> Generator[Searched | Failure, None, None]:
        """Search files and directories on all cores, and yield each outcome as it completes."""
        return self._create_searcher(options).search_files(paths, control)

    def watch(
        self,
        source: BinaryIO,
        on_match: Callable[[RunMatch], None],
        options: SearchOptions = _OPTIONS,
        *,
        on_warning: Callable[[str], None] | None = None,
        control: Control = _CONTROL,
    ) -> None:
        """Search a stream, and call `on_match` with each match as it ends. No run is stored."""
        watch_stream(self._create_searcher(options), source, on_match, on_warning, control)

    def report(
        self,
        searched: Sequence[Searched],
        *,
        remark: str | None = None,
        control: Control = _CONTROL,
    ) -> str:
        """Return a self-contained HTML report of `searched`. The query files are read again."""
        from cliptrace.operations.reports import build_report

        return build_report(self._storage, self._engine, searched, remark, control)

    def reference(self, reference_id: str) -> Reference:
        """Return the reference with `reference_id`, or raise `NotFoundError`."""
        return references.get_reference(self.catalog, reference_id)

    def references(self, *, cursor: str | None = None, limit: int = 100) -> Page[Reference]:
        """Return up to `limit` references after `cursor`, oldest first."""
        return references.list_references(self.catalog, cursor, limit)

    def find(
        self, query: str, *, cursor: str | None = None, limit: int = 100, concepts: bool = True
    ) -> Page[Found]:
        """Return up to `limit` references after `cursor`, ranked by relevance to `query`.

        The ranking uses each reference's text and, if `concepts` is true, the visual concepts
        detected in its video.
        """
        from cliptrace.operations.text_search import find_references

        return find_references(self.catalog, query, cursor, limit, use_concepts=concepts)

    @cached_property
    def words(self) -> "TextOperations":
        """The operations on descriptions, subtitles and speech."""
        from cliptrace.operations.transcripts import TextOperations

        return TextOperations(self._storage, self._engine)

    @cached_property
    def concepts(self) -> "ConceptOperations":
        """The operations that train and run detectors of visual concepts."""
        from cliptrace.operations.concepts import ConceptOperations

        return ConceptOperations(self._storage, self._engine)

    def get_short_name(self, reference: ReferenceLabel) -> str:
        """Return the stem of the reference's name, or its path if another has the same stem."""
        return references.get_short_name(self.catalog, reference)

    def proxy(self, reference_id: str) -> Path:
        """Return the path of the reference's proxy, a small MP4 that a browser can play."""
        return references.get_proxy_path(self._storage, reference_id)

    def edit(self, reference_id: str, details: Details) -> Reference:
        """Store the fields of `details` that are not None, and return the updated reference."""
        return references.edit_reference(self.catalog, reference_id, details)

    def exclude(self, reference_id: str, exclusions: Sequence[Exclusion]) -> Reference:
        """Replace the exclusions of `reference_id`, and return the updated reference.

        `exclusions` are the intervals for which no match or duplicate is reported.
        """
        return references.set_exclusions(self.catalog, reference_id, exclusions)

    def remove(self, reference_id: str) -> Reference:
        """Delete the reference with `reference_id`, and return the deleted record.

        The reference's stored files are deleted once no search uses them. Later calls to `add_all`
        skip files with the same content. The reference's details are erased from jobs and queued
        webhook events.
        """
        return references.remove_reference(self._storage, self._maintenance, reference_id)

    def run(self, run_id: str, *, owner: str | None = None) -> Run:
        """Return a stored run. With `owner`, another owner's run raises `NotFoundError`."""
        return runs.get_run(self.catalog, run_id, owner)

    def runs(
        self, *, owner: str | None = None, cursor: str | None = None, limit: int = 100
    ) -> Page[Run]:
        """Return up to `limit` runs after `cursor`, newest first: all, or only `owner`'s."""
        return runs.list_runs(self.catalog, owner, cursor, limit)

    def summary(self) -> Summary:
        """Return the collection's counts, index size and thresholds."""
        return read_summary(self.catalog)

    def warm_up(self) -> None:
        """Prepare the workers to search at full speed, and start background maintenance."""
        warm_up_collection(self._storage, self._engine, self._maintenance)

    def maintain(self, *, purge: bool = False, control: Control = _CONTROL) -> None:
        """Run every merge that is due. With `purge`, drop deleted references from every segment."""
        self._maintenance.run_pass(control, purge=purge)

    def check(self, *, control: Control = _CONTROL) -> Sequence[Fault]:
        """Verify the catalog and the checksum of every file, and return the faults."""
        return check_integrity(self._storage, control)

    def backup(self, target: StrPath, *, control: Control = _CONTROL) -> None:
        """Write a verified copy of the data directory to `target`, which must be new or empty.

        If any file is damaged, copy the undamaged files and then raise `CompletedWithDamageError`.
        """
        create_backup(self._storage, Path(target), control)

    def reindex(self, model: StrPath | None = None, *, control: Control = _CONTROL) -> None:
        """Rebuild the index from the proxies, with `model` if it is given.

        If any proxy is damaged, complete the rebuild and then raise `CompletedWithDamageError`.
        """
        path, on_complete = Path(model) if model else None, self._maintenance.request_pass
        reindex_collection(self._storage, self._engine, path, control, on_complete=on_complete)

    def calibrate(
        self, paths: StrPath | Iterable[StrPath], *, apply: bool = True, control: Control = _CONTROL
    ) -> Calibration:
        """Return thresholds that exceed the false alarm scores of the clips in `paths`.

        The clips must contain no copy of a reference. If `apply` is true, store the thresholds.
        """
        return calibration.calibrate_thresholds(self._create_searcher, paths, control, apply=apply)

    def reset_thresholds(self) -> None:
        """Restore the default thresholds."""
        calibration.reset_thresholds(self.catalog)
