"""Computes the evaluation metrics for each group of queries and overall."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from cliptrace.evaluation.assignment import Outcome, assign_detections, compute_overlap_f1
from cliptrace.evaluation.files import Copy, Detection, GroundTruth
from cliptrace.evaluation.identifiers import reconcile_ids
from cliptrace.evaluation.ndcr import Costs, Ndcr, compute_ndcr
from cliptrace.evaluation.precision import (
    CurvePoint,
    compute_average_precision,
    compute_precision_recall,
)

HOUR_S = 3600


@dataclass(frozen=True)
class Metrics:
    """One row of the report. A metric is None, and `ndcr` is empty, where it is undefined.

    The field names are keys in the output of `cliptrace evaluate --json`.
    """

    copies: int
    found: int
    false_alarms: int
    surplus: int
    recall: float | None
    reference_f1: float | None
    query_f1: float | None
    micro_ap: float | None
    ndcr: Mapping[str, Ndcr]
    curve: Sequence[CurvePoint]


@dataclass(frozen=True)
class Report:
    """The metrics over all rows of both files and by group, with `notes` on their caveats.

    The field names are keys in the output of `cliptrace evaluate --json`.
    """

    overall: Metrics
    groups: Mapping[str, Metrics]
    reference_hours: float
    query_hours: float
    notes: tuple[str, ...]


def evaluate_detections(
    truth: GroundTruth,
    detections: Sequence[Detection],
    profiles: Mapping[str, Costs],
    *,
    reference_hours: float | None = None,
    query_hours: float | None = None,
    strict: bool = False,
) -> Report:
    """Return the metrics of `detections` against `truth`, with an NDCR for each of `profiles`.

    `reference_hours` and `query_hours` default to the truth's durations, or else to the lower
    bounds that the rows imply. `strict` counts surplus detections as false alarms, as TRECVID does.
    """
    detections, notes = reconcile_ids(truth, detections)
    notes += _describe_id_mismatch(truth, detections)
    rows = [*truth.copies, *detections]
    if reference_hours is None:
        ends_s = _find_latest_ends_s((row.reference_id, row.reference.end_s) for row in rows)
        reference_hours = sum(ends_s.values()) / HOUR_S
        notes.append(_format_estimate_note("reference", reference_hours))
    durations_s = _find_latest_ends_s((row.query_id, row.query.end_s) for row in rows)
    durations_s.update(truth.query_durations_s)
    known_hours = sum(durations_s.values()) / HOUR_S
    if query_hours is None:
        query_hours = known_hours
        if len(truth.query_durations_s) < len(durations_s.keys() | truth.query_groups):
            notes.append(_format_estimate_note("query", query_hours))

    outcomes = assign_detections(truth.copies, detections, strict=strict)
    square_hours = reference_hours * query_hours
    groups = {}
    for name in sorted(frozenset().union(*truth.query_groups.values())):
        queries = {query for query, names in truth.query_groups.items() if name in names}
        hours = sum(durations_s.get(query, 0) for query in queries) / HOUR_S
        groups[name] = _compute_metrics(
            [copy for copy in truth.copies if name in copy.groups],
            _select_group_outcomes(name, queries, truth.copies, outcomes),
            square_hours * hours / known_hours if known_hours else 0,
            profiles,
        )
    overall = _compute_metrics(truth.copies, outcomes, square_hours, profiles)
    return Report(overall, groups, reference_hours, query_hours, tuple(notes))


def _compute_metrics(
    copies: Sequence[Copy],
    outcomes: Sequence[Outcome],
    square_hours: float,
    profiles: Mapping[str, Costs],
) -> Metrics:
    """Return the metrics of `outcomes`, in descending order of score, against the true `copies`."""
    assigned = [(outcome.copy, outcome.detection) for outcome in outcomes if outcome.copy]
    false_alarm_count = sum(outcome.is_false_alarm for outcome in outcomes)
    curve = (
        compute_precision_recall(copies, [outcome.detection for outcome in outcomes])
        if copies
        else []
    )
    return Metrics(
        copies=len(copies),
        found=len(assigned),
        false_alarms=false_alarm_count,
        surplus=len(outcomes) - len(assigned) - false_alarm_count,
        recall=len(assigned) / len(copies) if copies else None,
        reference_f1=_compute_mean(
            [
                compute_overlap_f1(copy.reference, detection.reference)
                for copy, detection in assigned
            ]
        ),
        query_f1=_compute_mean(
            [compute_overlap_f1(copy.query, detection.query) for copy, detection in assigned]
        ),
        micro_ap=compute_average_precision(curve) if copies else None,
        ndcr={
            name: compute_ndcr(outcomes, len(copies), square_hours, costs)
            for name, costs in profiles.items()
            if copies and square_hours > 0
        },
        curve=curve,
    )


def _select_group_outcomes(
    group: str, queries: set[str], copies: Sequence[Copy], outcomes: Sequence[Outcome]
) -> list[Outcome]:
    """Return the outcomes of `queries`, except those that concern copies outside `group`."""
    other_pairs = {copy.pair for copy in copies if group not in copy.groups}
    other_pairs -= {copy.pair for copy in copies if group in copy.groups}
    return [
        outcome
        for outcome in outcomes
        if outcome.detection.query_id in queries
        and outcome.detection.pair not in other_pairs
        and (outcome.copy is None or group in outcome.copy.groups)
    ]


def _compute_mean(values: Sequence[float]) -> float | None:
    """Return the mean of `values`, or None if there are none."""
    return fmean(values) if values else None


def _find_latest_ends_s(ends: Iterable[tuple[str, float]]) -> dict[str, float]:
    """Return the maximum end time for each id in the (id, seconds) pairs `ends`."""
    latest_ends_s: dict[str, float] = defaultdict(float)
    for video_id, end_s in ends:
        latest_ends_s[video_id] = max(latest_ends_s[video_id], end_s)
    return latest_ends_s


def _format_estimate_note(side: str, hours: float) -> str:
    """Return the note that the total `hours` of `side`, query or reference, are an estimate."""
    return (
        f"The {side} hours are not given, so NDCR uses the lower bound from the rows "
        f"({hours:.4g} h), and may overstate the cost of false alarms."
    )


def _describe_id_mismatch(truth: GroundTruth, detections: Sequence[Detection]) -> list[str]:
    """Return a note if no detection has the ids of a true copy, which suggests different naming."""
    pairs = {copy.pair for copy in truth.copies}
    if not pairs or not detections or any(detection.pair in pairs for detection in detections):
        return []
    return [
        "No detection names a query and reference of the truth. Check that both files use the "
        f"same ids: compare {truth.copies[0].pair} with {detections[0].pair}."
    ]
