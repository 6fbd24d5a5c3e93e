"""From keypoint correspondences to candidates: weak geometry, an affine fit, and temporal voting.

Each correspondence implies a scale and an angle by itself (VIREO's E-WGC), and any two imply them
again by their positions (SR-PE). Correspondences for which the two estimates agree (reciprocal
validation) and that have about the same time offset support each other. The best supported become
seeds, and each seed grows into one affine transform and one time map.
"""

from collections.abc import Callable, Iterator

import numpy as np

from cliptrace.core.arrays import Array
from cliptrace.core.intervals import TimeMap
from cliptrace.core.kernel import kernel
from cliptrace.index.segment import compute_stable_order
from cliptrace.retrieval.candidates import MIN_COMPETING_SUPPORT, Seed, VideoCandidate
from cliptrace.retrieval.hough import find_connected_interval, fit_time_map
from cliptrace.retrieval.video.hamming_embedding import KeypointCorrespondences

# Correspondences support each other within this time offset, and this many rows in offset order.
NEAR_OFFSET_S = 2.5
MAX_NEIGHBORS = 24
# The relative difference allowed between two estimates of a similarity: 0.35 is 20 degrees.
SHAPE_TOLERANCE = 0.35
LAYOUT_TOLERANCE = 0.25
# Reference keypoints closer than this fraction of the frame are not independent evidence.
MIN_POINT_SEPARATION = 0.025
# An inlier's maximum distance from the fitted transform, as a fraction of the reference's frame.
MAX_RESIDUAL = 0.035
# The transform is fitted in rounds, which allow these multiples of `MAX_RESIDUAL`.
RESIDUAL_FACTORS = (2.0, 1.3, 1.0)
# The weights, in correspondences, of a fit's priors: the keypoints' shapes, and a similarity.
SHAPE_PRIOR_WEIGHT, SIMILARITY_PRIOR_WEIGHT = 0.002, 0.02
# Query and reference frames are sampled at different times, so an inlier can be this far off.
TIME_TOLERANCE_S = 0.6
MAX_GAP_S = 4.5
# A candidate extends this far beyond its first and last correspondences.
INTERVAL_PADDING_S = 0.2
# Correspondences this close in offset to a seed, or to its candidate, cannot become seeds.
SEED_SUPPRESSION_S, CANDIDATE_SUPPRESSION_S = 1.0, 1.5
# Less support is nearly always chance. Each seed costs a fit, and each candidate a verification.
MIN_SUPPORT = 0.4
MIN_DISTINCT_POSITIONS = 3
MIN_VOTES = 0.7
MIRROR = np.diag([-1.0, 1.0, 1.0])


def iterate_video_seeds(
    correspondences: KeypointCorrespondences, get_digest: Callable[[int], str]
) -> Iterator[Seed[VideoCandidate]]:
    """Yield (support, candidate or None) for each seed, by descending support.

    A reference's seeds do not depend on the correspondences of any other reference.
    """
    offset_s = correspondences.reference_s - correspondences.query_s
    offset_bin = np.rint(offset_s * 50)
    order = compute_stable_order(offset_bin - offset_bin.min(initial=0))
    group = correspondences.reference * 2 + correspondences.flipped
    order = order[compute_stable_order(group[order])]
    correspondences = correspondences.take_rows(order)
    group, offset_s = group[order], offset_s[order]
    support = compute_mutual_support(
        group,
        offset_s,
        correspondences.reference_position,
        correspondences.query_position,
        correspondences.similarity,
        correspondences.weight,
    )
    while support.max(initial=0) >= MIN_SUPPORT:
        seed, seed_support = int(support.argmax()), support.max()
        rows = slice(*np.searchsorted(group, [group[seed], group[seed] + 1]))
        candidate, is_consumed = _grow_candidate(
            correspondences.take_rows(rows), seed - rows.start, get_digest
        )
        support[rows][is_consumed] = support[seed] = 0
        if candidate:
            is_covered = candidate.interval.add_margin(1).mask_times(correspondences.query_s[rows])
            support[rows][is_covered & (support[rows] < MIN_COMPETING_SUPPORT * seed_support)] = 0
        yield float(seed_support), candidate


def _grow_candidate(
    correspondences: KeypointCorrespondences, seed: int, get_digest: Callable[[int], str]
) -> tuple[VideoCandidate | None, Array]:
    """Fit a candidate around the row `seed` of one reference's `correspondences`.

    Returns the candidate or None, and a mask of the correspondences that can no longer be seeds.
    """
    query_s, reference_s = correspondences.query_s, correspondences.reference_s
    seed_s, offset_s = query_s[seed], reference_s - query_s
    drift_s = abs(offset_s - offset_s[seed])
    is_in_range = drift_s <= NEAR_OFFSET_S + abs(query_s - seed_s)
    initial_inliers = (drift_s <= NEAR_OFFSET_S) & _mask_seed_inliers(
        seed,
        correspondences.reference_position,
        correspondences.query_position,
        correspondences.similarity,
    )
    inliers = initial_inliers
    for factor in RESIDUAL_FACTORS:
        affine = fit_affine(correspondences.take_rows(np.flatnonzero(inliers)))
        inliers = is_in_range & _mask_affine_inliers(correspondences, affine, factor * MAX_RESIDUAL)
        if not inliers.any():
            return None, initial_inliers

    time_map = fit_time_map(
        query_s[inliers],
        reference_s[inliers],
        correspondences.weight[inliers],
        TimeMap(float(offset_s[seed])),
        float(seed_s),
        TIME_TOLERANCE_S,
    )
    error_s = abs(time_map.map_time(query_s) - reference_s)
    inliers &= error_s <= TIME_TOLERANCE_S
    interval = find_connected_interval(query_s[inliers], seed_s, MAX_GAP_S)
    inliers &= interval.mask_times(query_s)

    kept = correspondences.take_rows(np.flatnonzero(inliers))
    votes = float(kept.weight.sum())
    position_count = len(np.unique(np.round(kept.reference_position / (2 * MIN_POINT_SEPARATION))))
    is_near_seed = initial_inliers & (drift_s < SEED_SUPPRESSION_S)
    if position_count < MIN_DISTINCT_POSITIONS or votes < MIN_VOTES:
        return None, is_near_seed
    is_near_candidate = interval.add_margin(1).mask_times(query_s) & (
        error_s < CANDIDATE_SUPPRESSION_S
    )
    homography = MIRROR @ fit_affine(kept) if kept.flipped[0] else fit_affine(kept)
    digest, interval = get_digest(int(kept.reference[0])), interval.add_margin(INTERVAL_PADDING_S)
    candidate = VideoCandidate(digest, time_map, interval, votes, homography)
    return candidate, is_near_seed | is_near_candidate


