"""`cliptrace runs list | show | confirm | dismiss | reopen | truth`."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from cliptrace.cli import match_table, output_files
from cliptrace.cli.console import print_diagnostic, print_json, print_table, report_errors
from cliptrace.cli.options import DEFAULT_DATA, AsJson, Data, Limit
from cliptrace.cli.session import open_collection
from cliptrace.core.records import Coverage, Run, Verdict

app = typer.Typer(help="Show past searches, and record verdicts on matches.", no_args_is_help=True)

RunId = Annotated[str, typer.Argument(metavar="RUN", help="From `cliptrace runs list`.")]


@app.command("list")
@report_errors
def list_runs(
    limit: Limit = 50, as_json: AsJson = False, data_directory: Data = DEFAULT_DATA
) -> None:
    """List the latest runs, newest first."""
    with open_collection(data_directory) as collection:
        runs = collection.runs(limit=limit).items
    if as_json:
        for run in runs:
            print_json(run.to_json())
    else:
        header = ["Id", "Time (UTC)", "Query", "Matches", "Judged"]
        print_table(header, [_format_cells(run) for run in runs])


@app.command("show")
@report_errors
def show_run(run_id: RunId, as_json: AsJson = False, data_directory: Data = DEFAULT_DATA) -> None:
    """List a run's matches, with their numbers and verdicts."""
    with open_collection(data_directory) as collection:
        run = collection.run(run_id)
    if as_json:
        print_json(run.to_json())
    else:
        rows = [
            [str(number), match.verdict or "", *match_table.format_cells(match)]
            for number, match in enumerate(run.matches, start=1)
        ]
        rows += [["", "", *row] for row in match_table.format_rows(run)[len(rows) :]]
        print_table(["Match", "Verdict", *match_table.COLUMNS], rows)
        for warning in run.warnings:
            print_diagnostic(warning)


def _create_verdict_command(verdict: Verdict | None) -> Callable[..., None]:
    """Return a command that sets one match's verdict to `verdict`, or clears it for None."""

    @report_errors
    def record_verdict(
        run_id: RunId,
        match_number: Annotated[int, typer.Argument(metavar="MATCH", help="Its number, from 1.")],
        data_directory: Data = DEFAULT_DATA,
    ) -> None:
        index = match_number - 1
        with open_collection(data_directory) as collection:
            match = collection.verdicts.record(run_id, index, verdict).matches[index]
        print_diagnostic(f"The match with {match.reference.name} is {verdict or 'open'}.")

    return record_verdict


app.command("confirm", help="Record that a match is a copy.")(
    _create_verdict_command(Verdict.CONFIRMED)
)
app.command("dismiss", help="Record that a match is not a copy.")(
    _create_verdict_command(Verdict.DISMISSED)
)
app.command("reopen", help="Clear a match's verdict.")(_create_verdict_command(None))


@app.command("truth")
@report_errors
def export_truth(
    output_path: Annotated[Path, typer.Argument(metavar="FILE.csv", readable=False)],
    data_directory: Data = DEFAULT_DATA,
) -> None:
    """Write all verdicts as truth for `cliptrace evaluate`."""
    output_files.check_output_paths(output_path)
    with open_collection(data_directory) as collection:
        output_files.write_output(output_path, collection.verdicts.truth())


def _format_cells(run: Run) -> list[str]:
    verdict_count = sum(match.verdict is not None for match in run.matches)
    created_at = f"{run.created_at:%Y-%m-%d %H:%M:%S}"
    label = match_table.COVERAGE_LABELS.get(run.coverage or Coverage.FULL)
    match_count = f"{len(run.matches)} ({label})" if label else str(len(run.matches))
    return [run.id, created_at, run.query.name, match_count, str(verdict_count)]
