"""`cliptrace references list | edit | exclude | remove`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from cliptrace.cli.console import (
    EXIT_FAILED,
    print_diagnostic,
    print_json,
    print_table,
    report_errors,
    track_progress,
)
from cliptrace.cli.options import DEFAULT_DATA, AsJson, Data, ModalityOption
from cliptrace.cli.session import open_collection
from cliptrace.core.csv_reader import parse_timestamp
from cliptrace.core.errors import InvalidInputError, NotFoundError
from cliptrace.core.formatting import format_interval, format_timestamp
from cliptrace.core.records import Details, Exclusion, Reference
from cliptrace.core.search_options import Modality

if TYPE_CHECKING:
    from cliptrace.collection import Collection

app = typer.Typer(
    help="List, edit and remove references, and exclude intervals.", no_args_is_help=True
)

_ID_ARGUMENT = typer.Argument(metavar="ID", help="From `cliptrace references list`.")


@app.command("list")
@report_errors
def list_references(as_json: AsJson = False, data_directory: Data = DEFAULT_DATA) -> None:
    """List the references, oldest first."""
    with open_collection(data_directory) as collection:
        if as_json:
            for reference in _iterate_references(collection):
                print_json(reference.to_json())
            return
        rows = [_format_cells(reference) for reference in _iterate_references(collection)]
    print_table(["Id", "Name", "Length", "Title", "Tags"], rows)


@app.command("edit")
@report_errors
def edit_reference(
    reference_id: Annotated[str, _ID_ARGUMENT],
    title: Annotated[str | None, typer.Option("--title", help="The new title.")] = None,
    description: Annotated[
        str | None, typer.Option("--description", help="The new description.")
    ] = None,
    tags: Annotated[
        list[str] | None, typer.Option("--tag", help="Replace the tags; repeatable.")
    ] = None,
    data_directory: Data = DEFAULT_DATA,
) -> None:
    """Change a reference's title, description or tags."""
    details = Details(title, description, tuple(tags) if tags else None)
    if details == Details():
        raise InvalidInputError("Give --title, --description or --tag.")
    with open_collection(data_directory) as collection:
        reference = collection.edit(reference_id, details)
    print_diagnostic(f"Edited {reference.name}.")


@app.command("exclude")
@report_errors
def exclude_intervals(
    reference_id: Annotated[str, _ID_ARGUMENT],
    intervals: Annotated[
        list[str] | None,
        typer.Argument(metavar="START-END", help="Such as 0-12.5 or 41:10-42:00."),
    ] = None,
    modality: ModalityOption = Modality.BOTH,
    clear: Annotated[
        bool, typer.Option("--clear", help="Remove the existing exclusions first.")
    ] = False,
    data_directory: Data = DEFAULT_DATA,
) -> None:
    """Exclude intervals from matching, and list the exclusions."""
    added = [_parse_exclusion(interval, modality) for interval in intervals or ()]
    with open_collection(data_directory) as collection:
        exclusions = collection.reference(reference_id).exclusions
        if added or clear:
            retained = () if clear else exclusions
            exclusions = collection.exclude(reference_id, [*retained, *added]).exclusions
    rows = [[format_interval(item.start, item.end), item.modality] for item in exclusions]
    print_table(["Excluded", "Modality"], rows)


@app.command("remove")
@report_errors
def remove_references(
    reference_ids: Annotated[list[str], _ID_ARGUMENT], data_directory: Data = DEFAULT_DATA
) -> None:
    """Delete references, with their proxies and fingerprints.

    The original files stay, and `index` skips them unless it is given --restore.
    """
    has_failed = False
    with open_collection(data_directory) as collection:
        for reference_id in reference_ids:
            try:
                print_diagnostic(_describe_removal(collection.remove(reference_id)))
            except NotFoundError as error:
                has_failed = True
                print_diagnostic(f"{reference_id}: {error}")
        with track_progress("Purging") as control:
            collection.maintain(purge=True, control=control)
    if has_failed:
        raise typer.Exit(EXIT_FAILED)


def _format_cells(reference: Reference) -> list[str]:
    duration = format_timestamp(reference.duration)
    return [reference.id, reference.name, duration, reference.title, ", ".join(reference.tags)]


def _describe_removal(reference: Reference) -> str:
    if len(reference.paths) < 2:
        return f"Removed {reference.name}."
    return (
        f"Removed {reference.name}, the one reference of {len(reference.paths)} identical files, "
        f"which all stay on disk: {', '.join(reference.paths)}."
    )


def _parse_exclusion(text: str, modality: Modality) -> Exclusion:
    """Return the exclusion for `text`, which is START-END in seconds or timestamps."""
    start, _, end = text.partition("-")
    start_s, end_s = parse_timestamp(start), parse_timestamp(end)
    if start_s is None or end_s is None:
        raise InvalidInputError(f"{text!r} is not an interval such as 0-12.5 or 41:10-42:00.")
    return Exclusion(start_s, end_s, modality)


def _iterate_references(collection: "Collection") -> Iterator[Reference]:
    """Yield the references of every page, oldest first."""
    page = collection.references()
    yield from page.items
    while page.next_cursor:
        page = collection.references(cursor=page.next_cursor)
        yield from page.items
