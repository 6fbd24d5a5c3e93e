"""Decides which of two copies has more real detail, from the spectra of the same image cells.

Each process leaves its own pattern in the difference of the spectra:

- Resampling weakens the top band of the smaller size, in every cell.
- Quantization weakens moderately textured cells more than strongly textured ones.
- Noise strengthens flat cells, and the top bands most.
- Sharpening strengthens textured cells, from the middle bands on.

The first two are losses. The others look the same as removed grain and as softening in the other
copy, so they decide nothing.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from cliptrace.core.arrays import Array
from cliptrace.core.quality import CELL_HEIGHT, CELL_WIDTH, VIDEO_BANDS_PX, QualityMeasurement

# The quantiles of texture that bound the moderately and the strongly textured cells.
MODERATE_QUANTILE, STRONG_QUANTILE = 0.35, 0.7
MIN_CELL_COUNT = 12
# A band's noise floor is this quantile of its cells, and at least the rounding noise of 8 bits.
NOISE_QUANTILE, MIN_NOISE_DB = 0.15, -11.0
# A copy is noisy if its floor is this much higher. Its detail must exceed the floor by as much.
NOISE_GAP_DB = 8.0
# Linear sizes that differ by less than this factor count as one resolution.
MIN_SCALE = 1.12
# A size resolves the bands that end at most this factor above its Nyquist frequency.
NYQUIST_TOLERANCE = 1.06
# The least loss in the top band that shows resampling. A near-lossless encoding loses 0.1 dB.
MIN_RESAMPLING_LOSS_DB = 0.5
# Resampling loses this much in the band below the top, which noise fills less readily.
MIN_ROLLOFF_DB = 0.2
# Footage whose spectrum falls by more than this between bands is soft: noise can fill its top band.
MAX_FALLOFF_DB = 8.0
# An enlargement loses at least the first in the top band. Aliasing adds at most the second.
MIN_ENLARGEMENT_LOSS_DB, MAX_ALIASING_GAIN_DB = 0.75, 2.5
# A low-pass filter loses at least this much in the top band, and half as much more than below it.
MIN_CUTOFF_DB = 4.0
# Quantization loses this much in strong cells, and this much more in moderate ones.
MIN_QUANTIZATION_LOSS_DB, MIN_QUANTIZATION_EXCESS_DB = 0.1, 0.25
# Moderate cells that gain this much more at the top than in the middle bands have gained noise.
MAX_QUANTIZATION_SLOPE_DB = 2.0
# A gain of this much in the band below the top, and half as much in the next, may be sharpening.
SHARPENING_GAIN_DB = 1.8
# Without deblocking, block edges add energy. These are ratios of the larger copy's blockiness to
# the smaller's: from the first, a measurement with deblocking is worth making; from the second,
# the extra energy proves nothing; from the third, it is mostly artifacts.
SUSPECT_BLOCKINESS, UNRELIABLE_BLOCKINESS, HEAVY_BLOCKINESS = 1.15, 1.3, 2.0
# Skipping the filter alone makes a well-encoded file look up to this much blockier.
UNFILTERED_BLOCKINESS = 1.45
# A file less blocky than this has too few artifacts to outweigh the loss from resampling.
MAX_CLEAN_BLOCKINESS = 1.7

_LESS_DETAIL = "less real detail"
_NOISE = "one has more noise, which may be the original's grain or may have been added"
_SHARPNESS = "one is sharper, which may be original or the work of a filter"
_BLOCKING = "compression artifacts hide which has more detail, and a file cannot be read again"
_UPPER_EDGES_PX = np.array([*VIDEO_BANDS_PX[1:], 1.5 * VIDEO_BANDS_PX[-1]])


@dataclass(frozen=True)
class DetailComparison:
    """The side with more detail (`winner`, 0 or 1), and the other side's defect (`text`).

    With no winner, `text` is empty if the two are equal, and otherwise gives the reason.
    `is_certain` is false if measurements with deblocking could give another result.
    """

    winner: int | None = None
    text: str = ""
    is_certain: bool = True


@dataclass(frozen=True)
class _Gains:
    """One side's gain over the other, in dB, in each band up to the top one that both resolve."""

    strong: Array
    moderate: Array
    floor: float
    # By how much the top band of both sides is weaker than the band below it.
    falloff: float

    def __neg__(self) -> "_Gains":
        return _Gains(-self.strong, -self.moderate, -self.floor, self.falloff)


