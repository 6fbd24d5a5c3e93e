"""Exclusions trim matches, in each modality separately."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cliptrace import Exclusion, Modality, SearchOptions
from cliptrace.core.errors import InvalidInputError
from cliptrace.core.intervals import Interval
from cliptrace.postprocessing.exclusions import MIN_REMNANT_S, apply_exclusions
from cliptrace.postprocessing.match_intervals import get_query_interval, get_reference_interval
from support.synthetic_matches import make_match

DOUBLE_SPEED = make_match("film", 10, 100, 10, speed=2)


def list_remaining_intervals(match, *exclusions):
    """Return (query start, query end, reference start, has video, has audio) for each part."""
    return [
        (
            part.query_start_s,
            part.query_end_s,
            part.reference_start_s,
            bool(part.video),
            bool(part.audio),
        )
        for part in apply_exclusions(match, exclusions)
    ]


def test_an_exclusion_is_removed_from_query_and_reference_time():
    assert list_remaining_intervals(DOUBLE_SPEED, Exclusion(106, 112)) == [
        (10, 13, 100, True, True),
        (16, 20, 112, True, True),
    ]
    assert list_remaining_intervals(DOUBLE_SPEED, Exclusion(0, 119)) == []
    assert apply_exclusions(DOUBLE_SPEED, [Exclusion(0, 100)]) == [DOUBLE_SPEED]


def test_excluding_one_modality_keeps_the_other_with_its_own_score():
    (audio_only,) = apply_exclusions(DOUBLE_SPEED, [Exclusion(0, 200, Modality.VIDEO)])
    assert (audio_only.video, audio_only.score, get_query_interval(audio_only)) == (
        None,
        0.9,
        Interval(10, 20),
    )


def test_a_modality_counts_only_where_it_has_evidence():
    trace = (0.9,) * 16 + (0.0,) * 24
    partial_video = replace(DOUBLE_SPEED, video=replace(DOUBLE_SPEED.video, trace=trace))
    assert list_remaining_intervals(partial_video, Exclusion(0, 200, Modality.AUDIO)) == [
        (10, 14, 100, True, False)
    ]


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.floats(90, 125), st.floats(0.1, 10)), max_size=4))
def test_parts_avoid_all_exclusions_and_only_short_remnants_are_dropped(starts_and_durations):
    excluded = [
        Interval(start_s, start_s + duration_s) for start_s, duration_s in starts_and_durations
    ]
    parts = apply_exclusions(
        DOUBLE_SPEED, [Exclusion(interval.start_s, interval.end_s) for interval in excluded]
    )
    kept = [get_reference_interval(part) for part in parts]
    assert all(interval.measure_coverage_s(excluded) < 1e-6 for interval in kept)
    dropped = get_reference_interval(DOUBLE_SPEED).subtract_intervals([*excluded, *kept])
    assert all(
        interval.duration_s < MIN_REMNANT_S * DOUBLE_SPEED.speed + 1e-6 for interval in dropped
    )
    assert all(part.video.trace for part in parts)


@pytest.mark.parametrize(
    "create_record",
    [
        lambda: Exclusion(5, 5),
        lambda: Exclusion(-1, 5),
        lambda: Exclusion(0, float("nan")),
        lambda: Exclusion(0, 1, "smell"),
        lambda: SearchOptions(min_duration=float("nan")),
        lambda: SearchOptions(tags="news"),
        lambda: SearchOptions(tags=(" ",)),
    ],
)
def test_invalid_exclusions_and_filters_are_rejected(create_record):
    with pytest.raises(InvalidInputError):
        create_record()
