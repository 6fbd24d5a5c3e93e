"""Samples frames on a small grid of the reference, as normalized gradient fields.

A gradient field is invariant to gamma, contrast and vignetting, and no overlay weighs more in it
than its area.
"""

import math
from dataclasses import dataclass

import numpy as np

from cliptrace.core.arrays import Array
from cliptrace.core.kernel import kernel
from cliptrace.features.video.extraction import compute_frame_extent
from cliptrace.features.video.resampling import sample_bilinear
from cliptrace.features.window import Frames
from cliptrace.verification.video.geometry import (
    compute_bounding_box,
    compute_corners,
    measure_anisotropy,
    transform_points,
)

# A finer grid separates look-alikes better. A coarser one tolerates more blur, noise and motion.
GRID_AREA_PX = 1700
CELL_PX = 6
# Gradients weaker than this fraction of the frame's mean, or these gray levels, are attenuated.
SOFT_FRACTION = 0.6
SOFT_LEVELS = 0.35
# A field with less mean energy is not scaled to unit length. Below this squared length it is flat.
MIN_NORMALIZED_ENERGY = 0.02
FLAT_SQUARED_LENGTH = 0.9
# A smaller part of the reference, or one with more octaves of anisotropy, can resemble anything.
MIN_VISIBLE_FRACTION = 0.1
MIN_VISIBLE_SIDE = 0.08
MAX_ANISOTROPY = 1.2