def compare_detail(
    qualities: tuple[QualityMeasurement, QualityMeasurement], spectra_db: Array
) -> DetailComparison:
    """Compare the spatial frequency spectra of two copies to find the more detailed one.

    `spectra_db` has shape (2, cells, bands), and covers the same cells of both copies.
    """
    sizes = [np.median(quality.active_sizes, axis=0) for quality in qualities]
    resolved_px = min(min(w, h * CELL_HEIGHT / CELL_WIDTH) for w, h in sizes)
    band_count = int(np.sum(NYQUIST_TOLERANCE * resolved_px >= _UPPER_EDGES_PX))
    scale = math.sqrt(sizes[0].prod() / sizes[1].prod())
    if spectra_db.shape[1] < MIN_CELL_COUNT:
        return DetailComparison(None, "too little video could be compared")
    band_count = max(band_count, 3)
    texture = spectra_db[:, :, max(band_count - 5, 0) : band_count - 1].mean(axis=(0, 2))
    moderate_threshold_db, strong_threshold_db = np.quantile(
        texture, [MODERATE_QUANTILE, STRONG_QUANTILE]
    )
    is_strong = texture >= strong_threshold_db
    is_moderate = (texture >= moderate_threshold_db) & (texture <= strong_threshold_db)
    floors_db = np.maximum(np.quantile(spectra_db, NOISE_QUANTILE, axis=1), MIN_NOISE_DB)
    differences = (spectra_db[0] - spectra_db[1])[:, :band_count]
    gains = _Gains(
        np.median(differences[is_strong], axis=0),
        np.median(differences[is_moderate], axis=0),
        float(floors_db[0, band_count - 1] - floors_db[1, band_count - 1]),
        -float(np.median(np.diff(spectra_db[:, is_strong, band_count - 2 : band_count]))),
    )
    is_deblocked = all(quality.is_deblocked for quality in qualities)
    if 1 / MIN_SCALE < scale < MIN_SCALE:
        return _compare_equal_sizes(gains, is_deblocked)
    larger = int(scale < 1)
    next_band = min(band_count, len(VIDEO_BANDS_PX) - 1)
    top_db, next_db = np.median(spectra_db[larger, is_strong][:, [band_count - 1, next_band]], 0)
    comparison = _compare_unequal_sizes(
        -gains if larger else gains,
        larger,
        headroom_db=next_db - floors_db[larger, next_band],
        drop_db=top_db - next_db,
    )
    return comparison if is_deblocked else _discount_blocking(comparison, larger, qualities)


def _compare_equal_sizes(gains: _Gains, is_deblocked: bool) -> DetailComparison:
    """Compare two sides of one resolution, given the `gains` of side 0."""
    if abs(gains.floor) >= NOISE_GAP_DB:
        return DetailComparison(None, _NOISE, is_deblocked)
    for side, side_gains in enumerate((gains, -gains)):
        if _is_cutoff(side_gains) or (is_deblocked and _is_quantization_loss(side_gains)):
            return DetailComparison(side, _LESS_DETAIL, is_deblocked)
    is_sharper = np.abs(gains.strong).max() >= SHARPENING_GAIN_DB
    return DetailComparison(None, _SHARPNESS if is_sharper else "", is_deblocked)


def _is_cutoff(gains: _Gains) -> bool:
    """Return whether `gains` indicate low-pass filtering of the subtracted spectrum."""
    below, top = gains.strong[-2:]
    return bool(top >= max(MIN_CUTOFF_DB, below + MIN_CUTOFF_DB / 2, gains.moderate[-1]))


def _is_quantization_loss(gains: _Gains) -> bool:
    """Return whether `gains` indicate coarser quantization of the subtracted spectrum."""
    strong, moderate = gains.strong[-5:-2].mean(), gains.moderate[-5:-2].mean()
    return bool(
        MIN_QUANTIZATION_LOSS_DB <= strong <= moderate - MIN_QUANTIZATION_EXCESS_DB
        and gains.moderate[-1] < moderate + MAX_QUANTIZATION_SLOPE_DB
        and gains.strong.max() < SHARPENING_GAIN_DB + MIN_RESAMPLING_LOSS_DB
        and gains.strong.min() > -SHARPENING_GAIN_DB
    )


