"""`cliptrace concepts train | detect | list`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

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
from cliptrace.cli.find import print_found_references
from cliptrace.cli.options import DEFAULT_DATA, AsJson, Cores, Data, Limit
from cliptrace.cli.session import open_collection
from cliptrace.concepts.choices import IMAGE_MODEL, WORD_MODEL, Features
from cliptrace.core.errors import InvalidInputError
from cliptrace.core.formatting import format_timestamp

app = typer.Typer(help="Train and run detectors of what references show.", no_args_is_help=True)

_MODEL_HELP = "A Hugging Face name or a directory."


@app.command("train")
@report_errors
def train_detectors(
    labels_path: Annotated[
        Path | None,
        typer.Argument(
            metavar="LABELS.csv",
            help="Columns: reference, concept, start, end. Without it, each tag is a concept.",
        ),
    ] = None,
    features: Annotated[
        Features, typer.Option("--features", help="The detectors' input features.")
    ] = Features.PRETRAINED,
    rules_path: Annotated[
        Path | None,
        typer.Option("--rules", metavar="FILE.csv", help="Columns: concept, relation, other."),
    ] = None,
    random_walk: Annotated[
        bool,
        typer.Option(
            "--random-walk/--no-random-walk", help="Propagate scores between related concepts."
        ),
    ] = False,
    agreement: Annotated[
        bool | None,
        typer.Option(
            "--agreement/--no-agreement",
            help="Fuse with the nearest concepts, and smooth over similar texts.",
        ),
    ] = None,
    related_words: Annotated[
        bool,
        typer.Option(
            "--related-words/--no-related-words",
            help="Also find a concept by words similar to its name.",
        ),
    ] = True,
    image_model: Annotated[
        str, typer.Option("--image-model", envvar="CLIPTRACE_IMAGE_MODEL", help=_MODEL_HELP)
    ] = IMAGE_MODEL,
    word_model: Annotated[
        str, typer.Option("--word-model", envvar="CLIPTRACE_WORD_MODEL", help=_MODEL_HELP)
    ] = WORD_MODEL,
    data_directory: Data = DEFAULT_DATA,
    cores: Cores = None,
) -> None:
    """Train a detector for each concept, replacing the old ones. Needs cliptrace[concepts]."""
    from cliptrace.concepts.records import Models, TrainingOptions, read_rules
    from cliptrace.text.spreadsheets import read_labels

    labels = read_labels(labels_path) if labels_path else None
    rules = read_rules(rules_path) if rules_path else ()
    options = TrainingOptions(features, random_walk, agreement, related_words, rules)
    with (
        open_collection(data_directory, cores=cores) as collection,
        track_progress("Training") as control,
    ):
        summary = collection.concepts.train(
            labels, options, models=Models(image_model, word_model), control=control
        )
    for warning in summary.warnings:
        print_diagnostic(warning)
    print_diagnostic(
        f"Trained {format_count(len(summary.concepts), 'concept')}. Next: cliptrace concepts detect"
    )


@app.command("detect")
@report_errors
def detect_concepts(data_directory: Data = DEFAULT_DATA, cores: Cores = None) -> None:
    """Score the references that the detectors have not scored yet."""
    with (
        open_collection(data_directory, cores=cores) as collection,
        track_progress("Detecting") as control,
    ):
        summary = collection.concepts.detect(control=control)
    print_diagnostic(f"Scored {format_count(summary.references, 'reference')}.")
    exit_on_failures(summary.warnings)


@app.command("list")
@report_errors
def list_concepts(
    concept: Annotated[
        str | None, typer.Argument(metavar="CONCEPT", help="List the references that show it.")
    ] = None,
    reference_id: Annotated[
        str | None,
        typer.Option("--reference", metavar="ID", help="List what this reference shows."),
    ] = None,
    limit: Limit = 20,
    as_json: AsJson = False,
    data_directory: Data = DEFAULT_DATA,
) -> None:
    """List the concepts, the references that show one, or what one reference shows."""
    if concept and reference_id:
        raise InvalidInputError("Give either CONCEPT or --reference, not both.")
    with open_collection(data_directory) as collection:
        if concept:
            page = collection.concepts.showing(concept, limit=limit)
            print_found_references(page.items, as_json)
            return
        if reference_id:
            detections = collection.concepts.seen_in(reference_id)[:limit]
            documents, header = list(map(asdict, detections)), ["Concept", "Score", "Time"]
            rows = [
                [detection.concept, f"{detection.score:.2f}", format_timestamp(detection.time)]
                for detection in detections
            ]
        else:
            concepts = collection.concepts.listed()
            documents, header = list(map(asdict, concepts)), ["Concept", "Examples", "Keyframes"]
            rows = [[item.name, str(item.examples), str(item.keyframes)] for item in concepts]
    if as_json:
        for document in documents:
            print_json(document)
    else:
        print_table(header, rows)
