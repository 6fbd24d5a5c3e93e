"""Computes segment precision, recall and micro-average precision, as VSC2022 defines them."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import reduce
from itertools import groupby
from operator import or_

import numpy as np
from numpy.typing import NDArray

from cliptrace.evaluation.files import Alignment, Copy, Detection


@dataclass(frozen=True)
class CurvePoint:
    """Precision and recall over the detections that score `threshold` or more."""

    threshold: float
    precision: float
    recall: float


@dataclass
class _PairCoverage:
    """The true copies and the detections so far of one query and one reference."""

    missed: list[Copy] = field(default_factory=list)
    overlapped: list[Copy] = field(default_factory=list)
    detections: list[Detection] = field(default_factory=list)

    def add_detection(self, detection: Detection) -> NDArray[np.float64]:
        """Add `detection`, and return the increase in `_compute_durations_s`."""
        previous_s = self._compute_durations_s()
        self.overlapped += [copy for copy in self.missed if copy.has_overlap(detection)]
        self.missed = [copy for copy in self.missed if not copy.has_overlap(detection)]
        self.detections.append(detection)
        return self._compute_durations_s() - previous_s

    def _compute_durations_s(self) -> NDArray[np.float64]:
        """Return the correct and the reported durations in seconds, as a (2, 2) array.

        The rows are (correct, reported), and the columns are (query, reference).
        """
        reported_s = _compute_covered_s(self.detections)
        correct_s = (
            reported_s
            + _compute_covered_s(self.overlapped)
            - _compute_covered_s([*self.detections, *self.overlapped])
        )
        return np.array([correct_s, reported_s])


def compute_precision_recall(
    copies: Iterable[Copy], detections: Sequence[Detection]
) -> list[CurvePoint]:
    """Return one point per distinct score of `detections`, which are in descending score order.

    On each timeline, the correct seconds are those that are both reported and inside a copy that
    some detection overlaps on both timelines. Precision and recall are geometric means over the
    query and reference timelines.
    """
    pairs: dict[tuple[str, str], _PairCoverage] = defaultdict(_PairCoverage)
    for copy in copies:
        pairs[copy.pair].missed.append(copy)
    true_area = math.prod(
        np.sum([_compute_covered_s(pair.missed) for pair in pairs.values()], axis=0)
    )
    durations_s = np.zeros((2, 2))
    curve = []
    for score, tied in groupby(detections, key=lambda detection: detection.score):
        for detection in tied:
            durations_s += pairs[detection.pair].add_detection(detection)
        correct_area, reported_area = durations_s.clip(0).prod(axis=1).tolist()
        precision = math.sqrt(correct_area / reported_area) if reported_area else 0.0
        curve.append(CurvePoint(score, precision, math.sqrt(correct_area / true_area)))
    return curve


def compute_average_precision(curve: Sequence[CurvePoint]) -> float:
    """Return the sum of the recall increments of `curve`, each weighted by its precision."""
    gains = np.diff([0, *(point.recall for point in curve)])
    return float(gains @ [point.precision for point in curve])


def _compute_covered_s(alignments: Sequence[Alignment]) -> NDArray[np.float64]:
    """Return the (2,) seconds that the union of `alignments` covers in query and reference."""
    timelines = (
        [alignment.query for alignment in alignments],
        [alignment.reference for alignment in alignments],
    )
    return np.array(
        [
            reduce(or_, intervals).measure_coverage_s(intervals) if intervals else 0.0
            for intervals in timelines
        ]
    )
