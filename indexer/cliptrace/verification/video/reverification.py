"""Generates competing hypotheses for video whose time map is uncertain.

In a slow pan or zoom, another time looks like this one under a slightly different homography, so
voting and verification can both converge on a wrong time. And across a freeze or an insert, one
time map with a wrong speed can approximate two with the right one.
"""

from collections.abc import Iterator

import numpy as np

from cliptrace.core.arrays import Array
from cliptrace.core.intervals import Interval, TimeMap
from cliptrace.features.video.extraction import compute_frame_extent
from cliptrace.features.window import Frames
from cliptrace.retrieval.candidates import VideoCandidate
from cliptrace.retrieval.video.voting import MIRROR
from cliptrace.verification.config import ReverificationConfig, VideoVerificationConfig
from cliptrace.verification.proxy_cache import CachedProxy
from cliptrace.verification.records import VideoVerification
from cliptrace.verification.video.geometry import (
    compute_corners,
    list_full_frame_homographies,
    transform_points,
)
from cliptrace.verification.video.gradient_fields import Grid
from cliptrace.verification.video.tracking import track_homography


def iterate_competing_candidates(
    verification: VideoVerification,
    query: Frames,
    proxy: CachedProxy,
    video_config: VideoVerificationConfig,
) -> Iterator[tuple[VideoCandidate, float]]:
    """Yield candidates that may fit better than `verification`, each with its time tolerance."""
    config, assessment = video_config.reverification, verification.assessment
    interval, homography = verification.interval, verification.homography
    if not assessment.is_unambiguous:
        for full_frame in _iterate_nearby_full_frames(verification, query, proxy, config):
            yield (
                _create_unit_speed_candidate(verification, interval, full_frame),
                config.max_shift_s,
            )
    shifted = None
    if assessment.is_ambiguous:
        if verification.evidence.change.correlation < config.max_unrelated_change:
            candidate = _create_unit_speed_candidate(verification, interval, homography)
            yield candidate, config.wide_tolerance_s
        shifted = _find_shifted_candidate(verification, query, proxy, video_config)
    for candidate in [shifted] if shifted else _iterate_end_candidates(verification, config):
        yield candidate, video_config.time_tolerance_s


def _create_unit_speed_candidate(
    verification: VideoVerification, interval: Interval, homography: Array
) -> VideoCandidate:
    """Return a candidate for `interval` with speed 1 and `homography`.

    Its time map equals that of `verification` at the midpoint of `interval`.
    """
    middle_s = interval.middle_s
    time_map = TimeMap.from_point(middle_s, verification.time_map.map_time(middle_s), 1.0)
    return VideoCandidate(verification.digest, time_map, interval, verification.votes, homography)


def _iterate_nearby_full_frames(
    verification: VideoVerification, query: Frames, proxy: CachedProxy, config: ReverificationConfig
) -> Iterator[Array]:
    """Yield the full-frame homographies that are close to `verification.homography`.

    The largest corner offset must be between `min_corner_offset` and `max_corner_offset`. Most
    copies are uncropped, so such an offset probably compensates for an error in the time map.
    """
    corners, query_extent = compute_corners(proxy.extent), compute_frame_extent(query.images[0])
    verified_corners = transform_points(verification.homography, corners)
    for full_frame in list_full_frame_homographies(proxy.extent, query_extent):
        homography = MIRROR @ full_frame if verification.geometry.flipped else full_frame
        offset = abs(transform_points(homography, corners) - verified_corners).max()
        if config.min_corner_offset < offset / full_frame[0, 0] < config.max_corner_offset:
            yield homography


def _iterate_end_candidates(
    verification: VideoVerification, config: ReverificationConfig
) -> Iterator[VideoCandidate]:
    """Yield speed-1 candidates for the first and last `end_s` seconds of `verification`.

    An end is yielded if the verified speed is not 1, or if its similarity is low and the change
    correlation is at most `clear_change`. Yield nothing for a verification shorter than 2.5 *
    `end_s`.
    """
    interval, has_other_speed = verification.interval, verification.time_map.speed != 1
    is_clear = verification.evidence.change.correlation > config.clear_change
    if interval.duration_s < 2.5 * config.end_s or (is_clear and not has_other_speed):
        return
    min_similarity = config.weak_end_fraction * np.quantile(verification.trace, 0.75)
    for end in (
        Interval(interval.start_s, interval.start_s + config.end_s),
        Interval(interval.end_s - config.end_s, interval.end_s),
    ):
        trace = verification.trace[end.mask_times(verification.times_s)]
        if has_other_speed or (len(trace) and trace.mean() < min_similarity):
            yield _create_unit_speed_candidate(verification, end, verification.homography)


def _find_shifted_candidate(
    verification: VideoVerification,
    query: Frames,
    proxy: CachedProxy,
    video_config: VideoVerificationConfig,
) -> VideoCandidate | None:
    """Return a time-shifted candidate that is more similar than `verification`, or None.

    `probe_count` query frames are compared with the reference at each time shift, with the
    homography refitted at each step. The best shift must be at least `min_shift_s`, and must
    increase the similarity by at least `min_gain`.
    """
    config, time_map = video_config.reverification, verification.time_map
    copied, step_s = time_map.map_interval(verification.interval), config.shift_step_s
    allowed = Interval(min(0, -copied.start_s), max(0, proxy.interval.end_s - copied.end_s))
    step_count = config.max_shift_s // step_s
    shifts_s = step_s * np.arange(-step_count, step_count + 1)
    shifts_s = shifts_s[allowed.add_margin(step_s).mask_times(shifts_s)]
    unshifted = int(abs(shifts_s).argmin())
    reference = proxy.read_frames(
        Interval(copied.start_s + shifts_s[0], copied.end_s + shifts_s[-1])
    )
    if len(shifts_s) < 4 or not reference.images:
        return None
    query_extent = compute_frame_extent(query.images[0])
    if not (grid := Grid.from_homography(verification.homography, proxy.extent, query_extent)):
        return None
    tracks, similarity = [], np.zeros(len(shifts_s))
    for fraction in (np.arange(config.probe_count) + 0.5) / config.probe_count:
        time_s = verification.times_s[int(fraction * len(verification.times_s))]
        reference_indices = reference.find_nearest_frames(time_map.map_time(time_s) + shifts_s)
        homographies, probe_similarity = track_homography(
            grid,
            query,
            np.full(len(shifts_s), query.find_nearest_frames(time_s)),
            grid.compute_fields(reference, reference_indices, np.eye(3)),
            verification.homography,
            start=unshifted,
            config=video_config.tracking,
        )
        tracks.append(homographies)
        similarity += probe_similarity / config.probe_count
    best = int(similarity.argmax())
    if (
        abs(shifts_s[best]) < config.min_shift_s
        or similarity[best] < similarity[unshifted] + config.min_gain
    ):
        return None
    return VideoCandidate(
        verification.digest,
        TimeMap(time_map.offset_s + float(shifts_s[best]), time_map.speed),
        verification.interval,
        verification.votes,
        np.median([homographies[best] for homographies in tracks], axis=0),
    )
