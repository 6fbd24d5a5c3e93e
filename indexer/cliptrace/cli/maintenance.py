"""`cliptrace check`, `backup` and `reindex`. All are safe while a server is running."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from cliptrace.cli.console import (
    EXIT_FAILED,
    exit_on_failures,
    format_count,
    print_diagnostic,
    print_result,
    report_errors,
    track_progress,
)
from cliptrace.cli.options import DEFAULT_DATA, Cores, Data
from cliptrace.cli.session import open_collection
from cliptrace.core.errors import CompletedWithDamageError, InvalidInputError


@contextmanager
def _report_damage() -> Iterator[None]:
    """Catch `CompletedWithDamageError`, print its warnings, and exit with `EXIT_FAILED`."""
    try:
        yield
    except CompletedWithDamageError as error:
        exit_on_failures([*(f"Warning: {warning}" for warning in error.warnings), str(error)])


@report_errors
def check_integrity(data_directory: Data = DEFAULT_DATA) -> None:
    """Verify the catalog and every file's checksum."""
    from cliptrace.operations.maintenance.integrity import format_fault

    with open_collection(data_directory) as collection, track_progress("Checking") as control:
        faults = collection.check(control=control)
        for fault in faults:
            print_result(format_fault(fault))
        if faults:
            raise typer.Exit(EXIT_FAILED)
        summary = collection.summary()
    print_result(
        f"The data directory is intact: {format_count(summary.references, 'reference')}, "
        f"{summary.hours:.2f} hours, {format_count(summary.segments, 'segment')}."
    )


@report_errors
def create_backup(
    backup_directory: Annotated[
        Path, typer.Argument(metavar="DIR", help="A new or empty directory.")
    ],
    data_directory: Data = DEFAULT_DATA,
) -> None:
    """Make a consistent copy, which is itself a data directory."""
    with (
        open_collection(data_directory) as collection,
        _report_damage(),
        track_progress("Copying") as control,
    ):
        collection.backup(backup_directory, control=control)
    print_diagnostic(f"Backed up to {backup_directory}.")


@report_errors
def rebuild_index(
    model_path: Annotated[
        Path | None,
        typer.Option(
            "--model", metavar="FILE", exists=True, dir_okay=False, help="Change to this model."
        ),
    ] = None,
    use_shipped_model: Annotated[
        bool, typer.Option("--shipped-model", help="Change to the model of this version.")
    ] = False,
    data_directory: Data = DEFAULT_DATA,
    cores: Cores = None,
) -> None:
    """Rebuild the index from the proxies."""
    if use_shipped_model:
        if model_path:
            raise InvalidInputError("Give either --model or --shipped-model.")
        from cliptrace.index.shipped_model import SHIPPED_MODEL

        model_path = SHIPPED_MODEL
    with open_collection(data_directory, cores=cores) as collection:
        with _report_damage(), track_progress("Reindexing") as control:
            collection.reindex(model_path, control=control)
        print_diagnostic(f"Reindexed {format_count(collection.summary().references, 'reference')}.")
