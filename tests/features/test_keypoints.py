"""The detector and descriptor kernels, against reference implementations in NumPy and OpenCV."""

import cv2
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from cliptrace.features.video import descriptors, keypoints
from cliptrace.features.video.extraction import (
    REFERENCE_EXTRACTION,
    ExtractionConfig,
    extract_video_features,
)

EMPTY_MASK = np.zeros((1, 1), bool)
UNLIMITED_EXTRACTION = ExtractionConfig(1, 1, 128 * 128, (999, 999, 0))


def build_texture(shape=(128, 128), seed=0):
    noise = np.random.default_rng(seed).normal(0, 300, shape).astype(np.float32)
    return np.clip(128 + cv2.GaussianBlur(noise, (0, 0), 2.5), 0, 255).astype(np.uint8)


def test_hessian_determinant_matches_finite_differences():
    image = build_texture().astype(np.float32)
    xx, yy = np.diff(image, 2, axis=1)[1:-1], np.diff(image, 2, axis=0)[:, 1:-1]
    xy = 4 * 0.28 * np.gradient(np.gradient(image, axis=0), axis=1)[1:-1, 1:-1]
    assert keypoints.compute_hessian_determinant(image)[1:-1, 1:-1] == pytest.approx(
        xx * yy - xy**2, abs=1e-2
    )


def test_the_peaks_of_one_level_are_its_local_maxima():
    levels = keypoints.build_pyramid(build_texture(), 128 * 128, 1)
    response, border = levels[0].response, keypoints.BORDER_PX
    neighborhood_max = sliding_window_view(np.pad(response, 1), (3, 3)).max(axis=(2, 3))
    expected = np.argwhere((response == neighborhood_max) & (response > keypoints.MIN_RESPONSE))
    expected = expected[((expected >= border) & (expected < 128 - border)).all(axis=1)]
    points = keypoints.detect_keypoints(levels, 0, 9999, None, EMPTY_MASK)
    assert len(expected) > 100
    assert points[:, [1, 0]] == pytest.approx(expected, abs=0.5)


@pytest.mark.parametrize("shape", [(11, 11), (12, 31), (40, 13)])
def test_contrast_is_a_local_mean_of_squared_gradients(shape):
    image = build_texture(shape).astype(np.float32)
    half = image[::2, ::2]
    energy = (half[:-1, :-1] - half[1:, 1:]) ** 2 + (half[:-1, 1:] - half[1:, :-1]) ** 2
    expected = sliding_window_view(energy, (5, 5)).mean(axis=(2, 3)) / 8 + keypoints.CONTRAST_FLOOR
    assert keypoints._compute_local_contrast(image) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("sigma", [2.5, 3.3, 4.6, 6.0])
def test_blob_is_detected_at_its_position_and_scale(sigma):
    y, x = np.mgrid[:180, :320]
    frame = (30 + 200 * np.exp(-((x - 200.3) ** 2 + (y - 70.6) ** 2) / (2 * sigma**2))).astype("u1")
    features = extract_video_features(
        np.zeros(1), [frame], ExtractionConfig(1, 1, 320 * 180, (0, 1, 1, 1, 1, 1, 0))
    )
    error_px = abs(features.position * 320 + (159.5 + 89.5j) - (200.3 + 70.6j))
    assert error_px.min() < 0.5
    assert abs(features.shape[error_px.argmin()]) * 320 == pytest.approx(sigma, rel=0.2)


def test_low_contrast_region_keeps_keypoints_beside_a_high_contrast_one():
    frame = build_texture((180, 320))
    frame[:, 160:] = 128 + (frame[:, 160:] - 128.0) / 2
    features = extract_video_features(np.zeros(1), [frame], REFERENCE_EXTRACTION)
    assert (features.position.real > 0).mean() > 0.1


def test_static_scene_yields_keypoints_only_at_each_refresh():
    features = extract_video_features(
        np.arange(0, 4, 0.2), [build_texture()] * 20, REFERENCE_EXTRACTION
    )
    assert np.unique(features.time_s) == pytest.approx(
        [0, REFERENCE_EXTRACTION.refresh_s], abs=0.01
    )


def test_masked_regions_yield_no_keypoints():
    features = extract_video_features(
        np.zeros(1), [build_texture()], UNLIMITED_EXTRACTION, lambda _: np.array([[True, False]])
    )
    assert features.position.real.min() >= 0
    assert len(features.position) > 20


@pytest.mark.parametrize("degrees", range(-170, 180, 37))
def test_orientation_equals_the_gradient_angle(degrees):
    y, x = np.mgrid[:30, :30]
    ramp = (x * np.cos(np.radians(degrees)) + y * np.sin(np.radians(degrees))).astype(np.float32)
    angle = descriptors.assign_orientations(ramp, np.array([[15, 15, 1]], np.float32))[0, 3]
    assert abs(np.angle(np.exp(1j * (angle - np.radians(degrees))), deg=True)) < 1.5


def test_patches_are_rotated_and_scaled_samples():
    image, (x, y, size, angle) = build_texture().astype(np.float32), (4.2, 60.7, 1.1, 2.0)
    steps = np.arange(descriptors.PATCH_SIDE + 2) - (descriptors.PATCH_SIDE + 1) / 2
    coordinates = x + 1j * y + (steps + 1j * steps[:, None]) * size * np.exp(1j * angle)
    maps = coordinates.real.astype(np.float32), coordinates.imag.astype(np.float32)
    expected = cv2.remap(image, *maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    actual = descriptors.sample_patches(image, np.array([[x, y, size, angle]], np.float32))
    assert actual[0] == pytest.approx(expected, abs=0.5)


def test_the_descriptor_is_a_pooled_histogram():
    patches = np.random.default_rng(0).normal(size=(5, 18, 18)).astype(np.float32)
    dy, dx = (part[:, None, 1:-1, 1:-1] for part in np.gradient(patches, axis=(1, 2)))
    angle_difference = np.arctan2(dy, dx) - np.arange(8)[:, None, None] * np.pi / 4
    pooling = descriptors.build_pooling_weights()
    channels = np.hypot(dx, dy) * np.maximum(0, np.cos(angle_difference) - descriptors.MIN_COSINE)
    cells = np.einsum("rcyx,ndyx->ndrc", pooling[..., :-2], channels)
    expected = np.sqrt(cells.reshape(5, -1) / cells.sum(axis=(1, 2, 3))[:, None])
    assert descriptors.compute_descriptors(patches, pooling) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("flipped", [False, True])
def test_rotation_preserves_descriptors_and_mirroring_permutes_them(flipped):
    frame = build_texture()
    edited = np.ascontiguousarray(frame[:, ::-1] if flipped else np.rot90(frame, -1))
    before, after = (
        extract_video_features(np.zeros(1), [each], UNLIMITED_EXTRACTION)
        for each in (frame, edited)
    )
    moved = -before.position.conj() if flipped else before.position * 1j
    expected = before.descriptors[
        :, descriptors.build_mirror_permutation() if flipped else slice(None)
    ]
    nearest = abs(moved[:, None] - after.position).argmin(axis=1)
    assert np.mean(np.vecdot(expected, after.descriptors[nearest]) > 0.99) > 0.9
