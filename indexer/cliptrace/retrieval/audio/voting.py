"""Hough matching (INRIA 3.5), on time maps of any speed where the paper has only offsets."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from cliptrace.core.arrays import Array
from cliptrace.core.intervals import TimeMap
from cliptrace.core.kernel import kernel
from cliptrace.features.audio.descriptors import Warp
from cliptrace.index.segment import compute_stable_order
from cliptrace.retrieval.audio.ivfadc import AudioCorrespondences
from cliptrace.retrieval.candidates import MIN_COMPETING_SUPPORT, AudioCandidate, Seed
from cliptrace.retrieval.hough import MAX_SPEED, MIN_SPEED, find_connected_interval

# Descriptors overlap, so correspondences this close on both timelines count as one.
TIME_BIN_S = 0.1
# A correspondence is supported by those within this reference time, up to this many on each side.
NEIGHBOR_RADIUS_S = 5.0
MAX_NEIGHBORS = 64
TOLERANCE_S = 0.045
SPEED_STEP = 0.02
FIRST_SPEED = 1 - SPEED_STEP * round((1 - MIN_SPEED) / SPEED_STEP)
# Chance hits can fit any of many tempo changes, so votes for those have a lower weight.
OTHER_SPEED_WEIGHT = 0.6
# A speed and a pitch shift that agree within this tolerance indicate resampled playback.
RESAMPLING_TOLERANCE_SEMITONES = 0.8
# A warp's descriptors tolerate this absolute log ratio between the true speed and the warp's.
MAX_LOG_TEMPO_ERROR = 0.45
# The speed error allowed in each round of a fit, and the speed prior's weight in squared seconds.
SPEED_TOLERANCES = (0.015, 0.005)
SPEED_PRIOR_WEIGHT = 0.05
MAX_GAP_S = 4.0
# Correspondences this close to a candidate's time map cannot become seeds.
SUPPRESSION_RADIUS_S = 0.25
# Less support is nearly always chance. Each warp adds chance hits, so the threshold grows with the
# number of warps.
MIN_SUPPORT = 0.8
WARPS_EXPONENT = 0.22


def iterate_audio_seeds(
    correspondences: AudioCorrespondences,
    warps: Sequence[Warp],
    track: int,
    get_digest: Callable[[int], str],
) -> Iterator[Seed[AudioCandidate]]:
    """Yield (support, candidate) for the query's audio `track`, by descending support.

    A reference's seeds do not depend on the correspondences of any other reference.
    """
    correspondences = _deduplicate_correspondences(correspondences, len(warps))
    group = correspondences.reference * len(warps) + correspondences.warp
    support, speed = compute_line_support(
        group,
        correspondences.warp,
        correspondences.query_s,
        correspondences.reference_s,
        correspondences.weight,
        _compute_speed_priors(warps),
    )
    while support.max(initial=0) >= MIN_SUPPORT * len(warps) ** WARPS_EXPONENT:
        seed, seed_support = int(support.argmax()), support.max()
        reference, warp_index = int(correspondences.reference[seed]), correspondences.warp[seed]
        rows = slice(*np.searchsorted(correspondences.reference, [reference, reference + 1]))
        same_reference = correspondences.take_rows(rows)
        query_s, reference_s = same_reference.query_s, same_reference.reference_s
        seed_s = float(correspondences.query_s[seed])
        time_map = TimeMap.from_point(seed_s, correspondences.reference_s[seed], speed[seed])
        is_same_warp = same_reference.warp == warp_index
        for speed_tolerance in SPEED_TOLERANCES:
            error_s = abs(time_map.map_time(query_s) - reference_s)
            tolerance_s = TOLERANCE_S + speed_tolerance * abs(query_s - seed_s)
            inliers = is_same_warp & (error_s <= tolerance_s)
            interval = find_connected_interval(query_s[inliers], seed_s, MAX_GAP_S)
            inliers &= interval.mask_times(query_s)
            time_map = _refit_time_map(time_map, same_reference.take_rows(inliers))

        is_covered = interval.add_margin(1).mask_times(query_s)
        is_weak = support[rows] < MIN_COMPETING_SUPPORT * seed_support
        support[rows][is_covered & (is_weak | (error_s < SUPPRESSION_RADIUS_S))] = 0
        support[seed] = 0

        interval, votes = interval.add_margin(0.1), float(same_reference.weight[inliers].sum())
        pitch = warps[warp_index].pitch_semitones
        candidate = AudioCandidate(get_digest(reference), time_map, interval, votes, track, pitch)
        yield float(seed_support), candidate


def _deduplicate_correspondences(
    correspondences: AudioCorrespondences, warp_count: int
) -> AudioCorrespondences:
    """Return the correspondence with the largest weight in each time bin.

    The result is sorted by reference, warp and reference time.
    """
    time_bin = np.rint(correspondences.query_s / TIME_BIN_S)
    order = np.arange(len(time_bin))
    group = correspondences.reference * warp_count + correspondences.warp
    for key in (time_bin, correspondences.reference_s / TIME_BIN_S / 2, group):
        order = order[compute_stable_order(key[order])]
    correspondences, time_bin = correspondences.take_rows(order), time_bin[order]
    is_run_start = np.ones(len(order), bool)
    is_run_start[1:] = (
        (np.diff(time_bin) != 0)
        | (abs(np.diff(correspondences.reference_s)) > 2 * TIME_BIN_S)
        | (np.diff(correspondences.warp) != 0)
        | (np.diff(correspondences.reference) != 0)
    )
    return correspondences.take_rows(_find_run_maxima(is_run_start, correspondences.weight))


def _compute_speed_priors(warps: Sequence[Warp]) -> Array:
    """Return the weight of a vote for each speed under each warp: (warps, speeds)."""
    speeds = np.arange(FIRST_SPEED, MAX_SPEED, SPEED_STEP)
    warp_pitch = np.array([[warp.pitch_semitones] for warp in warps], float)
    warp_speed = np.array([[warp.speed] for warp in warps], float)
    pitch_error = abs(12 * np.log2(speeds) - warp_pitch)
    is_resampled = (pitch_error < RESAMPLING_TOLERANCE_SEMITONES) & (warp_pitch != 0)
    has_full_weight = is_resampled | (abs(speeds - 1) < SPEED_STEP / 2)
    is_tolerated = abs(np.log(speeds / warp_speed)) < MAX_LOG_TEMPO_ERROR
    return np.asarray(np.where(has_full_weight, 1, OTHER_SPEED_WEIGHT) * is_tolerated)


def _refit_time_map(time_map: TimeMap, inliers: AudioCorrespondences) -> TimeMap:
    """Return the weighted least-squares time map through `inliers`.

    The speed of `time_map` is a prior, which dominates where the inliers span little time.
    """
    if not len(inliers.weight):
        return time_map
    weight = inliers.weight / inliers.weight.sum()
    query_s, reference_s = weight @ inliers.query_s, weight @ inliers.reference_s
    run_s = inliers.query_s - query_s
    covariance = weight * run_s @ (inliers.reference_s - reference_s)
    variance = weight @ run_s**2
    speed = (covariance + SPEED_PRIOR_WEIGHT * time_map.speed) / (variance + SPEED_PRIOR_WEIGHT)
    return TimeMap.from_point(query_s, reference_s, np.clip(speed, MIN_SPEED, MAX_SPEED))


@kernel
def _find_run_maxima(is_run_start: Array, weight: Array) -> Array:
    """Return the index of the largest `weight` in each run of rows that `is_run_start` delimits."""
    best, run = np.empty(is_run_start.sum(), np.int64), -1
    for i in range(len(is_run_start)):
        run += is_run_start[i]
        if is_run_start[i] or weight[i] > weight[best[run]]:
            best[run] = i
    return best


@kernel
def compute_line_support(
    group: Array, warp: Array, query_s: Array, reference_s: Array, weight: Array, priors: Array
) -> tuple[Array, Array]:
    """Return, for each correspondence, the weight on the best line through it, and its speed.

    The rows are sorted by `group` and `reference_s`. Weights are multiplied by `priors`, which is
    (warps, speeds). A correspondence with fewer than two supporters has no support.
    """
    support, speed = np.zeros(len(group)), np.ones(len(group))
    # A difference array: its prefix sums are the supporting weight at each speed.
    differences = np.zeros(priors.shape[1] + 1)
    for i in range(len(group)):
        supporter_count = 0
        for direction in (-1, 1):
            for j in range(i + direction, i + direction * (MAX_NEIGHBORS + 1), direction):
                if j < 0 or j >= len(group) or group[j] != group[i]:
                    break
                run, rise = query_s[j] - query_s[i], reference_s[j] - reference_s[i]
                if abs(rise) > NEIGHBOR_RADIUS_S:
                    break
                if abs(run) < 1.5 * TIME_BIN_S or run * rise <= 0:
                    continue
                middle = (rise / run - FIRST_SPEED) / SPEED_STEP
                width = TOLERANCE_S / abs(run) / SPEED_STEP
                low = max(0, int(middle - width + 1))
                high = min(len(differences) - 1, int(middle + width + 1))
                if low < high:
                    differences[low] += weight[j]
                    differences[high] -= weight[j]
                    supporter_count += 1
        if supporter_count:
            total = weight[i]
            for k in range(priors.shape[1]):
                total += differences[k]
                if supporter_count >= 2 and total * priors[warp[i], k] > support[i] + 1e-9:
                    support[i], speed[i] = total * priors[warp[i], k], FIRST_SPEED + k * SPEED_STEP
            differences[:] = 0
    return support, speed