@dataclass(frozen=True)
class Grid:
    """The part of the reference's frame that the query shows.

    `to_frame` maps the grid's pixels to the reference's frame. `visible` is float32 (height, width)
    and 1 where the query shows that pixel. Both sides are multiples of `CELL_PX`.
    """

    to_frame: Array
    visible: Array
    visible_fraction: float

    @classmethod
    def from_homography(
        cls, homography: Array, reference_extent: complex, query_extent: complex
    ) -> "Grid | None":
        """Return a grid over the reference region that is visible under `homography`.

        Return None if the anisotropy exceeds `MAX_ANISOTROPY`, or the region is below
        `MIN_VISIBLE_SIDE` or `MIN_VISIBLE_FRACTION`.
        """
        if measure_anisotropy(homography) > MAX_ANISOTROPY:
            return None
        query_corners = transform_points(np.linalg.inv(homography), compute_corners(query_extent))
        low, high = compute_bounding_box(query_corners, reference_extent)
        size = high - low
        if min(size.real, size.imag) < MIN_VISIBLE_SIDE:
            return None
        step = math.sqrt(size.real * size.imag / GRID_AREA_PX)
        width, height = (
            CELL_PX * max(2, round(side / step / CELL_PX)) for side in (size.real, size.imag)
        )
        x_step, y_step = size.real / width, size.imag / height
        to_frame = np.array(
            [[x_step, 0, low.real + x_step / 2], [0, y_step, low.imag + y_step / 2], [0, 0, 1]]
        )
        pixels = np.arange(width) + 1j * np.arange(height)[:, None]
        in_query = transform_points(homography @ to_frame, pixels)
        limit = query_extent / 2 - abs(in_query[0, 1] - in_query[0, 0]) * (1 + 1j)
        visible = (abs(in_query.real) < limit.real) & (abs(in_query.imag) < limit.imag)
        visible[[0, -1]] = visible[:, [0, -1]] = False
        reference_area = reference_extent.real * reference_extent.imag
        fraction = float(visible.mean()) * size.real * size.imag / reference_area
        if fraction < MIN_VISIBLE_FRACTION:
            return None
        return cls(to_frame, visible.astype(np.float32), fraction)

    def create_sampler(self, frames: Frames, homography: Array) -> "FieldSampler":
        """Return a sampler for `frames`, at the pyramid level that matches the grid spacing.

        `homography` is the approximate transform from the reference's frame to `frames`.
        """
        image, ((a, b, _), (c, d, _), _) = frames.images[0], (homography @ self.to_frame).tolist()
        step_px = math.sqrt(abs(a * d - b * c)) * max(image.shape)
        level = int(min(math.log2(max(1, step_px * 1.25)), math.log2(min(image.shape)) - 1))
        height, width = (side >> level for side in image.shape)
        extent = compute_frame_extent(image)
        x_scale, y_scale = width / extent.real, height / extent.imag
        to_pixels = np.array(
            [[x_scale, 0, (width - 1) / 2], [0, y_scale, (height - 1) / 2], [0, 0, 1]]
        )
        return FieldSampler(self, frames, level, to_pixels)

    def compute_fields(self, frames: Frames, indices: Array, homographies: Array) -> Array:
        """Return the fields of the frames at `indices`: float32 (n, 2, height, width).

        `homographies` is one 3x3 map from the reference's frame to these frames, or one for each.
        Each field has at most unit length.
        """
        homographies = np.broadcast_to(homographies, (len(indices), 3, 3))
        sampler = self.create_sampler(frames, homographies[len(homographies) // 2])
        fields = np.empty((len(indices), 2, *self.visible.shape), np.float32)
        for index, homography, field in zip(indices.tolist(), homographies, fields, strict=True):
            sampler.sample_field(index, homography, field)
        return fields

    def compute_reference_fields(self, frames: Frames) -> Array:
        """Return the fields of all the reference's `frames`."""
        return self.compute_fields(frames, np.arange(len(frames.images)), np.eye(3))


@dataclass(frozen=True)
class FieldSampler:
    """Samples frames at the pyramid `level` whose pixels are about the grid's, against aliasing."""

    grid: Grid
    frames: Frames
    level: int
    to_pixels: Array

    def sample_field(self, index: int, homography: Array, field: Array) -> None:
        """Write the field of frame `index` under `homography` into `field`."""
        grid_to_pixels = (self.to_pixels @ homography @ self.grid.to_frame).astype(np.float32)
        image = self.frames.get_image(index, self.level)
        compute_gradient_field(image, grid_to_pixels, self.grid.visible, field)


def flatten_fields(fields: Array) -> Array:
    """Return `fields` as rows, whose inner products are their similarities."""
    return fields.reshape(len(fields), -1)


def mask_flat_fields(rows: Array) -> Array:
    """Return a mask of the flattened fields that have too few gradients to be compared."""
    return np.asarray(np.vecdot(rows, rows) < FLAT_SQUARED_LENGTH)


def sum_cells(values: Array) -> Array:
    """Return the sum of `values` (height, width) over each cell."""
    height, width = values.shape
    cells = values.reshape(height // CELL_PX, CELL_PX, width // CELL_PX, CELL_PX)
    return np.asarray(cells.sum((1, 3)))


@kernel
def compute_gradient_field(image: Array, homography: Array, visible: Array, field: Array) -> None:
    """Fill `field` (2, height, width) from `image`, where `homography` maps each grid pixel."""
    height, width = visible.shape
    xs, ys = np.empty((height, width), np.float32), np.empty((height, width), np.float32)
    (a, b, c), (d, e, f), (g, h, i) = homography[0], homography[1], homography[2]
    for y in range(height):
        v = np.float32(y)
        for x in range(width):
            u = np.float32(x)
            depth = max(g * u + h * v + i, np.float32(0.05))
            xs[y, x], ys[y, x] = (a * u + b * v + c) / depth, (d * u + e * v + f) / depth
    gray = sample_bilinear(image, xs.ravel(), ys.ravel())
    field[:] = 0
    inner = slice(width + 1, (height - 1) * width - 1)
    dx, dy, mask = field[0].ravel()[inner], field[1].ravel()[inner], visible.ravel()[inner]
    above, row, below = gray, gray[width:], gray[2 * width :]
    total = area = np.float32(1e-6)
    for k in range(len(dx)):
        falling, rising = below[k + 2] - above[k], above[k + 2] - below[k]
        weight = mask[k] * np.float32(1 / 8)
        dx[k] = (falling + rising + np.float32(2) * (row[k + 2] - row[k])) * weight
        dy[k] = (falling - rising + np.float32(2) * (below[k + 1] - above[k + 1])) * weight
    for k in range(len(dx)):
        total += np.sqrt(dx[k] * dx[k] + dy[k] * dy[k])
        area += mask[k]
    soft = np.float32((SOFT_FRACTION * total / area) ** 2 + SOFT_LEVELS**2)
    energy = np.float32(0)
    for k in range(len(dx)):
        squared = dx[k] * dx[k] + dy[k] * dy[k]
        scale = np.float32(1) / np.sqrt(squared + soft)
        dx[k] *= scale
        dy[k] *= scale
        energy += squared * scale * scale
    scale = np.float32(1 / np.sqrt(max(energy, MIN_NORMALIZED_ENERGY * area)))
    for k in range(len(dx)):
        dx[k] *= scale
        dy[k] *= scale
