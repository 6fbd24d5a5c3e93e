"""Decides whether the video beside a matched audio track differs from the reference's."""

from collections.abc import Sequence

import numpy as np

from cliptrace.core.arrays import Array
from cliptrace.core.intervals import Interval, TimeMap
from cliptrace.features.video.extraction import compute_frame_extent
from cliptrace.features.window import Frames
from cliptrace.verification.config import VideoVerificationConfig
from cliptrace.verification.proxy_cache import CachedProxy
from cliptrace.verification.video.gradient_fields import Grid, flatten_fields, mask_flat_fields


def find_video_difference(
    time_map: TimeMap,
    interval: Interval,
    homographies: Sequence[Array],
    query: Frames,
    proxy: CachedProxy,
    config: VideoVerificationConfig,
) -> Interval | None:
    """Return the part of `interval` in which the query and reference frames differ.

    Only pairs in which neither frame is flat are compared, each under the best of `homographies`.
    Return None if there are no such pairs, or the fraction of dissimilar frames is below
    `config.min_different_fraction`.
    """
    reference = proxy.read_frames(time_map.map_interval(interval) & proxy.interval)
    if not reference.images:
        return None
    step_s, query_extent = config.difference_interval_s, compute_frame_extent(query.images[0])
    times_s = np.arange(interval.start_s + step_s / 2, interval.end_s, step_s)
    time_errors_s = abs(time_map.map_time(times_s)[:, None] - reference.times_s)
    similarity, is_compared = np.zeros(len(times_s)), np.zeros(len(times_s), bool)
    for homography in homographies:
        if grid := Grid.from_homography(homography, proxy.extent, query_extent):
            rows = flatten_fields(
                grid.compute_fields(query, query.find_nearest_frames(times_s), homography)
            )
            reference_rows = flatten_fields(grid.compute_reference_fields(reference))
            pairs = time_errors_s <= config.difference_tolerance_s
            pairs &= ~mask_flat_fields(reference_rows) & ~mask_flat_fields(rows)[:, None]
            similarity = np.maximum(similarity, (rows @ reference_rows.T * pairs).max(axis=1))
            is_compared |= pairs.any(axis=1)
    is_different = similarity[is_compared] < config.different_similarity
    if not is_compared.any() or is_different.mean() < config.min_different_fraction:
        return None
    return Interval(*times_s[is_compared][[0, -1]].tolist()).add_margin(step_s / 2) & interval
