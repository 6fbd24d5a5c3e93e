"""Power and mel spectrograms (INRIA 3.2), with filter banks that can undo a pitch shift."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cliptrace.core.arrays import Array
from cliptrace.media import AUDIO_RATE_HZ

# A 64 ms window resolves harmonics, which survive reverberation and a voice-over. A shorter one
# tolerates more pitch error.
FFT_SIZE = 512
HOP_SAMPLES = 128
HOP_S = HOP_SAMPLES / AUDIO_RATE_HZ
PRE_EMPHASIS = 0.97
# Codecs and noise destroy bands below this fraction of their frame's mean, so those are floored.
RELATIVE_FLOOR = 0.01
# About the quantization noise of 16-bit samples: anything quieter is silence.
ABSOLUTE_FLOOR = 1e-7
# The filter bank is applied in blocks of this many bands, to skip its zeros.
BANDS_PER_BLOCK = 16
# The gate's threshold. Even stationary noise varies by a third of its amplitude; tones and hum vary
# far less.
GATE_MIN_CHANGE = 0.17
GATE_WINDOW_S = 1.0


@dataclass(frozen=True)
class MelBands:
    """`count` bands, evenly spaced on the mel scale from `low_hz` to `high_hz`."""

    count: int
    low_hz: float
    high_hz: float


GATE_BANDS = MelBands(64, 200, 3500)


def compute_power_spectrogram(samples: Array) -> Array:
    """Return the pre-emphasized power spectrogram: float32 (frames, FFT_SIZE / 2 + 1).

    Frame i is centered on sample i * HOP_SAMPLES.
    """
    padded = np.zeros(len(samples) + FFT_SIZE, np.float32)
    padded[FFT_SIZE // 2 + 1 : FFT_SIZE // 2 + len(samples)] = (
        samples[1:] - PRE_EMPHASIS * samples[:-1]
    )
    hann = np.hanning(FFT_SIZE + 1)[:-1].astype(np.float32)
    # OpenCV's transform is several times faster than NumPy's. It packs each row as the real
    # first bin, the real and imaginary parts of the inner bins, and the real last bin.
    squares = np.square(
        cv2.dft(sliding_window_view(padded, FFT_SIZE)[::HOP_SAMPLES] * hann, flags=cv2.DFT_ROWS)
    )
    power = np.empty((len(squares), FFT_SIZE // 2 + 1), np.float32)
    power[:, 0], power[:, -1] = squares[:, 0], squares[:, -1]
    np.add(squares[:, 1:-1:2], squares[:, 2:-1:2], out=power[:, 1:-1])
    return power


def build_mel_filters(bands: MelBands, pitch_semitones: float) -> Array:
    """Return triangular filters on the HTK mel scale: float32 (FFT_SIZE / 2 + 1, bands).

    Their frequencies are raised by `pitch_semitones`.
    """
    low, high = np.log1p(np.array([bands.low_hz, bands.high_hz]) / 700)
    edges_hz = 700 * np.expm1(np.linspace(low, high, bands.count + 2)) * 2 ** (pitch_semitones / 12)
    bin_hz = np.fft.rfftfreq(FFT_SIZE, 1 / AUDIO_RATE_HZ)[:, None]
    rising = (bin_hz - edges_hz[:-2]) / np.diff(edges_hz)[:-1]
    falling = (edges_hz[2:] - bin_hz) / np.diff(edges_hz)[1:]
    return np.asarray(np.maximum(0, np.minimum(rising, falling)), np.float32)


@lru_cache(maxsize=256)
def _build_filter_blocks(
    bands: MelBands, pitch_semitones: float
) -> list[tuple[slice, slice, Array]]:
    """Split the sparse filter bank into dense blocks. Return the bands, bins and values of each."""
    filters, blocks = build_mel_filters(bands, pitch_semitones), []
    for first in range(0, bands.count, BANDS_PER_BLOCK):
        band_range = slice(first, first + BANDS_PER_BLOCK)
        nonzero_bins = np.flatnonzero(filters[:, band_range].any(axis=1))
        bins = slice(nonzero_bins.min(initial=len(filters)), nonzero_bins.max(initial=0) + 1)
        blocks.append((band_range, bins, filters[bins, band_range].copy()))
    return blocks


def _compute_mel_energies(power: Array, bands: MelBands, pitch_semitones: float) -> Array:
    """Return the energy of `power` in each mel band: float32 (frames, bands)."""
    energies = np.empty((len(power), bands.count), np.float32)
    for band_range, bins, filters in _build_filter_blocks(bands, pitch_semitones):
        np.matmul(power[:, bins], filters, out=energies[:, band_range])
    return energies


def compute_log_mel_spectrogram(
    power: Array, bands: MelBands, pitch_semitones: float = 0.0
) -> Array:
    """Return log mel energies, float32 (frames, bands), with `pitch_semitones` undone."""
    energies = _compute_mel_energies(power, bands, pitch_semitones)
    mean = energies @ np.full(bands.count, 1 / bands.count, np.float32)
    energies += (RELATIVE_FLOOR * mean + np.float32(ABSOLUTE_FLOOR))[:, None]
    return np.asarray(np.log(energies, out=energies))


def mask_informative_frames(power: Array) -> Array:
    """Return a bool mask (frames,) that is False for silence, tones and hum in `power`.

    The gate (INRIA 3.7) thresholds the spectral change relative to the signal level, so low-level
    audio is not excluded.
    """
    amplitude = np.sqrt(_compute_mel_energies(power, GATE_BANDS, 0.0))
    level = amplitude.sum(axis=1, keepdims=True)
    change = abs(subtract_running_mean(amplitude, GATE_WINDOW_S)).sum(axis=1, keepdims=True)
    blur_size = (1, round(GATE_WINDOW_S / HOP_S / 2))
    is_audible = level > GATE_BANDS.count * ABSOLUTE_FLOOR**0.5
    return np.ravel(
        is_audible & (cv2.blur(change, blur_size) > GATE_MIN_CHANGE * cv2.blur(level, blur_size))
    )


def subtract_running_mean(spectrogram: Array, window_s: float) -> Array:
    """Return `spectrogram` (frames, bands) minus each band's running mean over `window_s`.

    This removes equalization, stationary tones and hum.
    """
    return np.asarray(spectrogram - cv2.blur(spectrogram, (1, round(window_s / HOP_S) | 1)))