def fit_affine(correspondences: KeypointCorrespondences) -> Array:
    """Return the 3x3 transform from reference to query positions, by weighted least squares.

    In complex form it is z -> az + b conj(z) + c. For few or collinear keypoints, priors pull a
    towards the keypoints' sizes and angles, and b towards 0, which is a similarity transform.
    """
    weight = correspondences.weight / correspondences.weight.sum()
    source_mean = weight @ correspondences.reference_position
    target_mean = weight @ correspondences.query_position
    source = correspondences.reference_position - source_mean
    target = correspondences.query_position - target_mean
    weighted = weight * source
    spread, skew = (weighted @ source.conj()).real, weighted @ source
    along, across = weighted.conj() @ target, weighted @ target
    shape_prior = SHAPE_PRIOR_WEIGHT / len(weight)
    similarity_prior = SIMILARITY_PRIOR_WEIGHT / len(weight)
    along += shape_prior * (weight @ correspondences.similarity)
    determinant = (spread + shape_prior) * (spread + similarity_prior) - abs(skew) ** 2
    a = (along * (spread + similarity_prior) - skew.conj() * across) / determinant
    b = (across * (spread + shape_prior) - skew * along) / determinant
    c = target_mean - a * source_mean - b * source_mean.conj()
    columns = np.array([a + b, 1j * (a - b), c])
    return np.array([columns.real, columns.imag, [0, 0, 1]])


def _mask_affine_inliers(
    correspondences: KeypointCorrespondences, affine: Array, max_residual: float
) -> Array:
    """Return a bool mask of the `correspondences` whose position and shape agree with `affine`."""
    x_axis, y_axis, shift = affine[0] + 1j * affine[1]
    position, similarity = correspondences.reference_position, (x_axis - 1j * y_axis) / 2
    predicted = x_axis * position.real + y_axis * position.imag + shift
    residual = abs(predicted - correspondences.query_position)
    scale = abs(similarity)
    has_same_shape = abs(correspondences.similarity - similarity) < 1.2 * SHAPE_TOLERANCE * scale
    return np.asarray((residual < max_residual * scale) & has_same_shape)


@kernel
def _is_consistent(
    source_step: complex, target_step: complex, first: complex, second: complex
) -> bool:
    """Return whether two correspondences pass reciprocal validation.

    The steps are their displacements in the reference and the query; `first` and `second` are
    their similarities.
    """
    similarity = (first + second) * 0.5
    squared_scale = _compute_squared_magnitude(similarity)
    if _compute_squared_magnitude(first - second) > SHAPE_TOLERANCE**2 * squared_scale:
        return False
    squared_step = _compute_squared_magnitude(source_step)
    squared_tolerance = LAYOUT_TOLERANCE**2 * squared_step + (MIN_POINT_SEPARATION / 2) ** 2
    squared_error = _compute_squared_magnitude(target_step - similarity * source_step)
    return squared_error < squared_tolerance * squared_scale


@kernel
def _compute_squared_magnitude(z: complex) -> float:
    return z.real * z.real + z.imag * z.imag


@kernel
def _mask_seed_inliers(seed: int, source: Array, target: Array, similarity: Array) -> Array:
    """Return a bool mask of the correspondences that are consistent with the row `seed`."""
    mask = np.empty(len(source), np.bool_)
    for i in range(len(source)):
        steps = source[i] - source[seed], target[i] - target[seed]
        mask[i] = _is_consistent(steps[0], steps[1], similarity[i], similarity[seed])
    return mask


@kernel
def compute_mutual_support(
    group: Array, offset_s: Array, source: Array, target: Array, similarity: Array, weight: Array
) -> Array:
    """Return each correspondence's weight plus that of its consistent neighbors.

    The rows are sorted by `group` and `offset_s`. Only neighbors at other reference positions
    count, and a correspondence with fewer than two of them has no support.
    """
    support, supporter_counts = np.zeros(len(group)), np.zeros(len(group), np.int64)
    for i in range(len(group)):
        for j in range(i + 1, min(i + 1 + MAX_NEIGHBORS, len(group))):
            if group[j] != group[i] or offset_s[j] - offset_s[i] > NEAR_OFFSET_S:
                break
            step = source[j] - source[i]
            if _compute_squared_magnitude(step) > MIN_POINT_SEPARATION**2 and _is_consistent(
                step, target[j] - target[i], similarity[i], similarity[j]
            ):
                support[i] += weight[j]
                support[j] += weight[i]
                supporter_counts[i] += 1
                supporter_counts[j] += 1
    for i in range(len(group)):
        support[i] = support[i] + weight[i] if supporter_counts[i] >= 2 else 0.0
    return support
