"""Oriented patches and their descriptors: gradient histograms of 4x4 cells by 8 orientations."""

import math
from functools import cache

import numpy as np

from cliptrace.core.arrays import Array
from cliptrace.core.kernel import kernel
from cliptrace.features.video.keypoints import interpolate_peak
from cliptrace.features.video.resampling import sample_bilinear

CELLS_PER_SIDE, ORIENTATION_BINS = 4, 8
DESCRIPTOR_SIZE = CELLS_PER_SIDE * CELLS_PER_SIDE * ORIENTATION_BINS
# A patch has this many gradients per side, SPACING_PX apart for a keypoint of size 1.
PATCH_SIDE = 16
SPACING_PX = 1.0
# A gradient contributes to the orientation bins with which its cosine exceeds this.
MIN_COSINE = 0.6
# The histogram that determines a keypoint's dominant orientation, and the radius that it covers.
ANGLE_BINS = 24
ANGLE_RADIUS_PX = 5


def build_mirror_permutation() -> Array:
    """Return the permutation that turns a descriptor into that of the mirrored frame.

    Mirroring preserves the patch's x axis, which follows its angle, and negates its y axis.
    """
    order = np.arange(DESCRIPTOR_SIZE).reshape(ORIENTATION_BINS, CELLS_PER_SIDE, CELLS_PER_SIDE)
    return order[-np.arange(ORIENTATION_BINS), ::-1].ravel()


@kernel
def assign_orientations(image: Array, points: Array) -> Array:
    """Append the dominant gradient angle to `points` of (x, y, size), and return float32 (n, 4).

    Angles are in radians, clockwise from the x axis. No size may exceed 2.
    """
    oriented = np.empty((len(points), 4), np.float32)
    histogram, smoothed = np.empty(ANGLE_BINS + 1, np.float32), np.empty(ANGLE_BINS, np.float32)
    buffer = np.empty((3, (4 * ANGLE_RADIUS_PX + 4) ** 2), np.float32)
    dx, dy, weights = buffer[0], buffer[1], buffer[2]
    bin_positions = np.empty_like(dx)
    for i in range(len(points)):
        x, y, size = points[i, 0], points[i, 1], points[i, 2]
        count = _sample_gradients(image, x, y, np.float32(ANGLE_RADIUS_PX + 0.5) * size, buffer)
        for k in range(count):
            weights[k] = max(weights[k], np.float32(0)) * np.sqrt(dx[k] * dx[k] + dy[k] * dy[k])
            bin_positions[k] = _approximate_atan2(dx[k], dy[k]) * np.float32(ANGLE_BINS - 1e-3)
        histogram[:] = 0
        for k in range(count):
            lower_bin = np.uint32(bin_positions[k])
            upper_weight = weights[k] * (bin_positions[k] - np.float32(lower_bin))
            histogram[lower_bin] += weights[k] - upper_weight
            histogram[lower_bin + np.uint32(1)] += upper_weight
        histogram[0] += histogram[ANGLE_BINS]
        for b in range(ANGLE_BINS):
            near = histogram[(b - 1) % ANGLE_BINS] + histogram[(b + 1) % ANGLE_BINS]
            far = histogram[(b - 2) % ANGLE_BINS] + histogram[(b + 2) % ANGLE_BINS]
            smoothed[b] = 6 * histogram[b] + 4 * near + far
        best = smoothed.argmax()
        peak = best + interpolate_peak(
            smoothed[best - 1], smoothed[best], smoothed[(best + 1) % ANGLE_BINS]
        )
        oriented[i, 0], oriented[i, 1], oriented[i, 2] = x, y, size
        oriented[i, 3] = peak * 2 * math.pi / ANGLE_BINS
    return oriented


@kernel
def _sample_gradients(image: Array, x: float, y: float, radius: float, buffer: Array) -> int:
    """Fill the rows of `buffer` with dx, dy and a weight for each pixel within `radius` of (x, y).

    The weight falls to 0 at `radius`. Returns the pixel count.
    """
    (height, width), one, count = image.shape, np.uint64(1), 0
    for row in range(max(1, int(y - radius) + 1), min(height - 1, int(y + radius) + 1)):
        remaining = radius * radius - (np.float32(row) - y) ** 2
        half_width, r = np.sqrt(max(remaining, np.float32(0))), np.uint64(row)
        for column in range(
            max(1, int(x - half_width) + 1), min(width - 1, int(x + half_width) + 1)
        ):
            c, k = np.uint64(column), np.uint64(count)
            buffer[0, k] = image[r, c + one] - image[r, c - one]
            buffer[1, k] = image[r + one, c] - image[r - one, c]
            buffer[2, k] = remaining - (np.float32(column) - x) ** 2
            count += 1
    return count


@kernel
def _approximate_atan2(dx: np.float32, dy: np.float32) -> np.float32:
    """Return the angle of (`dx`, `dy`) in turns from 0 to 1, accurate to a quarter of a degree."""
    ratio = min(abs(dx), abs(dy)) / (max(abs(dx), abs(dy)) + np.float32(1e-12))
    turns = ratio * (np.float32(0.16845) - np.float32(0.04345) * ratio)
    turns = np.float32(0.25) - turns if abs(dy) > abs(dx) else turns
    turns = np.float32(0.5) - turns if dx < 0 else turns
    return np.float32(np.float32(1) - turns if dy < 0 else turns)


