"""Compares two files, through a temporary collection that contains only the reference."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from cliptrace.catalog.database import build_sqlite_url
from cliptrace.collection.facade import Collection
from cliptrace.core.control import Control
from cliptrace.core.errors import CancelledError, CliptraceError, StorageError
from cliptrace.core.records import Searched
from cliptrace.core.search_options import SearchOptions
from cliptrace.execution.executor import Executor
from cliptrace.operations.comparison import Comparison, build_comparison
from cliptrace.storage.data_directory import DataDirectory
from cliptrace.storage.inputs import StrPath, inspect_input

_CONTROL, _OPTIONS = Control(), SearchOptions()


def compare(
    query: StrPath,
    reference: StrPath,
    options: SearchOptions = _OPTIONS,
    *,
    report: bool = False,
    executor: Executor | None = None,
    control: Control = _CONTROL,
) -> Comparison:
    """Return the intervals in which `query` copies `reference`.

    If there is no match, the result includes an explanation. With `report`, the result includes an
    HTML report. `executor` is closed and all temporary files are deleted before returning.
    """
    for path in (query, reference):
        with _prefix_errors_with_path(path):
            inspect_input(path)
    with TemporaryDirectory(prefix="cliptrace-") as directory:
        # Without an explicit URL, CLIPTRACE_DATABASE_URL would put the reference in a real catalog.
        url = build_sqlite_url(DataDirectory(Path(directory)).catalog).render_as_string()
        with Collection(directory, executor=executor, database_url=url, upkeep=False) as collection:
            with _prefix_errors_with_path(reference):
                added = collection.add(reference, control=control.scale_progress(0, 0.5))
            with _prefix_errors_with_path(query):
                unfiltered = SearchOptions(options.profile, min_score=0, modality=options.modality)
                run = collection.search(query, unfiltered, control=control.scale_progress(0.5, 1))
            comparison = build_comparison(run, added, options)
            if not report:
                return comparison
            html = collection.report(
                [Searched(Path(query), comparison.run)],
                remark=comparison.explanation,
                control=control.scale_progress(1, 1),
            )
            return replace(comparison, report=html)


@contextmanager
def _prefix_errors_with_path(path: StrPath) -> Iterator[None]:
    """Prefix `path` to the message of a `CliptraceError` that the block raises.

    `CancelledError` and `StorageError` propagate unchanged, because the input file does not cause
    them.
    """
    try:
        yield
    except (CancelledError, StorageError):
        raise
    except CliptraceError as error:
        raise type(error)(f"{path}: {error}") from error
