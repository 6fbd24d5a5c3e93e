"""Each evaluation metric, on cases that are small enough to compute by hand."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest

from cliptrace.core.intervals import Interval
from cliptrace.evaluation import Copy, Costs, Detection, GroundTruth, evaluate_detections

PROFILES = {"balanced": Costs(beta=2, threshold=0.5), "nofa": Costs(beta=2000, threshold=0.85)}


def make_copy(query, reference, times, *groups):
    return Copy(query, reference, Interval(*times[:2]), Interval(*times[2:]), frozenset(groups))


def make_detection(query, reference, times, score):
    return Detection(query, reference, Interval(*times[:2]), Interval(*times[2:]), score)


def evaluate_copies(copies, detections, **options):
    groups = {
        query: frozenset().union(*(item.groups for item in copies if item.query_id == query))
        for query in {item.query_id for item in copies}
    }
    truth = GroundTruth(copies, groups, dict.fromkeys(groups, 3600))
    return evaluate_detections(truth, detections, PROFILES, **{"reference_hours": 10} | options)


COPIES = [make_copy("a", "r", (0, 10, 20, 30), "crop"), make_copy("b", "r", (0, 10, 0, 10), "flip")]
DETECTIONS = [
    make_detection("a", "r", (0, 10, 25, 30), 0.9),
    make_detection("a", "other", (0, 10, 0, 10), 0.8),
    make_detection("b", "r", (0, 10, 50, 60), 0.7),
    make_detection("b", "r", (0, 10, 0, 10), 0.4),
]


def test_counts_and_localization_f1_match_the_expected_values():
    report = evaluate_copies(COPIES, DETECTIONS)
    metrics = report.overall
    assert (metrics.recall, metrics.false_alarms, metrics.surplus) == (1, 1, 1)
    assert (metrics.reference_f1, metrics.query_f1) == pytest.approx(((2 / 3 + 1) / 2, 1))
    assert [(item.false_alarms, item.surplus) for item in report.groups.values()] == [
        (1, 0),
        (0, 1),
    ]
    assert report.notes == ()
    assert evaluate_copies(COPIES, DETECTIONS, strict=True).overall.false_alarms == 2


def test_ndcr_matches_the_expected_values():
    report = evaluate_copies(COPIES, DETECTIONS)
    balanced, nofa = report.overall.ndcr.values()
    assert (balanced.actual, balanced.minimal, balanced.best_threshold) == pytest.approx(
        (0.6, 0.1, 0.4)
    )
    assert (nofa.actual, nofa.minimal, nofa.best_threshold) == (0.5, 0.5, 0.9)
    assert report.groups["crop"].ndcr["balanced"].actual == pytest.approx(2 / (10 * 1))
    longer = evaluate_copies(COPIES, DETECTIONS, query_hours=4)
    assert longer.groups["crop"].ndcr["balanced"].actual == pytest.approx(2 / (10 * 2))


def test_no_threshold_separates_equal_scores():
    tied = [replace(item, score=0.9) for item in DETECTIONS[:2]]
    nofa = evaluate_copies(COPIES, tied).overall.ndcr["nofa"]
    assert (nofa.actual, nofa.minimal, nofa.best_threshold) == (100.5, 1, None)


def test_micro_ap_matches_the_expected_value():
    first_recall, last_recall = math.sqrt(10 / 20 * 5 / 20), math.sqrt(20 / 20 * 15 / 20)
    last_precision = math.sqrt(20 / 30 * 15 / 35)
    expected = first_recall + (last_recall - first_recall) * last_precision
    assert evaluate_copies(COPIES, DETECTIONS).overall.micro_ap == pytest.approx(expected)


def test_a_detection_is_assigned_one_copy_and_counts_in_that_copys_group():
    copies = [
        make_copy("a", "r", (0, 10, 0, 10), "crop"),
        make_copy("a", "r", (9, 20, 9, 20), "flip"),
    ]
    report = evaluate_copies(copies, [make_detection("a", "r", (9, 20, 9, 20), 1)])
    assert [(item.recall, item.surplus) for item in report.groups.values()] == [(0, 0), (1, 0)]


def test_no_detections_give_zero_recall_and_an_ndcr_of_one():
    metrics = evaluate_copies(COPIES, []).overall
    assert (metrics.recall, metrics.micro_ap, metrics.reference_f1) == (0, 0, None)
    assert metrics.ndcr["balanced"].actual == 1


def count_precision_recall(copies, detections):
    """Return [precision, recall], computed by counting whole seconds in sets."""

    def collect_seconds(rows, timeline):
        intervals = [(row.pair, getattr(row, timeline)) for row in rows]
        return {
            (pair, s)
            for pair, interval in intervals
            for s in range(interval.start_s, interval.end_s)
        }

    timelines = ("query", "reference")
    overlapped = [
        item
        for item in copies
        if any(
            all(
                collect_seconds([item], timeline) & collect_seconds([row], timeline)
                for timeline in timelines
            )
            for row in detections
        )
    ]
    correct = math.prod(
        len(collect_seconds(overlapped, timeline) & collect_seconds(detections, timeline))
        for timeline in timelines
    )
    return [
        math.sqrt(
            correct / math.prod(len(collect_seconds(rows, timeline)) for timeline in timelines)
        )
        for rows in (detections, copies)
    ]


@pytest.mark.parametrize("seed", range(20))
def test_the_curve_agrees_with_counting_seconds_in_any_row_order(seed):
    random = np.random.default_rng(seed)

    def draw_row():
        times = itertools.chain(
            *(sorted(random.choice(20, 2, replace=False).tolist()) for _ in "qr")
        )
        return str(random.integers(2)), str(random.integers(2)), list(times)

    copies = [make_copy(*draw_row()) for _ in range(5)]
    detections = [make_detection(*draw_row(), int(random.integers(6))) for _ in range(12)]
    metrics = evaluate_copies(copies, detections).overall
    assert len(metrics.curve) == len({item.score for item in detections})
    for point in metrics.curve:
        kept = [item for item in detections if item.score >= point.threshold]
        assert [point.precision, point.recall] == pytest.approx(
            count_precision_recall(copies, kept)
        )
    assert evaluate_copies(copies[::-1], detections[::-1]).overall == metrics
