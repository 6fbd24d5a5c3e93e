"""Tone mapping of high dynamic range (HDR) luma to standard dynamic range (SDR)."""

from functools import cache

import numpy as np
from av.video.reformatter import ColorTrc
from numpy.typing import NDArray

from cliptrace.media.chunks import Image

# The signal level of reference white for each transfer function (ITU-R BT.2408).
PQ_WHITE = 0.58
HLG_WHITE = 0.75
HLG_SYSTEM_GAMMA = 1.2
DISPLAY_GAMMA = 2.4
# Signals above this level are compressed instead of clipped, which preserves highlight detail.
KNEE = 0.8


@cache
def build_tone_curve(transfer: int) -> Image | None:
    """Return a (256,) lookup table from HDR to SDR luma, or None if `transfer` is not HDR."""
    signal = np.clip((np.arange(256) - 16) / 219, 0, 1)
    if transfer == ColorTrc.SMPTE2084:
        luminance = _apply_pq_eotf(signal) / _apply_pq_eotf(np.array(PQ_WHITE))
    elif transfer == ColorTrc.ARIB_STD_B67:
        luminance = _apply_hlg_eotf(signal) / _apply_hlg_eotf(np.array(HLG_WHITE))
    else:
        return None
    sdr_signal = luminance ** (1 / DISPLAY_GAMMA)
    compressed = np.where(
        sdr_signal < KNEE, sdr_signal, KNEE + (1 - KNEE) * np.tanh((sdr_signal - KNEE) / (1 - KNEE))
    )
    return np.array(np.rint(16 + 219 * compressed), np.uint8)


def _apply_pq_eotf(signal: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the relative luminance of `signal` under the PQ EOTF of ITU-R BT.2100."""
    power = signal ** (1 / 78.84375)
    return (np.maximum(power - 0.8359375, 0) / (18.8515625 - 18.6875 * power)) ** (16384 / 2610)


def _apply_hlg_eotf(signal: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the relative luminance of an achromatic `signal` under the HLG EOTF of BT.2100."""
    upper_segment = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
    return np.where(signal <= 0.5, signal**2 / 3, upper_segment) ** HLG_SYSTEM_GAMMA
