"""Estimates the time map from query to reference with VIREO's 2-D Hough transform.

The votes are either sparse hits or a dense similarity matrix. Most copies play at the original
speed, so a speed of exactly 1 wins unless another is clearly better.
"""

from dataclasses import dataclass

import numpy as np

from cliptrace.core.arrays import Array
from cliptrace.core.intervals import Interval, TimeMap
from cliptrace.core.kernel import kernel

# Slightly beyond half and double speed, so that a fit on a limit is not the result of an edit.
MIN_SPEED, MAX_SPEED = 0.47, 2.12
# The margin by which another speed must beat 1, as a fraction of the votes or the ridge's height.
HIT_MARGIN = 0.25
RIDGE_MARGIN = 0.06
# A further margin in mean similarity, so that noise in a static scene selects no speed.
RIDGE_NOISE = 0.004
# A change of speed moves a time map's ends by at most this, whatever the offset tolerance.
MAX_TILT_S = 1.5


def fit_time_map(
    query_s: Array,
    reference_s: Array,
    weight: Array,
    initial_map: TimeMap,
    pivot_s: float,
    tolerance_s: float,
) -> TimeMap:
    """Return the time map, of any speed, with the most `weight` within `tolerance_s` of it.

    `query_s`, `reference_s` and `weight` have one entry per hit. The result passes near
    `initial_map` at the query time `pivot_s`.
    """
    step_s, max_shift = tolerance_s / 3, 12
    speeds = _build_speed_grid(
        Interval(MIN_SPEED, MAX_SPEED), tolerance_s / max(np.ptp(query_s), 2)
    )
    rise_s = reference_s - initial_map.map_time(pivot_s)
    votes = _accumulate_votes(query_s - pivot_s, rise_s, weight, speeds, step_s, max_shift)
    votes[speeds == 1] *= 1 + HIT_MARGIN
    speed_index, shift = np.unravel_index(votes.argmax(), votes.shape)
    return TimeMap.from_point(
        pivot_s, initial_map.map_time(pivot_s) + (shift - max_shift) * step_s, speeds[speed_index]
    )


def find_connected_interval(times_s: Array, seed_s: float, max_gap_s: float) -> Interval:
    """Return the interval of the `times_s` connected to the one nearest `seed_s`.

    Consecutive times are connected if they are at most `max_gap_s` apart.
    """
    if not len(times_s):
        return Interval(seed_s, seed_s)
    ordered = np.sort(times_s)
    component = np.cumsum(np.diff(ordered, prepend=ordered[0]) > max_gap_s)
    connected = ordered[component == component[abs(ordered - seed_s).argmin()]]
    return Interval(float(connected[0]), float(connected[-1]))


@dataclass(frozen=True)
class Ridge:
    """The best time map through a similarity matrix, and the mean similarity along it.

    `competing_similarity` is the highest mean of any clearly separate time map of the same speed.
    """

    time_map: TimeMap
    similarity: float
    competing_similarity: float


def find_best_ridge(
    similarity: Array,
    query_s: Array,
    first_s: float,
    step_s: float,
    initial_map: TimeMap,
    tolerance_s: float,
    min_separation_s: float,
) -> Ridge:
    """Return the ridge of `similarity` with the highest mean near `initial_map`.

    `similarity` is float32, with a row for each of the ascending `query_s` and a column every
    `step_s` of the reference from `first_s`. `tolerance_s` bounds both the offset at the midpoint
    and the tilt of the ends; a speed of 1 is always tried. Competing ridges are at least
    `min_separation_s` away.
    """
    middle_s = float(query_s[0] + query_s[-1]) / 2
    half_s = max(middle_s - float(query_s[0]), 0.5)
    speed_tolerance = min(tolerance_s, MAX_TILT_S) / half_s
    speed_range = Interval(initial_map.speed, initial_map.speed).add_margin(speed_tolerance)
    speed_range &= Interval(MIN_SPEED, MAX_SPEED)
    max_shift = round(tolerance_s / step_s)
    speeds = np.union1d(_build_speed_grid(speed_range, 0.7 * step_s / half_s), 1.0)
    center = (initial_map.map_time(middle_s) - first_s) / step_s
    # Outside the matrix a row counts as nearly its mean, or low speeds would win by staying inside.
    fill_values = 0.99 * similarity.mean(axis=1, keepdims=True)
    sums = _compute_line_sums(
        similarity - fill_values, (query_s - middle_s) / step_s, center, speeds, max_shift
    )
    sums = (sums + fill_values.sum()) / len(query_s)
    best = sums.max(axis=1)
    bonus = RIDGE_MARGIN * (best.max() - sums.mean()) + RIDGE_NOISE
    speed_index = int((best + bonus * (speeds == 1)).argmax())
    shift = int(sums[speed_index].argmax())
    competing_sums = sums[
        speed_index, abs(np.arange(sums.shape[1]) - shift) * step_s >= min_separation_s
    ]
    time_map = TimeMap.from_point(
        middle_s, initial_map.map_time(middle_s) + (shift - max_shift) * step_s, speeds[speed_index]
    )
    return Ridge(time_map, float(best[speed_index]), float(competing_sums.max(initial=0)))


def _build_speed_grid(speed_range: Interval, step: float) -> Array:
    """Return speeds `step` apart that cover `speed_range`, on a grid that contains exactly 1."""
    low, high = np.floor((speed_range.start_s - 1) / step), np.ceil((speed_range.end_s - 1) / step)
    return np.clip(1 + np.arange(low, max(low, high) + 1) * step, MIN_SPEED, MAX_SPEED)


@kernel
def _accumulate_votes(
    run_s: Array, rise_s: Array, weight: Array, speeds: Array, step_s: float, max_shift: int
) -> Array:
    """Return the Hough accumulator (speeds, 2 * max_shift + 1).

    For every speed, each hit votes with a parabolic kernel of radius 3 steps around its shift.
    """
    votes = np.zeros((len(speeds), 2 * max_shift + 1))
    for k in range(len(speeds)):
        for i in range(len(run_s)):
            position = (rise_s[i] - speeds[k] * run_s[i]) / step_s + max_shift
            for shift in range(
                max(0, int(position) - 2), min(2 * max_shift + 1, int(position) + 4)
            ):
                votes[k, shift] += weight[i] * max(0.0, 1 - ((shift - position) / 3) ** 2)
    return votes


@kernel
def _compute_line_sums(
    similarity: Array, runs: Array, center: float, speeds: Array, max_shift: int
) -> Array:
    """Return the sums of `similarity` along lines: float32 (speeds, 2 * max_shift + 1).

    Columns outside the matrix count as 0.
    """
    sums = np.zeros((len(speeds), 2 * max_shift + 1), np.float32)
    for k in range(len(speeds)):
        for i in range(len(runs)):
            first = int(np.floor(center + speeds[k] * runs[i] + 0.5)) - max_shift
            start, end = max(0, -first), min(2 * max_shift + 1, similarity.shape[1] - first)
            if start < end:
                target, source = sums[k, start:end], similarity[i, first + start : first + end]
                for shift in range(end - start):
                    target[shift] += source[shift]
    return sums
