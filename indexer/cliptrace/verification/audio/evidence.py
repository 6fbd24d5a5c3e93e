"""Whitens spectrograms, and measures how two of them agree."""

import cv2
import numpy as np

from cliptrace.core.arrays import Array
from cliptrace.features.audio.spectrogram import (
    HOP_S,
    MelBands,
    compute_log_mel_spectrogram,
    subtract_running_mean,
)

# Finer than the index's bands: what remains of a copy under speech lies between its harmonics.
BANDS = MelBands(96, 200, 3500)
# Whitening removes this fraction of the mean over so many bands, and the mean over this time.
ENVELOPE_FRACTION = 0.85
ENVELOPE_BANDS = 11
RUNNING_MEAN_S = 0.7
# Fast change is the difference over this many frames, whose windows then hardly overlap.
CHANGE_LAG = 3
# About how many frames suffice to measure variety and periodicity.
VARIETY_FRAME_COUNT, PERIODICITY_FRAME_COUNT = 200, 400
# Audio that is similar to itself at a shorter lag is only sustained.
MIN_PERIOD_S = 0.3
# The ranges over which periodicity stops being chance and becomes an exact loop, and over which
# its ratio to the similarity comes to explain that similarity.
CHANCE_PERIODICITY = (0.12, 0.22)
LOOP_PERIODICITY = (0.7, 0.85)
RECURRENCE_RATIO = (0.6, 1.0)


def whiten_spectrogram(power: Array, mask: Array, pitch_semitones: float, speed: float) -> Array:
    """Return (frames, bands), whitened across frequency and time.

    Rows have unit length where `mask` is true, and are 0 elsewhere.
    """
    rows = compute_log_mel_spectrogram(power, BANDS, pitch_semitones)
    rows -= ENVELOPE_FRACTION * cv2.blur(rows, (ENVELOPE_BANDS, 1))
    rows = subtract_running_mean(rows, RUNNING_MEAN_S / speed)
    rows *= (mask / np.sqrt(np.vecdot(rows, rows) + 1e-6))[:, None]
    return rows


def select_middle_rows(rows: Array, count: int) -> Array:
    """Return at most `count` consecutive rows from the middle of `rows`."""
    return rows[max(0, len(rows) - count) // 2 :][:count]


def correlate_changes(query: Array, reference: Array) -> float:
    """Return the correlation of the `CHANGE_LAG`-frame differences of both spectrograms.

    The correlation is low if `query` and `reference` are different performances of the same notes.
    """
    first, second = (rows[CHANGE_LAG:] - rows[:-CHANGE_LAG] for rows in (query, reference))
    energy = np.vdot(first, first) * np.vdot(second, second)
    return float(np.vdot(first, second) / np.sqrt(energy + 1e-9))


def measure_variety(rows: Array) -> float:
    """Return the effective dimensionality (participation ratio) of `rows`.

    The value is low for a sustained note and high for speech.
    """
    sample = rows[:: 1 + len(rows) // VARIETY_FRAME_COUNT]
    moments = sample.T @ sample
    return float(np.trace(moments) ** 2 / (np.vdot(moments, moments) + 1e-9))


def measure_recurrence(
    similarity: float, query_parts: tuple[Array, ...], reference_parts: tuple[Array, ...]
) -> float:
    """Return a score from 0 to 1 for how much of `similarity` periodicity explains.

    Separate recordings of a periodic source, such as a machine or siren, are similar without being
    copies. The score uses the maximum periodicity in `query_parts` and in `reference_parts`. An
    exactly looped reference scores 0, because its repetitions are the same recording.
    """
    query_periodicity = max(map(_measure_periodicity, query_parts))
    if query_periodicity <= CHANCE_PERIODICITY[0]:
        return 0.0
    reference_periodicity = max(map(_measure_periodicity, reference_parts))
    ratio = np.sqrt(query_periodicity * reference_periodicity) / max(similarity, 0.01)
    is_periodic = np.interp(
        min(query_periodicity, reference_periodicity), CHANCE_PERIODICITY, (0, 1)
    )
    is_inexact = np.interp(reference_periodicity, LOOP_PERIODICITY, (1, 0))
    return float(np.interp(ratio, RECURRENCE_RATIO, (0, 1)) * is_periodic * is_inexact)


def _measure_periodicity(rows: Array) -> float:
    """Return the highest autocorrelation of `rows` at a lag of at least `MIN_PERIOD_S`."""
    rows = select_middle_rows(rows, PERIODICITY_FRAME_COUNT)
    starts = np.arange(0, len(rows) // 2, 2)
    lagged = starts[:, None] + np.arange(round(MIN_PERIOD_S / HOP_S), len(rows) // 2)
    products = np.take_along_axis(rows[starts] @ rows.T, lagged, axis=1)
    return float(products.mean(axis=0).max(initial=0))
