"""The compound descriptor (INRIA 3.3): three log mel frames, concatenated."""

from dataclasses import dataclass

import numpy as np

from cliptrace.core.arrays import Array
from cliptrace.features.audio.spectrogram import (
    HOP_S,
    MelBands,
    compute_log_mel_spectrogram,
    subtract_running_mean,
)
from cliptrace.index.codebooks import Codebook

DESCRIPTOR_BANDS = MelBands(48, 300, 3000)
DESCRIPTOR_SIZE = 3 * DESCRIPTOR_BANDS.count
# The time between the three frames. Longer is more distinctive, and tolerates less tempo change.
SPACING_S = 0.032
# The running mean's window. Longer preserves sustained notes, and blurs the boundaries of a copy.
RUNNING_MEAN_S = 3.0
# The fraction of each descriptor's own mean that is subtracted from it.
MEAN_REMOVAL_FRACTION = 0.9


@dataclass(frozen=True)
class Warp:
    """A hypothesis for a copy's pitch shift and `speed`, in reference seconds per query second."""

    pitch_semitones: float = 0.0
    speed: float = 1.0


def compute_compound_descriptors(
    power: Array, frame_indices: Array, stride: int, warp: Warp
) -> Array:
    """Return the descriptors at `frame_indices`, with `warp` undone: float32 (n, DESCRIPTOR_SIZE).

    `power` is a power spectrogram, and `stride` the usual step between the `frame_indices`.
    """
    if not len(frame_indices):
        return np.empty((0, DESCRIPTOR_SIZE), np.float32)
    spacing = round(SPACING_S / HOP_S / warp.speed)
    rows = np.clip(frame_indices[:, None] + np.array([-spacing, 0, spacing]), 0, len(power) - 1)
    is_needed = np.zeros(len(power), bool)
    is_needed[rows] = True
    log_mel = compute_log_mel_spectrogram(power[is_needed], DESCRIPTOR_BANDS, warp.pitch_semitones)
    descriptors = log_mel.take(np.cumsum(is_needed)[rows] - 1, axis=0).reshape(
        len(frame_indices), DESCRIPTOR_SIZE
    )
    descriptors = subtract_running_mean(descriptors, RUNNING_MEAN_S / warp.speed / stride)
    return np.asarray(descriptors - MEAN_REMOVAL_FRACTION * descriptors.mean(axis=1, keepdims=True))


def project_descriptors(descriptors: Array, codebook: Codebook) -> Array:
    """Return unit vectors: `descriptors` projected on the directions most robust to distortion."""
    return normalize_rows((normalize_rows(descriptors) - codebook.mean) @ codebook.projection)


def normalize_rows(vectors: Array) -> Array:
    """Return `vectors` (n, d) with each row scaled to unit L2 norm."""
    return np.asarray(vectors / np.sqrt(np.vecdot(vectors, vectors) + 1e-12)[:, None])
