"""The commands. Each imports its dependencies only when it runs, so that `--help` is fast.

Every command and option is named explicitly: Typer would otherwise derive the names from Python
identifiers. A command's docstring is its help text.
"""

from typing import Annotated

import typer

from cliptrace.cli import (
    compare,
    concepts,
    duplicates,
    evaluate,
    find,
    index,
    maintenance,
    move_catalog,
    references,
    runs,
    search,
    tuning,
)
from cliptrace.cli.console import print_result

app = typer.Typer(
    name="cliptrace",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


def _print_version(is_requested: bool) -> None:
    """Print the version and exit, if `--version` was given."""
    if is_requested:
        from importlib.metadata import version

        print_result(f"cliptrace {version('cliptrace')}")
        raise typer.Exit


@app.callback()
def _declare_global_options(
    _version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Find which parts of a clip were copied from which of your videos, and where."""


app.command("index")(index.index_references)
app.command("search")(search.search_queries)
app.command("compare")(compare.compare_files)
app.command("duplicates")(duplicates.list_duplicates)
app.command("find")(find.find_references)
app.add_typer(references.app, name="references")
app.command("transcribe")(find.transcribe_references)
app.add_typer(concepts.app, name="concepts")
app.add_typer(runs.app, name="runs")
app.command("train")(tuning.train_model)
app.command("calibrate")(tuning.calibrate_thresholds)
app.command("evaluate")(evaluate.evaluate_detections)
app.command("check")(maintenance.check_integrity)
app.command("backup")(maintenance.create_backup)
app.command("reindex")(maintenance.rebuild_index)
app.command("move-catalog")(move_catalog.move_catalog)
