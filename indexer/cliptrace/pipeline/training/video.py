"""Trains the visual projection, vocabulary and Hamming Embedding."""

from collections.abc import Iterable

import cv2
import numpy as np

from cliptrace.core.arrays import Array
from cliptrace.features.video.descriptors import DESCRIPTOR_SIZE, build_mirror_permutation
from cliptrace.features.video.extraction import DENSE_EXTRACTION, extract_video_features
from cliptrace.index.codebooks import VisualCodebook
from cliptrace.index.vocabulary import compute_residuals, find_nearest_words
from cliptrace.pipeline.training.sampling import (
    choose_centroid_count,
    fit_oriented_pca,
    require_samples,
    train_centroids,
)
from cliptrace.retrieval.video.hamming_embedding import SIGNATURE_BITS

MAX_FRAMES = 3000
# The dimensions of each half of the word. The signature uses all SIGNATURE_BITS dimensions.
WORD_WIDTH = 14
# The whitening exponent: 1 would give every direction the same variance, and 0 the same noise.
WHITENING = 0.55


def train_visual_codebook(frames: Iterable[Array], rng: np.random.Generator) -> VisualCodebook:
    """Return a codebook trained on grayscale `frames` of about the proxies' size."""
    empty = np.empty((0, DESCRIPTOR_SIZE), np.float32)
    parts = [(empty, empty), *(_sample_descriptors(frame, rng) for frame in frames)]
    samples, errors = (np.concatenate(column) for column in zip(*parts, strict=True))
    require_samples(len(samples), "video")
    permutation = build_mirror_permutation()
    halves = []
    for sign in (1, -1):  # The components that mirroring preserves and negates.
        component, noise = (
            (array + sign * array[:, permutation]) / 2 for array in (samples, errors)
        )
        directions, variances = fit_oriented_pca(component, noise, SIGNATURE_BITS // 2)
        halves.append(directions / variances ** (WHITENING / 2))
    half, rest = np.arange(WORD_WIDTH), np.arange(WORD_WIDTH, SIGNATURE_BITS // 2)
    order = np.concatenate([half, half + SIGNATURE_BITS // 2, rest, rest + SIGNATURE_BITS // 2])
    projection = np.hstack(halves)[:, order].astype(np.float32)
    mirror = np.where(order < SIGNATURE_BITS // 2, 1, -1).astype(np.float32)
    mean = (samples.mean(axis=0) + samples.mean(axis=0)[permutation]) / 2
    vectors = (samples - mean) @ projection
    even, odd = vectors[:, half], vectors[:, half + WORD_WIDTH]
    centroid_count = choose_centroid_count(len(vectors))
    pairs = train_centroids(odd * np.sign(odd[:, :1]), centroid_count // 2)
    odd_centroids = np.stack([pairs, -pairs], axis=1).reshape(centroid_count, -1)
    centroids = np.stack([train_centroids(even, centroid_count), odd_centroids])
    gaussian = rng.standard_normal((SIGNATURE_BITS, SIGNATURE_BITS))
    rotation = np.linalg.qr(gaussian)[0].astype(np.float32)
    words = find_nearest_words(vectors, centroids, 1)[:, 0]
    medians = np.median(compute_residuals(vectors, words, centroids) @ rotation, axis=0)
    return VisualCodebook(mean, projection, centroids, rotation, medians, mirror)


def _sample_descriptors(frame: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Return the descriptors of `frame`, and their errors in a randomly distorted copy of it."""
    scale, angle = rng.uniform(0.75, 1.3), rng.uniform(-0.5, 0.5)
    linear = scale * np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    linear += rng.normal(0, 0.04, (2, 2))
    center = (np.array(frame.shape[::-1]) - 1) / 2
    affine = np.column_stack([linear, center - linear @ center])
    edited = cv2.warpAffine(frame, affine, frame.shape[::-1], borderMode=cv2.BORDER_REFLECT)
    edited = cv2.GaussianBlur(edited, (0, 0), rng.uniform(0.3, 1.3))
    gray = 255 * (edited / 255) ** np.exp(rng.normal(0, 0.3)) + rng.normal(0, 3, frame.shape)
    quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(15, 70))]
    jpeg = cv2.imencode(".jpg", np.clip(gray, 0, 255).astype(np.uint8), quality)[1]
    copy = np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_GRAYSCALE))
    before, after = (
        extract_video_features(np.zeros(1), [image], DENSE_EXTRACTION) for image in (frame, copy)
    )
    x_axis, y_axis = linear[0] + 1j * linear[1]
    position, shape = (x_axis * z.real + y_axis * z.imag for z in (before.position, before.shape))
    is_same_position = abs(position[:, None] - after.position) < 1.2 * abs(shape)[:, None]
    first, second = np.nonzero(is_same_position & (abs(after.shape / shape[:, None] - 1) < 0.3))
    return before.descriptors, before.descriptors[first] - after.descriptors[second]
