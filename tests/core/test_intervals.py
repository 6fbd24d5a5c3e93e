import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cliptrace.core.intervals import Interval, TimeMap

seeded = settings(derandomize=True, database=None, deadline=None)
# Whole seconds, so that an interval can be compared with the set of the seconds in it.
intervals = st.builds(Interval, st.integers(0, 30), st.integers(0, 30))
time_maps = st.builds(TimeMap, st.floats(-1e4, 1e4), st.floats(0.5, 2))


def collect_seconds(interval):
    return set(range(interval.start_s, interval.end_s))


@seeded
@given(intervals, intervals)
def test_intersection_equals_set_intersection_and_hull_contains_the_union(a, b):
    assert collect_seconds(a & b) == collect_seconds(a) & collect_seconds(b)
    assert collect_seconds(a | b) >= collect_seconds(a) | collect_seconds(b)
    assert (a & b).duration_s == len(collect_seconds(a) & collect_seconds(b))


@seeded
@given(intervals, st.lists(intervals, max_size=6))
def test_subtraction_leaves_exactly_the_remainder_in_order(whole, removed):
    parts = whole.subtract_intervals(removed)
    expected = collect_seconds(whole).difference(*map(collect_seconds, removed))
    assert [second for interval in parts for second in sorted(collect_seconds(interval))] == sorted(
        expected
    )
    assert all(interval.duration_s > 0 for interval in parts)
    assert whole.measure_coverage_s(removed) == len(collect_seconds(whole)) - len(expected)


@seeded
@given(time_maps, intervals)
def test_the_inverse_time_map_restores_an_interval(time_map, interval):
    mapped = time_map.map_interval(interval)
    restored = time_map.compute_inverse().map_interval(mapped)
    assert mapped.duration_s == pytest.approx(interval.duration_s * time_map.speed, abs=1e-6)
    assert (restored.start_s, restored.end_s) == pytest.approx(
        (interval.start_s, interval.end_s), abs=1e-6
    )


@seeded
@given(time_maps, time_maps, intervals.filter(lambda interval: interval.duration_s))
def test_time_map_distance_equals_the_maximum_over_the_interval(a, b, interval):
    times_s = np.linspace(interval.start_s, interval.end_s, 9)
    assert a.measure_distance_s(b, interval) == pytest.approx(
        abs(a.map_time(times_s) - b.map_time(times_s)).max(), abs=1e-6
    )
