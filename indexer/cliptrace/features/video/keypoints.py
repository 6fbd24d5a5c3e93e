"""Hessian keypoints (INRIA 2.1), detected on a pyramid with a scale step of sqrt(2).

Every level has the same blur in its own pixels, so responses are comparable across levels, and the
coarse levels replace the paper's half-size index.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from cliptrace.core.arrays import Array
from cliptrace.core.kernel import kernel, mask_values_at_most, pop_lowest_bit
from cliptrace.features.video.resampling import sample_bilinear

SCALE_STEP = math.sqrt(2)
BLUR_PX = 1.3
# The blur that restores a level's BLUR_PX after downscaling.
REBLUR_PX = BLUR_PX * math.sqrt(1 - 1 / SCALE_STEP**2) * 0.96
# In squared gray levels. Lower finds more keypoints in dark footage, and more noise.
MIN_RESPONSE = 0.02
# A keypoint whose response changed by less than this fraction repeats the previous frame.
MIN_RESPONSE_CHANGE = 0.04
BORDER_PX = 3
# A smaller level cannot contain the window in which local contrast is measured.
MIN_SIDE_PX = 11
# A blob between two levels is kept on both if their responses differ by less than this fraction.
SCALE_TOLERANCE = 0.02
HALF = np.float32(0.5)
# Blobs are ranked by their response divided by the local contrast to the power of 3/4. At a power
# of 0, captions and textured backgrounds take the whole budget from faint footage; at 1 noise does.
CONTRAST_FLOOR = 0.5


@dataclass(frozen=True)
class PyramidLevel:
    """One scale of a frame: the float32 (h, w) `image`, and its Hessian determinant `response`."""

    image: Array
    response: Array


def build_pyramid(frame: Array, area_px: int, level_count: int) -> list[PyramidLevel]:
    """Return an image pyramid of the grayscale `frame`, with up to `level_count` levels.

    The first level has approximately `area_px` pixels.
    """
    height, width = frame.shape
    scale = math.sqrt(area_px / frame.size)
    while frame.size >= 3.5 * area_px and min(frame.shape) > 1:
        frame = halve_image(frame)
    levels: list[PyramidLevel] = []
    for level_index in range(level_count):
        size = (
            round(width * scale / SCALE_STEP**level_index),
            round(height * scale / SCALE_STEP**level_index),
        )
        if min(size) < MIN_SIDE_PX:
            break
        source, blur_px = (levels[-1].image, REBLUR_PX) if levels else (frame, BLUR_PX * 0.92)
        resized = cv2.resize(source, size).astype(np.float32, copy=False)
        image = cv2.GaussianBlur(resized, (7, 7), blur_px, borderType=cv2.BORDER_REPLICATE)
        levels.append(PyramidLevel(image, compute_hessian_determinant(image)))
    return levels


def halve_image(frame: Array) -> Array:
    """Return `frame` downscaled to half its width and height by bilinear interpolation.

    Each output pixel is the mean of approximately four input pixels.
    """
    return cv2.resize(frame, (max(1, frame.shape[1] // 2), max(1, frame.shape[0] // 2)))


def detect_keypoints(
    levels: list[PyramidLevel],
    level_index: int,
    budget: int,
    previous: PyramidLevel | None,
    ignore_mask: Array,
) -> Array:
    """Return up to `budget` of the strongest blob keypoints of `levels[level_index]`.

    Omit keypoints whose relative response change since `previous` is at most `MIN_RESPONSE_CHANGE`.
    `ignore_mask` is a coarse bool mask that spans the frame. The result is float32 (n, 3): x and y
    in the level's pixels, and the blob's size relative to the level's blur.
    """
    response = levels[level_index].response
    finer = levels[max(level_index - 1, 0)].response
    coarser = levels[min(level_index + 1, len(levels) - 1)].response
    previous_response = previous.response if previous else response[:0]
    peaks = _find_scale_space_peaks(
        levels[level_index].image, response, finer, coarser, previous_response, ignore_mask
    )
    if len(peaks) > budget:
        peaks = peaks[np.argpartition(-peaks[:, 3], budget)[:budget]]
    points = peaks[peaks[:, 4] > MIN_RESPONSE_CHANGE, :3]
    points[:, 2] = SCALE_STEP ** points[:, 2]
    return points


@kernel
def compute_hessian_determinant(image: Array) -> Array:
    """Return the determinant of the Hessian at each pixel of `image`, and 0 on the border."""
    height, width = image.shape
    response = np.zeros_like(image)
    for y in range(1, height - 1):
        above, row, below, out = image[y - 1], image[y], image[y + 1], response[y]
        for x in range(width - 2):
            twice = row[x + 1] + row[x + 1]
            xx, yy = row[x] + row[x + 2] - twice, above[x + 1] + below[x + 1] - twice
            xy = (above[x] + below[x + 2] - above[x + 2] - below[x]) * np.float32(0.28)
            out[x + 1] = xx * yy - xy * xy
    return response


@kernel
def _find_scale_space_peaks(
    image: Array,
    response: Array,
    finer: Array,
    coarser: Array,
    previous_response: Array,
    ignore_mask: Array,
) -> Array:
    """Return the maxima in space and scale as float32 (n, 5).

    The columns are x, y, level offset, strength, and relative change since `previous_response`.
    """
    height, width = response.shape
    rows, columns = _find_local_maxima(response, ignore_mask)
    xs, ys = np.empty(len(rows), np.float32), np.empty(len(rows), np.float32)
    for i in range(len(rows)):
        x, y = columns[i], rows[i]
        xs[i] = x + interpolate_peak(response[y, x - 1], response[y, x], response[y, x + 1])
        ys[i] = y + interpolate_peak(response[y - 1, x], response[y, x], response[y + 1, x])
    relative_x, relative_y = (xs + HALF) / np.float32(width), (ys + HALF) / np.float32(height)
    at_level = sample_bilinear(response, xs, ys)
    at_finer, at_coarser = (
        _sample_response(finer, relative_x, relative_y),
        _sample_response(coarser, relative_x, relative_y),
    )
    kept = _find_nonzero_indices(
        np.maximum(at_finer, at_coarser)
        <= at_level + np.float32(SCALE_TOLERANCE) * np.abs(at_level)
    )
    contrast = _compute_local_contrast(image)
    last_y, last_x = contrast.shape[0] - 1, contrast.shape[1] - 1
    peaks = np.empty((len(kept), 5), np.float32)
    for row, i in enumerate(kept):
        x, y = columns[i], rows[i]
        root = np.sqrt(contrast[min(max(y // 2 - 2, 0), last_y), min(max(x // 2 - 2, 0), last_x)])
        peaks[row, 0], peaks[row, 1], peaks[row, 2] = (
            xs[i],
            ys[i],
            interpolate_peak(at_finer[i], at_level[i], at_coarser[i]),
        )
        peaks[row, 3] = response[y, x] / (root * np.sqrt(root))
        peaks[row, 4] = (
            abs(previous_response[y, x] / response[y, x] - 1) if len(previous_response) else 1
        )
    return peaks


@kernel
def _find_local_maxima(response: Array, ignore_mask: Array) -> tuple[Array, Array]:
    """Return the rows and columns of the unmasked pixels that exceed their eight neighbors."""
    height, width = response.shape
    flat = response.ravel()
    above, row, below = flat, flat[width:], flat[2 * width :]
    is_peak = np.empty((height - 2) * width - 2, np.bool_)
    for k in range(len(is_peak)):
        earlier = max(max(above[k], above[k + 1]), max(above[k + 2], row[k]))
        later = max(max(below[k], below[k + 1]), max(below[k + 2], row[k + 2]))
        is_peak[k] = row[k + 1] > max(max(earlier, later), np.float32(MIN_RESPONSE))
    indices = _find_nonzero_indices(is_peak)
    rows, columns = np.empty_like(indices), np.empty_like(indices)
    mask_y, mask_x = ignore_mask.shape[0] / height, ignore_mask.shape[1] / width
    count = 0
    for index in indices:
        y = int((index + 1.5) / width) + 1
        x = index + 1 - (y - 1) * width
        rows[count], columns[count] = y, x
        is_inside = min(x, y, width - 1 - x, height - 1 - y) >= BORDER_PX
        count += is_inside & ~ignore_mask[int((y + 0.5) * mask_y), int((x + 0.5) * mask_x)]
    return rows[:count], columns[:count]


@kernel
def _find_nonzero_indices(mask: Array) -> Array:
    """Return `np.flatnonzero(mask)` as int32, without a branch per element."""
    indices, count, inverted = np.empty(len(mask), np.int32), 0, (~mask).view(np.uint8)
    for start in range(0, len(mask), 64):
        bits = mask_values_at_most(inverted, start, len(mask), 0)
        while bits:
            bit, bits = pop_lowest_bit(bits)
            indices[count] = start + bit
            count += 1
    return indices[:count]


@kernel
def _compute_local_contrast(image: Array) -> Array:
    """Return the local mean squared gradient plus a floor, at half size and without the border."""
    height, width = (image.shape[0] - 1) // 2, (image.shape[1] - 1) // 2
    energy = np.zeros((height + 1, width), np.float32)
    for y in range(height):
        upper, lower, out = image[2 * y], image[2 * y + 2], energy[y]
        for x in range(width):
            falling, rising = upper[2 * x] - lower[2 * x + 2], upper[2 * x + 2] - lower[2 * x]
            out[x] = (falling * falling + rising * rising) / np.float32(200)
    flat, size = energy.ravel(), (height - 4) * width
    for step in (1, width):
        one, two, three, four = flat[step:], flat[2 * step :], flat[3 * step :], flat[4 * step :]
        sums = np.empty(height * width if step == 1 else size, np.float32)
        for k in range(len(sums)):
            sums[k] = flat[k] + one[k] + two[k] + three[k] + four[k]
        flat = sums
    return (flat + np.float32(CONTRAST_FLOOR)).reshape(-1, width)[:, : width - 4]


@kernel
def interpolate_peak(left: float, middle: float, right: float) -> float:
    """Return the peak of the parabola through three samples, as an offset from `middle`."""
    return min(max(0.5 * (right - left) / max(2 * middle - left - right, 1e-9), -0.6), 0.6)


@kernel
def _sample_response(response: Array, relative_x: Array, relative_y: Array) -> Array:
    """Return `response` interpolated at coordinates given as fractions of its width and height."""
    height, width = response.shape
    return sample_bilinear(
        response, relative_x * np.float32(width) - HALF, relative_y * np.float32(height) - HALF
    )
