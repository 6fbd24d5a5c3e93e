"""`cliptrace compare`."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from cliptrace.cli import match_table, output_files
from cliptrace.cli.console import (
    print_diagnostic,
    print_json,
    print_result,
    print_table,
    report_errors,
    track_progress,
)
from cliptrace.cli.options import (
    AsJson,
    Cores,
    MinDuration,
    MinScore,
    ModalityOption,
    ProfileOption,
    ReportPath,
)
from cliptrace.cli.session import start_local_executor
from cliptrace.core.records import Coverage
from cliptrace.core.search_options import Modality, Profile, SearchOptions


@report_errors
def compare_files(
    query: Annotated[
        Path, typer.Argument(metavar="QUERY", readable=False, help="The suspected copy.")
    ],
    reference: Annotated[
        Path, typer.Argument(metavar="REFERENCE", readable=False, help="The original.")
    ],
    profile: ProfileOption = Profile.BALANCED,
    min_score: MinScore = None,
    modality: ModalityOption = Modality.BOTH,
    min_duration_s: MinDuration = 0.0,
    as_json: AsJson = False,
    report_path: ReportPath = None,
    cores: Cores = None,
    # Accepted and ignored, so that a script can pass it to every command.
    _data_directory: Annotated[Path | None, typer.Option("--data", hidden=True)] = None,
) -> None:
    """Find where one file copies another. It needs no data directory."""
    options = SearchOptions(profile, min_score, (), modality, min_duration_s)
    output_files.check_suffix(report_path, *output_files.HTML_SUFFIXES)
    output_files.check_output_paths(report_path)
    with (
        TemporaryDirectory(prefix="cliptrace-") as kernel_cache,
        start_local_executor(Path(kernel_cache), cores, [query]) as executor,
        track_progress("Comparing") as control,
    ):
        from cliptrace.collection import comparison

        result = comparison.compare(
            query, reference, options, report=bool(report_path), executor=executor, control=control
        )
    for warning in result.run.warnings:
        print_diagnostic(warning)
    if report_path and result.report:
        output_files.write_output(report_path, result.report)
    if as_json:
        print_json(result.to_json())
    elif result.run.matches:
        print_table(match_table.COLUMNS, match_table.format_rows(result.run))
    else:
        label = match_table.COVERAGE_LABELS.get(result.run.coverage or Coverage.FULL, "no match")
        print_result(f"{label.capitalize()}. {result.explanation}")
