"""`cliptrace find` and `cliptrace transcribe`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from cliptrace.cli.console import (
    exit_on_failures,
    format_count,
    print_diagnostic,
    print_json,
    print_table,
    report_errors,
    track_progress,
)
from cliptrace.cli.options import DEFAULT_DATA, AsJson, Cores, Data, Limit
from cliptrace.cli.session import open_collection
from cliptrace.core.formatting import format_timestamp
from cliptrace.text.tasks import SPEECH_MODEL

if TYPE_CHECKING:
    from cliptrace.text.records import Found


@report_errors
def find_references(
    words: Annotated[list[str], typer.Argument(metavar="WORDS", help="Words, or a sentence.")],
    as_json: AsJson = False,
    limit: Limit = 20,
    use_concepts: Annotated[
        bool, typer.Option("--concepts/--no-concepts", help="Also rank by the concepts detected.")
    ] = True,
    data_directory: Data = DEFAULT_DATA,
) -> None:
    """Find references by what is written, said or shown in them."""
    with open_collection(data_directory) as collection:
        page = collection.find(" ".join(words), limit=limit, concepts=use_concepts)
        print_found_references(page.items, as_json)


@report_errors
def transcribe_references(
    reference_ids: Annotated[
        list[str] | None,
        typer.Argument(metavar="ID", help="These references, even if they already have text."),
    ] = None,
    model: Annotated[
        str,
        typer.Option(
            "--model",
            envvar="CLIPTRACE_SPEECH_MODEL",
            help="Whisper: a Hugging Face name or a directory.",
        ),
    ] = SPEECH_MODEL,
    language: Annotated[
        str | None,
        typer.Option("--language", metavar="CODE", help="Such as en. Otherwise it is detected."),
    ] = None,
    data_directory: Data = DEFAULT_DATA,
    cores: Cores = None,
) -> None:
    """Transcribe the references that have no subtitles. Needs cliptrace[speech]."""
    with (
        open_collection(data_directory, cores=cores) as collection,
        track_progress("Transcribing") as control,
    ):
        summary = collection.words.transcribe(
            reference_ids or None, model=model, language=language, control=control
        )
    print_diagnostic(
        f"Transcribed {format_count(summary.references, 'reference')}; "
        f"{summary.with_speech} had speech."
    )
    exit_on_failures(summary.warnings)


def print_found_references(items: Sequence["Found"], as_json: bool) -> None:
    """Print ranked references as JSON lines or as a table."""
    if as_json:
        for item in items:
            print_json(item.to_json())
    elif items:
        header = ["Id", "Name", "Score", "Time", "Snippet"]
        print_table(header, [_format_cells(item) for item in items])
    else:
        print_diagnostic("Nothing was found.")


def _format_cells(item: "Found") -> list[str]:
    timestamp = "" if item.time is None else format_timestamp(item.time)
    return [item.id, item.name, f"{item.score:.2f}", timestamp, item.snippet]
