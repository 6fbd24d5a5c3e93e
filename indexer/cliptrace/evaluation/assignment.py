"""Assigns detections to the true copies that they overlap."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from cliptrace.core.intervals import Interval
from cliptrace.evaluation.files import Copy, Detection


@dataclass(frozen=True)
class Outcome:
    """A detection and its assigned copy. Without a copy, it is a false alarm or surplus."""

    detection: Detection
    copy: Copy | None
    is_false_alarm: bool


def assign_detections(
    copies: Iterable[Copy], detections: Iterable[Detection], *, strict: bool
) -> list[Outcome]:
    """Assign each of `detections` to the unassigned copy with the highest overlap score.

    Return the outcomes in descending order of detection score. No outcome depends on a detection
    with a lower score, so the outcomes above any threshold are a prefix. With `strict`, an
    unassigned detection of the correct reference is also a false alarm.
    """
    unassigned: dict[tuple[str, str], list[Copy]] = defaultdict(list)
    for copy in copies:
        unassigned[copy.pair].append(copy)
    outcomes = []
    # Break ties by position, so that the result does not depend on the row order.
    for detection in sorted(detections, key=lambda d: (-d.score, d.pair, d.query, d.reference)):
        candidates = [
            copy for copy in unassigned.get(detection.pair, ()) if copy.has_overlap(detection)
        ]
        if candidates:
            best_copy = _select_best_copy(candidates, detection)
            unassigned[detection.pair].remove(best_copy)
            outcomes.append(Outcome(detection, best_copy, is_false_alarm=False))
        else:
            outcomes.append(Outcome(detection, None, strict or detection.pair not in unassigned))
    return outcomes


def compute_overlap_f1(expected: Interval, detected: Interval) -> float:
    """Return the harmonic mean of the fraction of each interval that the other covers."""
    return 2 * (expected & detected).duration_s / (expected.duration_s + detected.duration_s)


def _select_best_copy(copies: list[Copy], detection: Detection) -> Copy:
    """Return the copy whose query F1 times reference F1 with `detection` is highest."""

    def score_overlap(copy: Copy) -> tuple[float, Interval, Interval]:
        query_f1 = compute_overlap_f1(copy.query, detection.query)
        return (
            query_f1 * compute_overlap_f1(copy.reference, detection.reference),
            copy.query,
            copy.reference,
        )

    return max(copies, key=score_overlap)
