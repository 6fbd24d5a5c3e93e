"""Fusion of constructed verifications."""

import numpy as np
import pytest

from cliptrace.core.intervals import Interval, TimeMap
from cliptrace.pipeline.config import DEFAULT_CONFIG
from cliptrace.verification.records import Assessment, AudioVerification


def build_verification(start_s, end_s, offset_s, similarity, log_odds):
    interval, times_s = Interval(start_s, end_s), np.arange(start_s, end_s, 0.016)
    return AudioVerification(
        digest="reference",
        time_map=TimeMap(offset_s),
        interval=interval,
        votes=1,
        times_s=times_s,
        trace=np.full(len(times_s), similarity),
        verified=(interval,),
        blank=(),
        assessment=Assessment(log_odds, "", is_unambiguous=False),
        evidence=None,
        track=0,
        pitch_semitones=0,
    )


@pytest.mark.parametrize(
    ("log_odds", "expected"),
    [(1.5, [(0, 4), (7, 10)]), (12, [(0, 4), (4, 7), (7, 10)])],
    ids=["doubtful", "certain"],
)
def test_trimmed_match_does_not_keep_its_untrimmed_score(log_odds, expected):
    verifications = [
        build_verification(0, 4, 1, 0.8, 16),
        build_verification(1.5, 8.5, 30, 0.2, log_odds),
        build_verification(7, 10, 3.5, 0.8, 16),
    ]
    matches = DEFAULT_CONFIG.create_aligner().fuse_verifications(verifications, [])
    intervals = sorted((m.query_start_s, m.query_end_s) for m in matches if m.score >= 0.5)
    assert np.array(intervals) == pytest.approx(np.array(expected), abs=0.05)
