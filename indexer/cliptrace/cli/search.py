"""`cliptrace search`."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cliptrace.cli import match_table, output_files
from cliptrace.cli.console import (
    EXIT_FAILED,
    NO_MEDIA_MESSAGE,
    Table,
    format_count,
    print_diagnostic,
    print_file_diagnostic,
    print_json,
    report_errors,
    track_progress,
)
from cliptrace.cli.options import (
    DEFAULT_DATA,
    AsJson,
    Cluster,
    Cores,
    Data,
    MinDuration,
    MinScore,
    ModalityOption,
    Paths,
    ProfileOption,
    ReportPath,
)
from cliptrace.cli.session import open_collection
from cliptrace.core.errors import InvalidInputError
from cliptrace.core.names import escape_for_storage, escape_for_terminal
from cliptrace.core.records import Failure, Searched
from cliptrace.core.search_options import Modality, Profile, SearchOptions
from cliptrace.export.csv_tables import format_matches_csv

if TYPE_CHECKING:
    from cliptrace.collection import Collection

_ResultPrinter = Callable[[Searched], None]


@report_errors
def search_queries(
    paths: Paths,
    profile: ProfileOption = Profile.BALANCED,
    min_score: MinScore = None,
    tags: Annotated[
        list[str] | None,
        typer.Option("--tag", metavar="T", help="Only references with this tag; repeatable."),
    ] = None,
    modality: ModalityOption = Modality.BOTH,
    min_duration_s: MinDuration = 0.0,
    as_json: AsJson = False,
    csv_path: Annotated[
        Path | None,
        typer.Option("--csv", metavar="FILE", help="Write the matches in the VSC2022 format."),
    ] = None,
    report_path: ReportPath = None,
    data_directory: Data = DEFAULT_DATA,
    cores: Cores = None,
    cluster: Cluster = None,
) -> None:
    """Find which references the files copy, and where.

    With - for PATH, read a stream on standard input, and print each match as a line of JSON.
    """
    options = SearchOptions(profile, min_score, tuple(tags or ()), modality, min_duration_s)
    if Path("-") in paths:
        if len(paths) > 1 or csv_path or report_path:
            raise InvalidInputError("A stream takes no other PATH, no --csv and no --report.")
        _search_standard_input(options, data_directory, cores, cluster)
        return
    output_files.check_suffix(report_path, *output_files.HTML_SUFFIXES)
    output_files.check_output_paths(csv_path, report_path)
    with open_collection(
        data_directory, cores=cores, input_paths=paths, cluster=cluster
    ) as collection:
        printer = _print_run_json if as_json else None if csv_path else _create_row_printer(paths)
        results, failure_count = _search_files(collection, paths, options, printer)
        if csv_path:
            csv_text = format_matches_csv(results, collection.get_short_name)
            output_files.write_output(csv_path, csv_text)
        if report_path:
            _write_report(report_path, collection, results, failure_count)
    _print_summary(results, failure_count)
    if failure_count:
        raise typer.Exit(EXIT_FAILED)


def _search_files(
    collection: "Collection",
    paths: Sequence[Path],
    options: SearchOptions,
    printer: _ResultPrinter | None,
) -> tuple[list[Searched], int]:
    """Search the files under `paths`, and return the results and the number of failures.

    Each outcome is printed when it completes. The returned results are in the order of `paths`.
    """
    results: list[Searched] = []
    failure_count = 0
    with (
        track_progress("Searching") as control,
        closing(collection.search_all(paths, options, control=control)) as outcomes,
    ):
        for outcome in outcomes:
            if isinstance(outcome, Failure):
                failure_count += 1
                print_file_diagnostic(outcome.path, outcome.error)
                continue
            results.append(outcome)
            for warning in outcome.run.warnings:
                print_file_diagnostic(outcome.path, warning)
            if printer:
                printer(outcome)
    return _sort_by_argument(results, paths), failure_count


def _search_standard_input(
    options: SearchOptions, data_directory: Path, cores: int | None, cluster: str | None
) -> None:
    """Search the stream on standard input, and print each match as a line of JSON."""
    # Unbuffered, so that a read returns the available bytes, and holds no lock at exit.
    with open(0, "rb", buffering=0, closefd=False) as source:
        if source.isatty():
            raise InvalidInputError("Pipe a stream into `cliptrace search -`.")
        with (
            open_collection(data_directory, cores=cores, cluster=cluster) as collection,
            track_progress(None) as control,
        ):
            collection.watch(
                source,
                lambda match: print_json(match.to_json()),
                options,
                on_warning=print_diagnostic,
                control=control,
            )


def _write_report(
    path: Path, collection: "Collection", results: Sequence[Searched], failure_count: int
) -> None:
    """Write the HTML report of `results`, with a remark if any file failed."""
    remark = None
    if failure_count:
        remark = f"{format_count(failure_count, 'more file')} could not be searched."
    with track_progress("Reporting") as control:
        output_files.write_output(path, collection.report(results, remark=remark, control=control))


def _print_summary(results: Sequence[Searched], failure_count: int) -> None:
    """Print the counts of files, matches, failures and incomplete searches on standard error."""
    if not results and not failure_count:
        print_diagnostic(NO_MEDIA_MESSAGE)
    match_count = sum(len(result.run.matches) for result in results)
    coverage_counts = Counter(result.run.coverage for result in results)
    counts = [format_count(match_count, "match", "matches"), f"{failure_count} failed"]
    counts += [
        f"{coverage_counts[coverage]} {label}"
        for coverage, label in match_table.COVERAGE_LABELS.items()
        if coverage_counts[coverage]
    ]
    print_diagnostic(f"Searched {format_count(len(results), 'file')}: {', '.join(counts)}.")


def _print_run_json(result: Searched) -> None:
    print_json(result.run.to_json() | {"path": escape_for_storage(str(result.path))})


def _create_row_printer(paths: Sequence[Path]) -> _ResultPrinter:
    """Return a function that appends a result to one table, sized for the files under `paths`."""
    from cliptrace.storage.inputs import find_inputs

    names = (escape_for_terminal(str(item.path)) for item in find_inputs(paths))
    query_width = max(map(len, names), default=0)
    table = Table(["Query", *match_table.COLUMNS], [query_width, *match_table.WIDTHS])

    def print_rows(result: Searched) -> None:
        table.print_rows([[str(result.path), *row] for row in match_table.format_rows(result.run)])

    return print_rows


def _sort_by_argument(results: Sequence[Searched], paths: Sequence[Path]) -> list[Searched]:
    """Return `results` sorted by the element of `paths` that contains each, and then by path."""
    index_by_path = {path: index for index, path in enumerate(paths)}

    def get_sort_key(result: Searched) -> tuple[int, Path]:
        ancestors = (result.path, *result.path.parents)
        return next(index_by_path[path] for path in ancestors if path in index_by_path), result.path

    return sorted(results, key=get_sort_key)
