"""The entry points of an ingest: adds media files, and then imports their sidecar files."""

import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from cliptrace.core.control import Control
from cliptrace.core.records import Added, Details, Failure
from cliptrace.execution.engine import Engine
from cliptrace.operations.ingest.ingester import Ingester
from cliptrace.operations.ingest.sidecars import SidecarImporter
from cliptrace.operations.maintenance.scheduler import MaintenanceScheduler
from cliptrace.storage.collection_store import Storage
from cliptrace.storage.inputs import StrPath, gather_inputs, inspect_input


def add_file(
    storage: Storage,
    engine: Engine,
    maintenance: MaintenanceScheduler,
    path: StrPath,
    *,
    details: Details,
    upload_name: str | None,
    control: Control,
) -> Added:
    """Add the file at `path`, even if its reference was deleted, and return the outcome.

    With `upload_name`, the path is not recorded and no sidecar file is read.
    """
    source = inspect_input(path)
    with storage.open_staging_directory() as staging:
        ingester = Ingester(storage, engine, staging, maintenance.request_pass, restore=True)
        added = ingester.ingest_file(source, upload_name, details, control)
    if upload_name is not None:
        return added
    return SidecarImporter(storage.catalog).import_sidecars(added)


def add_files(
    storage: Storage,
    engine: Engine,
    maintenance: MaintenanceScheduler,
    paths: StrPath | Iterable[StrPath],
    *,
    restore: bool,
    on_result: Callable[[Added | Failure], None] | None,
    control: Control,
) -> list[Added | Failure]:
    """Add the files and directories at `paths`, and return an outcome for each media file.

    `on_result` receives each outcome as soon as it is final.
    """
    results: list[Added | Failure] = []
    importer = SidecarImporter(storage.catalog)

    def report_outcomes(outcomes: Sequence[Added | Failure]) -> None:
        for outcome in outcomes:
            result = importer.import_sidecars(outcome) if isinstance(outcome, Added) else outcome
            results.append(result)
            if on_result:
                on_result(result)

    paths = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    inputs, failures = gather_inputs(paths)
    report_outcomes(failures)
    maintenance.request_pass()  # An earlier process may have been killed before its pass.
    with storage.open_staging_directory() as staging:
        ingester = Ingester(storage, engine, staging, maintenance.request_pass, restore=restore)
        ingester.ingest_files(inputs, set(map(Path, paths)), report_outcomes, control)
    return results
