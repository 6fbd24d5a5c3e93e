"""`cliptrace index`."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cliptrace.cli.console import (
    EXIT_FAILED,
    NO_MEDIA_MESSAGE,
    format_count,
    print_diagnostic,
    print_file_diagnostic,
    report_errors,
    track_progress,
)
from cliptrace.cli.options import DEFAULT_DATA, Cluster, Cores, Data, Paths
from cliptrace.cli.session import open_collection
from cliptrace.core.records import Added, Failure, Skipped

if TYPE_CHECKING:
    from cliptrace.collection import Collection


@report_errors
def index_references(
    paths: Paths,
    metadata_path: Annotated[
        Path | None,
        typer.Option(
            "--metadata", metavar="FILE.csv", help="Columns: file, title, description, tags."
        ),
    ] = None,
    restore: Annotated[
        bool, typer.Option("--restore", help="Also add the files whose references were deleted.")
    ] = False,
    data_directory: Data = DEFAULT_DATA,
    cores: Cores = None,
    cluster: Cluster = None,
) -> None:
    """Add references. A second run skips the indexed files, and updates their text."""
    descriptions = []
    if metadata_path:
        from cliptrace.text.spreadsheets import read_descriptions

        descriptions = read_descriptions(metadata_path)
    with open_collection(
        data_directory, create=True, cores=cores, input_paths=paths, cluster=cluster
    ) as collection:
        failure_count = index_paths(collection, paths, restore=restore)
        for warning in collection.words.describe(descriptions) if descriptions else ():
            print_diagnostic(warning)
    if failure_count:
        raise typer.Exit(EXIT_FAILED)


def index_paths(collection: "Collection", paths: Sequence[Path], *, restore: bool = False) -> int:
    """Add the files under `paths`, print progress and a summary, and return the failure count."""
    counts: Counter[str] = Counter()

    def report_result(result: Added | Failure) -> None:
        if isinstance(result, Skipped):
            counts["skipped"] += 1
            return
        if isinstance(result, Failure):
            counts["failed"] += 1
            print_file_diagnostic(result.path, result.error)
            return
        counts["added" if result.created else "existing"] += 1
        for warning in result.warnings:
            print_file_diagnostic(result.path, warning)

    try:
        with track_progress("Indexing") as control:
            collection.add_all(paths, restore=restore, on_result=report_result, control=control)
        if not counts:
            print_diagnostic(NO_MEDIA_MESSAGE)
    finally:
        summary = (
            f"Added {format_count(counts['added'], 'reference')}; "
            f"{counts['existing']} already in, {counts['failed']} failed."
        )
        if counts["skipped"]:
            summary += (
                f" Skipped {format_count(counts['skipped'], 'file')} of deleted references, "
                "which `cliptrace index --restore` adds again."
            )
        print_diagnostic(summary)
    return counts["failed"]
