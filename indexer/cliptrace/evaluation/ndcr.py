"""Computes TRECVID's normalized detection cost rate (NDCR)."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from cliptrace.evaluation.assignment import Outcome


@dataclass(frozen=True)
class Costs:
    """The weight of a false alarm (`beta`), and the lowest score that counts as a detection."""

    beta: float
    threshold: float


@dataclass(frozen=True)
class Ndcr:
    """The cost at the profile's threshold, and the minimum over all thresholds.

    `best_threshold` is the highest that reaches `minimal`, or None if reporting nothing does. The
    field names are keys in the output of `cliptrace evaluate --json`.
    """

    actual: float
    minimal: float
    best_threshold: float | None


def compute_ndcr(
    outcomes: Sequence[Outcome], copy_count: int, square_hours: float, costs: Costs
) -> Ndcr:
    """Return the NDCR: miss rate + beta x false alarms / (reference hours x query hours).

    `outcomes` are in descending order of score, and `square_hours` is the product of the hours.
    """
    actual = minimal = 1.0
    best_threshold = None
    found_count = false_alarm_count = 0
    for score, tied in groupby(outcomes, key=lambda outcome: outcome.detection.score):
        for outcome in tied:
            found_count += outcome.copy is not None
            false_alarm_count += outcome.is_false_alarm
        cost = 1 - found_count / copy_count + costs.beta * false_alarm_count / square_hours
        if score >= costs.threshold:
            actual = cost
        if cost < minimal:
            minimal, best_threshold = cost, score
    return Ndcr(actual, minimal, best_threshold)
