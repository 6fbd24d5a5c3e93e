"""The Hough transform on sparse hits and on similarity matrices."""

import numpy as np
import pytest

from cliptrace.core.intervals import Interval, TimeMap
from cliptrace.retrieval.hough import (
    _accumulate_votes,
    _compute_line_sums,
    find_best_ridge,
    find_connected_interval,
    fit_time_map,
)


def test_votes_are_parabolic_kernels_around_each_hit():
    run_s, rise_s, weight = np.random.default_rng(0).uniform(-2, 2, (3, 50))
    speeds = np.array([0.5, 1.0, 1.7])
    positions = (rise_s - speeds[:, None] * run_s) / 0.2 + 12
    kernels = np.maximum(0, 1 - ((np.arange(25)[:, None, None] - positions) / 3) ** 2)
    assert _accumulate_votes(run_s, rise_s, weight, speeds, 0.2, 12) == pytest.approx(
        (kernels @ weight).T
    )


def test_line_sums_skip_columns_outside_the_matrix():
    similarity = np.random.default_rng(0).random((20, 30), np.float32)
    runs, speeds = np.arange(20) - 9.7, np.array([0.6, 1.0, 1.9])
    padded = np.pad(similarity, ((0, 0), (50, 50)))
    columns = np.rint(14.1 + speeds[:, None, None] * runs + np.arange(-5, 6)[:, None]).astype(int)
    expected = padded[np.arange(20), columns + 50].sum(axis=2)
    assert _compute_line_sums(similarity, runs, 14.1, speeds, 5) == pytest.approx(
        expected, abs=1e-4
    )


@pytest.mark.parametrize("speed", [0.5, 0.8, 1.0, 1.25, 2.0])
def test_time_map_is_recovered_among_outliers(speed):
    rng = np.random.default_rng(1)
    query_s = rng.uniform(0, 12, 200)
    reference_s = 40 + speed * query_s + rng.normal(0, 0.15, 200)
    reference_s[:100] = rng.uniform(30, 70, 100)
    time_map = fit_time_map(
        query_s, reference_s, np.ones(200), TimeMap.from_point(6, 41 + 6 * speed, 1), 6, 0.6
    )
    assert time_map.measure_distance_s(TimeMap(40, speed), Interval(0, 12)) < 0.4


@pytest.mark.parametrize("speed", [0.9, 1.0, 1.04])
def test_ridge_recovers_speed_and_offset(speed):
    query_s, reference_s = np.arange(0, 10, 0.1), np.arange(0, 20, 0.02)
    error_s = reference_s - (5 + speed * query_s[:, None])
    similarity = np.exp(-((error_s / 0.15) ** 2)).astype(np.float32)
    ridge = find_best_ridge(similarity, query_s, 0.0, 0.02, TimeMap(5.4), 1.4, 0.5)
    assert ridge.time_map.measure_distance_s(TimeMap(5, speed), Interval(0, 10)) < 0.03
    assert ridge.similarity > 0.97 > 0.1 > ridge.competing_similarity


def test_static_scene_has_speed_one_regardless_of_the_initial_map():
    similarity = np.random.default_rng(0).normal(0.9, 0.005, (60, 200)).astype(np.float32)
    ridge = find_best_ridge(similarity, np.arange(60) / 10, 0.0, 0.02, TimeMap(0.5, 0.5), 1.4, 0.5)
    assert ridge.time_map.speed == 1


def test_connected_interval_ends_at_a_gap_above_max_gap_s():
    assert find_connected_interval(np.array([9.0, 1, 2, 20, 12, 7]), 8, max_gap_s=3) == Interval(
        7, 12
    )