@kernel
def sample_patches(image: Array, points: Array) -> Array:
    """Return a rotated and scaled patch of `image` for each row (x, y, size, angle) of `points`.

    The result is float32 (n, PATCH_SIDE + 2, PATCH_SIDE + 2).
    """
    side = PATCH_SIDE + 2
    grid_x = (np.arange(side * side) % side - (side - 1) / 2).astype(np.float32)
    grid_y = (np.arange(side * side) // side - (side - 1) / 2).astype(np.float32)
    result = np.empty((len(points), side * side), np.float32)
    xs, ys = np.empty_like(grid_x), np.empty_like(grid_y)
    for i in range(len(points)):
        x, y, step = points[i, 0], points[i, 1], np.float32(SPACING_PX) * points[i, 2]
        cos, sin = step * math.cos(points[i, 3]), step * math.sin(points[i, 3])
        for k in range(len(xs)):
            xs[k] = x + cos * grid_x[k] - sin * grid_y[k]
            ys[k] = y + sin * grid_x[k] + cos * grid_y[k]
        values, patch = sample_bilinear(image, xs, ys), result[i]
        for k in range(len(values)):
            patch[k] = values[k]
    return result.reshape(-1, side, side)


@cache
def build_pooling_weights() -> Array:
    """Return each cell's triangular weights over a patch's gradients.

    The result is float32 (CELLS_PER_SIDE, CELLS_PER_SIDE, PATCH_SIDE, PATCH_SIDE + 2). The weights
    decay towards the patch's border, and are 0 in the two columns that have no gradient.
    """
    position = (np.arange(PATCH_SIDE) + 0.5) * CELLS_PER_SIDE / PATCH_SIDE
    triangles = np.maximum(0, 1 - abs(position - np.arange(CELLS_PER_SIDE)[:, None] - 0.5))
    triangles *= np.exp(-(((position - CELLS_PER_SIDE / 2) / CELLS_PER_SIDE) ** 2) * 2)
    weights = np.einsum("ry,cx->rcyx", triangles, np.pad(triangles, [(0, 0), (0, 2)]))
    return np.ascontiguousarray(weights, np.float32)


@kernel
def compute_descriptors(patches: Array, pooling: Array) -> Array:
    """Return the square root of each patch's L1-normalized gradient histogram.

    The result is float32 (n, DESCRIPTOR_SIZE), with rows of unit length. A gradient contributes to
    an orientation the amount by which its projection exceeds `MIN_COSINE` times its magnitude,
    which requires no angle. Each loop spans many rows, so that it vectorizes.
    """
    side = PATCH_SIDE + 2
    size, cell_length = PATCH_SIDE * side, 2 * PATCH_SIDE // CELLS_PER_SIDE * side
    angles = np.arange(ORIENTATION_BINS) * (2 * math.pi / ORIENTATION_BINS)
    cosines, sines = np.cos(angles).astype(np.float32), np.sin(angles).astype(np.float32)
    weights = pooling.reshape(CELLS_PER_SIDE, CELLS_PER_SIDE, size)
    result = np.empty((len(patches), DESCRIPTOR_SIZE), np.float32)
    buffer = np.zeros((4, size), np.float32)
    dx, dy, floor, channel = buffer[0], buffer[1], buffer[2], buffer[3]
    for i in range(len(patches)):
        patch, out = patches[i].ravel(), result[i]
        for k in range(size - 2):
            dx[k] = patch[k + side + 2] - patch[k + side]
            dy[k] = patch[k + 2 * side + 1] - patch[k + 1]
            floor[k] = np.float32(MIN_COSINE) * np.sqrt(dx[k] * dx[k] + dy[k] * dy[k])
        for orientation in range(ORIENTATION_BINS):
            cos, sin = cosines[orientation], sines[orientation]
            for k in range(size):
                channel[k] = max(np.float32(0), cos * dx[k] + sin * dy[k] - floor[k])
            for row in range(CELLS_PER_SIDE):
                first = np.uint64(min(max(0, (2 * row - 1) * cell_length // 4), size - cell_length))
                a = b = c = d = np.float32(0)
                for k in range(cell_length):
                    j = first + np.uint64(k)
                    a += weights[row, 0, j] * channel[j]
                    b += weights[row, 1, j] * channel[j]
                    c += weights[row, 2, j] * channel[j]
                    d += weights[row, 3, j] * channel[j]
                offset = (orientation * CELLS_PER_SIDE + row) * CELLS_PER_SIDE
                out[offset], out[offset + 1], out[offset + 2], out[offset + 3] = a, b, c, d
        total = np.float32(1e-9)
        for k in range(DESCRIPTOR_SIZE):
            total += out[k]
        for k in range(DESCRIPTOR_SIZE):
            out[k] = np.sqrt(out[k] / total)
    return result
