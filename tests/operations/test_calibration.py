"""Calibration raises thresholds above false alarms, and ignores true copies."""

from pathlib import Path

import pytest

from cliptrace import Profile, Searched
from cliptrace.core.records import Query, ReferenceLabel, Run, RunMatch
from cliptrace.core.search_options import DEFAULT_THRESHOLDS
from cliptrace.operations.calibration import MAX_THRESHOLD, compute_calibration


def make_searched_clip(*scores):
    """Return a search outcome with one match for each of `scores`."""
    label = ReferenceLabel("id", "film.mp4", 9)
    matches = tuple(RunMatch(label, 0, 3, 0, 3, score, 1, None, None) for score in scores)
    query = Query("clip.mp4", 3, 0, 0, True)
    return Searched(Path(), Run("id", Profile.BALANCED, 0, 0, query, matches, (), {}, None, None))


@pytest.mark.parametrize("max_score", [0.1, 0.5, 0.8, 0.995, 0.9989])
def test_thresholds_exceed_every_false_alarm_and_are_never_lowered(max_score):
    result = compute_calibration(
        [make_searched_clip(max_score, 0.05), make_searched_clip()], DEFAULT_THRESHOLDS
    )
    assert result.count_false_alarms(0.5) == (max_score >= 0.5)
    for profile, threshold in result.after.items():
        assert result.count_false_alarms(threshold) == 0
        assert DEFAULT_THRESHOLDS[profile] <= threshold <= MAX_THRESHOLD
    assert result.after[Profile.BALANCED] <= result.after[Profile.NOFA]


def test_true_copy_is_listed_as_a_suspect_and_leaves_thresholds_unchanged():
    result = compute_calibration([make_searched_clip(0.9999)], DEFAULT_THRESHOLDS)
    assert (len(result.suspects), result.after) == (1, DEFAULT_THRESHOLDS)
