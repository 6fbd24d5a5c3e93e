"""`cliptrace duplicates`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cliptrace.cli import output_files
from cliptrace.cli.console import (
    exit_on_failures,
    format_count,
    print_diagnostic,
    print_json,
    print_result,
    print_table,
    report_errors,
    track_progress,
)
from cliptrace.cli.options import DEFAULT_DATA, AsSingleJson, Cores, Data, MinScore, ProfileOption
from cliptrace.cli.session import open_collection
from cliptrace.core.formatting import format_interval, format_timestamp
from cliptrace.core.search_options import Modality, Profile
from cliptrace.export.csv_tables import format_duplicates_csv

if TYPE_CHECKING:
    from cliptrace.postprocessing.duplicates.records import Duplicates, File, Pair

_EVIDENCE_LABELS = {
    Modality.BOTH: "picture, sound",
    Modality.VIDEO: "picture",
    Modality.AUDIO: "sound",
}


@report_errors
def list_duplicates(
    profile: ProfileOption = Profile.BALANCED,
    min_score: MinScore = None,
    as_json: AsSingleJson = False,
    csv_path: Annotated[
        Path | None, typer.Option("--csv", metavar="FILE", help="Write a row for each pair.")
    ] = None,
    data_directory: Data = DEFAULT_DATA,
    cores: Cores = None,
) -> None:
    """List what the references share with each other.

    Add the files with `cliptrace index` first. It deletes nothing.
    """
    output_files.check_output_paths(csv_path)
    with (
        open_collection(data_directory, cores=cores) as collection,
        track_progress("Comparing") as control,
    ):
        duplicates = collection.duplicates.find(profile, min_score, control=control)
    if csv_path:
        output_files.write_output(csv_path, format_duplicates_csv(duplicates))
    if as_json:
        print_json(duplicates.to_json())
    elif not csv_path:
        _print_tables(duplicates)
    print_diagnostic(
        f"Found {format_count(len(duplicates.pairs), 'pair')}, "
        f"{format_count(len(duplicates.groups), 'group')} of the same video, "
        f"and {format_count(len(duplicates.shared), 'shared interval')}."
    )
    if duplicates.pending:
        exit_on_failures(duplicates.warnings)
    for warning in duplicates.warnings:
        print_diagnostic(warning)


def _print_tables(duplicates: "Duplicates") -> None:
    """Print the non-empty tables of pairs, groups and shared content in `duplicates`."""
    if duplicates.pairs:
        header = ["Relation", "First", "Covered", "Second", "Covered", "Evidence", "At"]
        print_table(header, [_format_pair_cells(pair) for pair in duplicates.pairs])
    else:
        print_result("No duplicates.")
    if duplicates.groups:
        print_result("")
        rows = [
            [str(number), *_format_file_cells(file), "best" if file == group.best else ""]
            for number, group in enumerate(duplicates.groups, start=1)
            for file in group.files
        ]
        print_table(["Group", "File", "Length", "Picture", "Sound", "Size", "Quality"], rows)
        print_result("")
        for number, group in enumerate(duplicates.groups, start=1):
            prefix = "" if group.best else "No best copy. "
            print_result(f"Group {number}: {prefix}{group.reason}")
    if duplicates.shared:
        print_result("")
        rows = [
            [str(number), location.reference.name, format_interval(location.start, location.end)]
            for number, content in enumerate(duplicates.shared, start=1)
            for location in content.places
        ]
        print_table(["Shared", "Reference", "At"], rows)


def _format_pair_cells(pair: "Pair") -> list[str]:
    """Return the pair's table row, which gives the intervals of its longest part only."""
    longest_part = max(pair.parts, key=lambda part: part.first_end - part.first_start)
    first = format_interval(longest_part.first_start, longest_part.first_end)
    second = format_interval(longest_part.second_start, longest_part.second_end)
    suffix = f", and {len(pair.parts) - 1} more" if len(pair.parts) > 1 else ""
    return [
        pair.relation.replace("_", " "),
        pair.first.display_name,
        f"{pair.first_share:.0%}",
        pair.second.display_name,
        f"{pair.second_share:.0%}",
        _EVIDENCE_LABELS[pair.modality],
        f"{first} = {second}{suffix}" + (pair.difference and f". {pair.difference}"),
    ]


def _format_file_cells(file: "File") -> list[str]:
    return [
        file.display_name,
        format_timestamp(file.duration),
        f"{file.width}x{file.height}" if file.width else "none",
        "yes" if file.has_sound else "none",
        f"{file.size_bytes / 1e6:.1f} MB",
    ]
