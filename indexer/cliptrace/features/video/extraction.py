"""The keypoint extraction loop that references, queries and training share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from cliptrace.core.arrays import Array
from cliptrace.features.video.descriptors import (
    DESCRIPTOR_SIZE,
    PATCH_SIDE,
    assign_orientations,
    build_pooling_weights,
    compute_descriptors,
    sample_patches,
)
from cliptrace.features.video.keypoints import (
    BLUR_PX,
    PyramidLevel,
    build_pyramid,
    detect_keypoints,
)


@dataclass(frozen=True)
class ExtractionConfig:
    """The frame rate, pyramid and keypoint budgets of an extraction.

    One frame is described every `interval_s`. Its pyramid starts at an area of `area_px`, and each
    level yields at most its entry of `keypoint_budgets`. Keypoints that repeat the previous frame
    are omitted, except once every `refresh_s`.
    """

    interval_s: float
    refresh_s: float
    area_px: int
    keypoint_budgets: tuple[int, ...]


# The index can store about 100 keypoints per second. Coarse levels get a large fraction, because
# they survive blur and downscaling. The first level serves only to detect blobs that are finer than
# the second.
REFERENCE_EXTRACTION = ExtractionConfig(0.4, 2.4, 226 * 127, (0, 9, 19, 19, 11, 6))
# Sparse extraction finds most copies, at a seventh of the cost of dense extraction.
SPARSE_EXTRACTION = ExtractionConfig(1.4, 2.8, 160 * 90, (24, 26, 20, 12, 6))
# For regions without a match: finer levels for small insets, more frames for fast motion, and
# budgets that allow for keypoints on captions and backgrounds.
DENSE_EXTRACTION = ExtractionConfig(0.67, 2.4, 320 * 180, (30, 62, 56, 42, 24, 13, 6))


@dataclass(frozen=True)
class VideoFeatures:
    """Keypoints and their descriptors; each array has one row per keypoint.

    `position` is complex, x + iy from the frame's center, in units of its longer side, with y
    downwards. `shape` is complex too: its magnitude is the keypoint's size in those units, and its
    argument the keypoint's angle. So a similarity transform z -> az + b multiplies `shape` by a.
    """

    time_s: Array
    position: Array
    shape: Array
    descriptors: Array


def extract_video_features(
    times_s: Array,
    frames: Sequence[Array],
    config: ExtractionConfig,
    get_ignore_mask: Callable[[float], Array] = lambda _time_s: np.zeros((1, 1), bool),
) -> VideoFeatures:
    """Detect and describe keypoints in the grayscale `frames` that `config` selects by `times_s`.

    `get_ignore_mask` returns, for a time, a coarse bool mask of the regions to skip.
    """
    keypoints, descriptors = [np.empty((0, 7))], [np.empty((0, DESCRIPTOR_SIZE), np.float32)]
    previous_levels: list[PyramidLevel] = []
    next_frame_s = next_refresh_s = -np.inf
    for frame_index, time_s in enumerate(times_s.tolist()):
        if time_s < next_frame_s or (mask := get_ignore_mask(time_s)).all():
            continue
        next_frame_s = max(next_frame_s, time_s - config.interval_s / 3) + config.interval_s
        if time_s >= next_refresh_s:
            previous_levels, next_refresh_s = [], time_s + config.refresh_s - config.interval_s / 2
        levels = build_pyramid(frames[frame_index], config.area_px, len(config.keypoint_budgets))
        patches = [np.empty((0, PATCH_SIDE + 2, PATCH_SIDE + 2), np.float32)]
        for level_index, (level, budget) in enumerate(
            zip(levels, config.keypoint_budgets, strict=False)
        ):
            if budget:
                previous_level = previous_levels[level_index] if previous_levels else None
                points = detect_keypoints(levels, level_index, budget, previous_level, mask)
                points = assign_orientations(level.image, points)
                patches.append(sample_patches(level.image, points))
                keypoints.append(np.empty((len(points), 7)))
                keypoints[-1][:, :4], keypoints[-1][:, 4:] = points, (time_s, *level.image.shape)
        descriptors.append(compute_descriptors(np.concatenate(patches), build_pooling_weights()))
        previous_levels = levels
    x, y, size, angle, time_s, height, width = np.concatenate(keypoints).T
    extent = compute_frame_extent(frames[0]) if len(frames) else 0j
    position_x = ((x + 0.5) / width - 0.5) * extent.real
    position_y = ((y + 0.5) / height - 0.5) * extent.imag
    position = position_x + position_y * 1j
    shape = BLUR_PX * size / np.maximum(width, height) * np.exp(1j * angle)
    return VideoFeatures(time_s, position, shape, np.concatenate(descriptors))


def compute_frame_extent(frame: Array) -> complex:
    """Return the size of `frame` as width + i height, in units of its longer side."""
    return complex(frame.shape[1], frame.shape[0]) / int(max(frame.shape))
