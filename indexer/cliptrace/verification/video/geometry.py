"""Homographies between frames.

A point is a complex number x + iy, as in `VideoCandidate`. A frame's *extent* is its width + i
height, in units of its longer side.
"""

import math

import numpy as np

from cliptrace.core.arrays import Array
from cliptrace.verification.records import Geometry

UNIT_CORNERS = np.array([-0.5 - 0.5j, 0.5 - 0.5j, 0.5 + 0.5j, -0.5 + 0.5j])


def transform_points(homography: Array, points: Array) -> Array:
    """Return the complex `points` under the 3x3 `homography`."""
    x, y, w = (row[0] * points.real + row[1] * points.imag + row[2] for row in homography)
    return np.asarray((x + 1j * y) / np.maximum(w, 0.05))


def measure_anisotropy(homography: Array) -> float:
    """Return by how many octaves `homography` scales more in one direction than in the other."""
    largest, smallest = np.linalg.svd(homography[:2, :2], compute_uv=False)
    return math.log2((largest + 1e-9) / (smallest + 1e-9))


def list_full_frame_homographies(reference_extent: complex, query_extent: complex) -> list[Array]:
    """Return the homographies that scale the reference to fit and to fill the query.

    The fill homography is omitted unless its scale is more than 5% larger.
    """
    scales = sorted(
        (query_extent.real / reference_extent.real, query_extent.imag / reference_extent.imag)
    )
    return [np.diag([scale, scale, 1]) for scale in scales[: 1 + (scales[1] > 1.05 * scales[0])]]


def compute_corners(extent: complex) -> Array:
    """Return the four corners of a frame, clockwise from the top left."""
    return np.asarray(UNIT_CORNERS.real * extent.real + 1j * UNIT_CORNERS.imag * extent.imag)


def compute_bounding_box(points: Array, extent: complex) -> tuple[complex, complex]:
    """Return the top left and bottom right of the box around `points`, clipped to a frame."""
    x = np.clip([points.real.min(), points.real.max()], -extent.real / 2, extent.real / 2)
    y = np.clip([points.imag.min(), points.imag.max()], -extent.imag / 2, extent.imag / 2)
    return complex(x[0], y[0]), complex(x[1], y[1])


def decompose_homography(
    homography: Array, reference_extent: complex, query_extent: complex
) -> Geometry:
    """Return the `Geometry` of `homography`: mirroring, rotation and query region.

    The rotation is clockwise in degrees, and is applied after mirroring.
    """
    right, left, below, above = transform_points(homography, np.array([0.1, -0.1, 0.1j, -0.1j]))
    x_axis, y_axis = right - left, below - above
    flipped = bool((x_axis.conjugate() * y_axis).imag < 0)
    rotation = np.degrees(np.angle((-x_axis if flipped else x_axis) - 1j * y_axis))
    corners = transform_points(homography, compute_corners(reference_extent))
    low, high = compute_bounding_box(corners, query_extent)
    sides = np.array([low.real, low.imag, high.real, high.imag])
    region = sides / ([query_extent.real, query_extent.imag] * 2) + 0.5
    return Geometry(flipped, round(float(rotation), 1), tuple(region.round(4).tolist()))
