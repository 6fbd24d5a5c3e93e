"""`cliptrace evaluate`: measure detections against the truth."""

import math
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cliptrace.cli import output_files
from cliptrace.cli.console import print_diagnostic, print_json, print_table, report_errors
from cliptrace.cli.options import AsSingleJson
from cliptrace.cli.session import open_collection
from cliptrace.core.search_options import DEFAULT_THRESHOLDS, Profile

if TYPE_CHECKING:
    from cliptrace.evaluation import Metrics, Report

# TRECVID's two profiles differ by a factor of 1,000 in the cost of a false alarm.
BALANCED_BETA, NOFA_BETA = 200.0, 200_000.0


def _validate_finite_number(value: float | None) -> float | None:
    if value is not None and not math.isfinite(value):
        raise typer.BadParameter(f"It must be a finite number, not {value:g}.")
    return value


def _validate_positive_number(value: float | None) -> float | None:
    if value is not None and not 0 < value < math.inf:
        raise typer.BadParameter(f"It must be a finite number above 0, not {value:g}.")
    return value


def _declare_hours_option(name: str) -> Any:
    help_text = "Their total duration, for NDCR."
    return typer.Option(name, metavar="H", callback=_validate_positive_number, help=help_text)


def _declare_beta_option(name: str) -> Any:
    return typer.Option(
        name, metavar="B", callback=_validate_positive_number, help="The profile's beta."
    )


def _declare_threshold_option(name: str) -> Any:
    help_text = "The score for the profile's actual NDCR."
    return typer.Option(name, metavar="S", callback=_validate_finite_number, help=help_text)


@report_errors
def evaluate_detections(
    truth_path: Annotated[Path, typer.Argument(metavar="TRUTH.csv", help="The true copies.")],
    detections_path: Annotated[
        Path, typer.Argument(metavar="DETECTIONS.csv", help="As `search --csv` writes them.")
    ],
    data_directory: Annotated[
        Path | None,
        typer.Option(
            "--data",
            metavar="DIR",
            help="Take reference hours and thresholds from a data directory.",
        ),
    ] = None,
    reference_hours: Annotated[float | None, _declare_hours_option("--reference-hours")] = None,
    query_hours: Annotated[float | None, _declare_hours_option("--query-hours")] = None,
    balanced_beta: Annotated[float, _declare_beta_option("--balanced-beta")] = BALANCED_BETA,
    nofa_beta: Annotated[float, _declare_beta_option("--nofa-beta")] = NOFA_BETA,
    balanced_threshold: Annotated[
        float | None, _declare_threshold_option("--balanced-threshold")
    ] = None,
    nofa_threshold: Annotated[float | None, _declare_threshold_option("--nofa-threshold")] = None,
    min_score: Annotated[
        float | None,
        typer.Option(
            "--min-score",
            metavar="S",
            callback=_validate_finite_number,
            help="Ignore detections with a lower score.",
        ),
    ] = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Count surplus detections as false alarms.")
    ] = False,
    plot_path: Annotated[
        Path | None,
        typer.Option("--plot", metavar="FILE.svg", help="Write the precision-recall plot."),
    ] = None,
    as_json: AsSingleJson = False,
) -> None:
    """Measure detections against the truth.

    It reports recall, false alarms, NDCR, F1 and micro-AP.
    """
    from cliptrace import evaluation

    output_files.check_suffix(plot_path, ".svg")
    output_files.check_output_paths(plot_path)
    thresholds = DEFAULT_THRESHOLDS
    if data_directory:
        with open_collection(data_directory) as collection:
            summary = collection.summary()
        thresholds, reference_hours = summary.thresholds, reference_hours or summary.hours or None
    costs_by_profile = {
        profile.value: evaluation.Costs(beta, thresholds[profile] if override is None else override)
        for profile, beta, override in (
            (Profile.BALANCED, balanced_beta, balanced_threshold),
            (Profile.NOFA, nofa_beta, nofa_threshold),
        )
    }
    report = evaluation.evaluate_detections(
        evaluation.read_truth(truth_path),
        [
            detection
            for detection in evaluation.read_detections(detections_path)
            if min_score is None or detection.score >= min_score
        ],
        costs_by_profile,
        reference_hours=reference_hours,
        query_hours=query_hours,
        strict=strict,
    )
    if plot_path:
        output_files.write_output(plot_path, evaluation.render_precision_recall_svg(report))
    if as_json:
        print_json(asdict(report))
    else:
        _print_report(report)
    for note in report.notes:
        print_diagnostic(note)


def _print_report(report: "Report") -> None:
    """Print a table with a row for each group of edits, and one for all queries."""
    header = ["Edit", "Copies", "Recall", "False alarms", "Surplus", "F1", "Query F1", "Micro-AP"]
    header += [f"{kind} {profile.value}" for profile in Profile for kind in ("NDCR", "Min")]
    groups = [*report.groups.items(), ("all", report.overall)]
    print_table(header, [[name, *_format_cells(metrics)] for name, metrics in groups])


def _format_cells(metrics: "Metrics") -> list[str]:
    ratios = [metrics.reference_f1, metrics.query_f1, metrics.micro_ap]
    for profile in Profile:
        cost = metrics.ndcr.get(profile.value)
        ratios += [cost.actual, cost.minimal] if cost else [None, None]
    counts = str(metrics.false_alarms), str(metrics.surplus)
    recall = _format_ratio(metrics.recall)
    return [str(metrics.copies), recall, *counts, *map(_format_ratio, ratios)]


def _format_ratio(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"
