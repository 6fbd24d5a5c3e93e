"""Trains the audio projection, coarse quantizer and product quantizer.

librosa only prepares the distorted audio. Spectrograms come from `cliptrace.features`, because the
codebook must be trained on exactly the descriptors that indexing and search compute.
"""

from collections.abc import Sequence

import faiss
import librosa
import numpy as np

from cliptrace.core.arrays import Array
from cliptrace.features.audio.descriptors import (
    DESCRIPTOR_SIZE,
    Warp,
    compute_compound_descriptors,
    normalize_rows,
)
from cliptrace.features.audio.spectrogram import compute_power_spectrogram, mask_informative_frames
from cliptrace.index.codebooks import AudioCodebook
from cliptrace.index.vocabulary import compute_residuals, find_nearest_words
from cliptrace.media import AUDIO_RATE_HZ
from cliptrace.pipeline.training.sampling import (
    choose_centroid_count,
    fit_oriented_pca,
    require_samples,
    train_centroids,
)
from cliptrace.retrieval.audio.ivfadc import CODE_BYTES, REFERENCE_STRIDE

MAX_EXCERPTS = 3000
DIMENSIONS = 48
# The levels of the interfering excerpt and of white noise, relative to the signal, are drawn from
# these ranges.
INTERFERENCE_RANGE_DB = (-25, 3)
NOISE_RANGE_DB = (-25, -14)


def train_audio_codebook(excerpts: Sequence[Array], rng: np.random.Generator) -> AudioCodebook:
    """Return a codebook trained on mono `excerpts` of a few seconds each, at `AUDIO_RATE_HZ`."""
    empty = np.empty((0, DESCRIPTOR_SIZE), np.float32)
    parts = [(empty, empty)]
    for excerpt in excerpts:
        interference = excerpts[int(rng.integers(len(excerpts)))]
        parts.append(_sample_descriptors(excerpt, interference, rng))
    samples, errors = (np.concatenate(column) for column in zip(*parts, strict=True))
    require_samples(len(samples), "audio")
    projection, variances = fit_oriented_pca(samples, errors, DIMENSIONS)
    # The directions alternate between the halves of the word, so each gets equally good ones.
    interleaved = np.arange(DIMENSIONS).reshape(-1, 2).T.ravel()
    projection = (projection / np.sqrt(variances))[:, interleaved].astype(np.float32)
    mean = samples.mean(axis=0)
    vectors = normalize_rows((samples - mean) @ projection)
    centroids = np.stack(
        [train_centroids(half, choose_centroid_count(len(half))) for half in np.hsplit(vectors, 2)]
    )
    quantizer = faiss.ProductQuantizer(DIMENSIONS, CODE_BYTES, 8)
    quantizer.cp.min_points_per_centroid = 1
    words = find_nearest_words(vectors, centroids, 1)[:, 0]
    quantizer.train(compute_residuals(vectors, words, centroids))
    subquantizers = faiss.vector_to_array(quantizer.centroids).reshape(CODE_BYTES, 256, -1)
    return AudioCodebook(mean, projection, centroids, subquantizers)


def _sample_descriptors(
    excerpt: Array, interference: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Return the unit descriptors of `excerpt` and their errors under random distortion.

    The distorted descriptors are computed with small time, pitch and tempo offsets, which simulate
    the residual error of a query's nearest warp.
    """
    distorted_power = compute_power_spectrogram(_distort_audio(excerpt, interference, rng))
    power = compute_power_spectrogram(excerpt)
    frame_indices = np.flatnonzero(mask_informative_frames(power))[::REFERENCE_STRIDE]
    clean = compute_compound_descriptors(power, frame_indices, REFERENCE_STRIDE, Warp())
    warp = Warp(round(rng.normal(0, 0.25), 1), float(np.exp(rng.normal(0, 0.15))))
    shifted_indices = frame_indices + rng.integers(REFERENCE_STRIDE)
    distorted = compute_compound_descriptors(
        distorted_power, shifted_indices, REFERENCE_STRIDE, warp
    )
    clean = normalize_rows(clean)
    return clean, clean - normalize_rows(distorted)


def _distort_audio(excerpt: Array, interference: Array, rng: np.random.Generator) -> Array:
    """Return `excerpt` with up to two echoes, the looped `interference` and white noise added."""
    distorted = excerpt.copy()
    for delay in rng.integers(AUDIO_RATE_HZ // 100, AUDIO_RATE_HZ // 7, rng.integers(3)):
        distorted[delay:] += rng.uniform(0.1, 0.5) * excerpt[: max(0, len(excerpt) - delay)]
    looped = librosa.util.fix_length(interference, size=len(excerpt), mode="wrap")
    noise = rng.normal(size=len(excerpt))
    for signal, range_db in ((looped, INTERFERENCE_RANGE_DB), (noise, NOISE_RANGE_DB)):
        relative_gain = float(librosa.db_to_amplitude(rng.uniform(*range_db)))
        distorted += excerpt.std() / (signal.std() + 1e-9) * relative_gain * signal
    return distorted
