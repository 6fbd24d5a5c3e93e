import itertools

import cv2
import numpy as np
import pytest

from cliptrace.features.window import Frames
from cliptrace.verification.boundaries import find_best_run
from cliptrace.verification.config import TrackingConfig
from cliptrace.verification.segmentation import find_best_path
from cliptrace.verification.video import evidence, gradient_fields
from cliptrace.verification.video.tracking import (
    build_normal_equations,
    find_best_shift,
    track_homography,
)

NOISE = np.random.default_rng(0).normal(0, 900, (180, 320)).astype(np.float32)
IMAGE = np.clip(128 + cv2.GaussianBlur(NOISE, (0, 0), 7), 0, 255).astype(np.uint8)
EXTENT = 1 + 0.5625j
GRID = gradient_fields.Grid.from_homography(np.eye(3), EXTENT, EXTENT)


def compute_field(homography):
    return GRID.compute_fields(Frames(np.zeros(1), [IMAGE]), np.arange(1), homography)[0]


def test_the_gradient_field_is_a_softly_normalized_sobel():
    homography = np.array([[4, 0.5, 20], [-0.4, 4, 40], [1e-3, 0, 1]], np.float32)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    gray = cv2.warpPerspective(
        IMAGE.astype("f4"), homography, GRID.visible.shape[::-1], flags=flags
    )
    expected = np.stack([cv2.Sobel(gray, -1, 1, 0), cv2.Sobel(gray, -1, 0, 1)]) / 8 * GRID.visible
    length = np.hypot(*expected)
    soft = np.hypot(
        gradient_fields.SOFT_FRACTION * length.sum() / GRID.visible.sum(),
        gradient_fields.SOFT_LEVELS,
    )
    expected /= np.hypot(length, soft)
    actual = np.empty_like(expected)
    gradient_fields.compute_gradient_field(IMAGE, homography, GRID.visible, actual)
    assert actual == pytest.approx(expected / np.linalg.norm(expected), abs=1e-3)


def test_cell_products_are_sums_over_cells():
    a, b = np.random.default_rng(0).normal(size=(2, 3, 2, 12, 18)).astype(np.float32)
    expected = [
        [gradient_fields.sum_cells(frame.sum(0)) for frame in p] for p in (a * b, a * a, b * b)
    ]
    assert evidence._compute_cell_products(a, b) == pytest.approx(np.array(expected), abs=1e-3)


def test_normal_equations_are_weighted_least_squares_over_cells():
    field, target = (
        compute_field(np.array([[1, 0, 0.006], [0, 1.02, 0], [0, 0, 1]])),
        compute_field(np.eye(3)),
    )
    inner = cv2.erode(GRID.visible, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3)))
    dy, dx = (part * inner for part in np.gradient((field + target) / 2, axis=(1, 2)))
    (height, width), radius, cell = inner.shape, max(inner.shape) / 2, gradient_fields.CELL_PX
    normal, gradient = np.zeros((8, 8)), np.zeros(8)
    for top, left in itertools.product(range(0, height, cell), range(0, width, cell)):
        box = np.s_[:, top : top + cell, left : left + cell]
        weight = max(
            0, 2 * np.vdot(field[box], target[box]) / (field[box] ** 2 + target[box] ** 2).sum()
        )
        u, v = (left + (cell - width) / 2) / radius, (top + (cell - height) / 2) / radius
        derivatives = np.array(
            [[u, v, 1, 0, 0, 0, -u * u, -u * v], [0, 0, 0, u, v, 1, -u * v, -v * v]]
        )
        jacobian = np.column_stack([dx[box].ravel(), dy[box].ravel()]) @ derivatives
        normal += weight**2 * jacobian.T @ jacobian
        gradient += weight**2 * jacobian.T @ (target - field)[box].ravel() / radius
    actual = build_normal_equations(field, target, GRID.visible)
    assert actual[0] == pytest.approx(np.vdot(field, target), abs=1e-4)
    assert actual[1] == pytest.approx(normal, abs=1e-4)
    assert actual[2] == pytest.approx(gradient, abs=1e-5)


def test_find_best_shift_recovers_a_circular_shift():
    target = compute_field(np.eye(3))
    assert find_best_shift(np.roll(target, (-2, 3), axis=(1, 2)), target) == (3, -2)
    assert find_best_shift(np.zeros_like(target), target) == (0, 0)


def test_tracking_follows_a_drifting_zoom_and_a_sudden_shift():
    zooms, shifts = 1 + 0.012 * np.arange(10), np.where(np.arange(10) < 6, 0, 0.05)
    images = [
        cv2.warpAffine(
            IMAGE, np.array([[z, 0, 159.5 * (1 - z) + 320 * x], [0, z, 89.5 * (1 - z)]]), (320, 180)
        )
        for z, x in zip(zooms, shifts, strict=True)
    ]
    targets = np.stack([compute_field(np.eye(3))] * 10)
    found, _ = track_homography(
        GRID,
        Frames(np.arange(10.0), images),
        np.arange(10),
        targets,
        np.eye(3),
        start=0,
        config=TrackingConfig(),
    )
    assert found[:, 0, 0] / found[:, 2, 2] == pytest.approx(zooms, abs=0.02)
    assert found[:, 0, 2] == pytest.approx(shifts, abs=0.005)


@pytest.mark.parametrize("seed", range(10))
def test_the_best_run_and_path_equal_those_of_brute_force(seed):
    rng = np.random.default_rng(seed)
    gains, anchors = rng.normal(-0.2, 1, 20), np.arange(20) // 3 == seed % 7
    runs = [slice(a, b) for a in range(20) for b in range(a + 1, 21) if anchors[a:b].any()]
    assert find_best_run(gains, anchors) == max(runs, key=lambda run: gains[run].sum())

    table = rng.random((6, 3))

    def score_path(path):
        return table[np.arange(6), path].sum() - 0.3 * np.count_nonzero(np.diff(path))

    best = max(map(score_path, itertools.product(range(3), repeat=6)))
    assert score_path(find_best_path(table, 0.3)) == pytest.approx(best)