def _compare_unequal_sizes(
    gains: _Gains, larger: int, *, headroom_db: float, drop_db: float
) -> DetailComparison:
    """Compare the detail of two copies with different resolutions.

    `larger` is the index of the higher-resolution copy, and `gains` are relative to the
    lower-resolution copy. In the larger copy, the first band that the smaller copy cannot resolve
    is `headroom_db` above the noise floor and `drop_db` below the highest common band.
    """
    lower, below, top = gains.strong[-3:]
    if gains.floor <= -NOISE_GAP_DB or (gains.floor >= NOISE_GAP_DB > headroom_db):
        return DetailComparison(None, _NOISE)
    if _is_downscaled(gains):
        may_be_sharpened = (
            min(below, 2 * lower) >= SHARPENING_GAIN_DB
            and (gains.moderate - gains.strong)[-3:-1].mean() < SHARPENING_GAIN_DB / 2
        )
        if may_be_sharpened:
            return DetailComparison(None, _SHARPNESS)
        return DetailComparison(larger, _LESS_DETAIL)
    loss = -(below + top) / 2
    # Aliasing strengthens the top band of the smaller copy too, if there was much detail above it.
    is_enlarged = top <= below - MIN_QUANTIZATION_EXCESS_DB and -top >= (
        MIN_ENLARGEMENT_LOSS_DB if drop_db >= MAX_FALLOFF_DB else MAX_ALIASING_GAIN_DB
    )
    # In soft footage, artifacts can fill the top band, and the loss shows only below it.
    is_enlarged |= (
        gains.falloff >= MAX_FALLOFF_DB
        and -max(lower, below) >= MIN_RESAMPLING_LOSS_DB
        and (gains.strong - gains.moderate)[-3:].mean() >= MIN_QUANTIZATION_EXCESS_DB
    )
    if loss < MIN_RESAMPLING_LOSS_DB and not is_enlarged:
        return DetailComparison(None, "it is unclear whether the larger has more real detail")
    is_quantized = -gains.moderate[-2:].mean() >= loss + MIN_QUANTIZATION_EXCESS_DB
    if is_quantized or is_enlarged:
        return DetailComparison(1 - larger, f"more pixels, but {_LESS_DETAIL}")
    return DetailComparison(None, _SHARPNESS)


def _is_downscaled(gains: _Gains) -> bool:
    """Return whether `gains` indicate downscaling of the smaller copy rather than noise."""
    below, top = gains.strong[-2:]
    excess = gains.moderate[-1] - top
    if below >= MIN_ROLLOFF_DB:
        is_noise = excess > MIN_RESAMPLING_LOSS_DB and below < MIN_RESAMPLING_LOSS_DB
        return bool(top > MIN_ROLLOFF_DB - MIN_RESAMPLING_LOSS_DB and not is_noise)
    # A sharp resampling filter leaves the band below intact.
    is_signal = excess < (
        MIN_RESAMPLING_LOSS_DB if gains.falloff < MAX_FALLOFF_DB else -MIN_ROLLOFF_DB
    )
    return bool(top >= MIN_RESAMPLING_LOSS_DB and below > -MIN_ROLLOFF_DB and is_signal)


def _discount_blocking(
    comparison: DetailComparison,
    larger: int,
    qualities: tuple[QualityMeasurement, QualityMeasurement],
) -> DetailComparison:
    """Return `comparison` corrected for the block edges that remain without deblocking."""
    large, small = qualities[larger], qualities[1 - larger]
    ratio = float(np.median(large.blockiness) / np.median(small.blockiness))
    if comparison.winner == larger and (large.is_deblocked or ratio < SUSPECT_BLOCKINESS):
        return comparison
    if small.is_deblocked:
        ratio /= UNFILTERED_BLOCKINESS
    if not large.is_deblocked and ratio >= HEAVY_BLOCKINESS:
        return DetailComparison(1 - larger, "more pixels, but heavy compression artifacts", False)
    if comparison.winner == larger:
        is_blocky = np.median(large.blockiness) >= MAX_CLEAN_BLOCKINESS
        is_unreliable = bool(is_blocky and ratio >= UNRELIABLE_BLOCKINESS)
    else:
        is_unreliable = not small.is_deblocked and ratio < UNRELIABLE_BLOCKINESS
    if is_unreliable:
        return DetailComparison(None, _BLOCKING, False)
    return replace(comparison, is_certain=False)
