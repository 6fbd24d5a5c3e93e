"""Compares the measured video and audio of two copies of one recording."""

from dataclasses import dataclass

import numpy as np

from cliptrace.core.arrays import Array
from cliptrace.core.quality import (
    AUDIO_BAND_EDGES_HZ,
    CELL_COLUMNS,
    CELL_ROWS,
    VIDEO_BANDS_PX,
    QualityMeasurement,
)
from cliptrace.postprocessing.duplicates.detail import compare_detail

# Samples further apart than this are not paired.
MAX_PAIRING_OFFSET_S = 1.0
# Paired thumbnails must agree this well in the median of their tiles.
MIN_THUMBNAIL_CORRELATION = 0.8
# A thumbnail pixel that differs by this many levels in most samples is covered in one copy.
MIN_OVERLAY_DIFFERENCE = 14
MIN_OVERLAY_PIXELS, MAX_OVERLAY_FRACTION = 4, 0.4
# An overlay is on the side that varies less and has stronger edges, by this factor in product.
MIN_OVERLAY_RATIO = 1.8
# Below this mean chroma magnitude, and this fraction of the other copy's, video has no color.
MAX_GRAY_SATURATION, MAX_GRAY_RATIO = 1.0, 0.3
# A frame rate below both this rate and this fraction of the other's has dropped frames.
MIN_FULL_RATE_HZ, MAX_RATE_RATIO = 20, 0.7
# Audio lacks a band if it is this far below the other copy's, which must be above the floor.
MIN_AUDIO_CUTOFF_DB, AUDIO_FLOOR_DB = 15.0, -95.0
# A band whose level varies less than this between windows holds stationary noise.
MIN_AUDIO_DEVIATION_DB = 3.0
MONO_WIDTH_DB, STEREO_WIDTH_DB = -50.0, -20.0


@dataclass(frozen=True)
class Advantage:
    """Side `winner`, 0 or 1, is better in one respect. `defect` describes the other side."""

    winner: int
    defect: str


@dataclass(frozen=True)
class VideoComparison:
    """Each side's advantages in video: the other's `defects`, and more `detail`.

    `obstacle` is the reason if the videos cannot be compared, and `doubt` if only their detail
    cannot. `is_certain` is false if measurements with deblocking could change `detail`.
    """

    defects: tuple[Advantage, ...] = ()
    detail: tuple[Advantage, ...] = ()
    obstacle: str = ""
    doubt: str = ""
    is_certain: bool = True


def compare_video(
    first: QualityMeasurement, second: QualityMeasurement, mapped_times_s: Array
) -> VideoComparison:
    """Compare the color, frame rate, overlays and detail of two copies.

    `mapped_times_s` are the times of the samples of `first` on the timeline of `second`.
    """
    if not len(first.frame_times_s) or not len(second.frame_times_s):
        return VideoComparison(obstacle="too little video could be measured")
    offsets_s = np.abs(mapped_times_s[:, None] - second.frame_times_s)
    (rows,) = np.nonzero(offsets_s.min(axis=1) <= MAX_PAIRING_OFFSET_S)
    indices = np.array([rows, offsets_s.argmin(axis=1)[rows]])
    thumbnails = np.array([first.thumbnails[indices[0]], second.thumbnails[indices[1]]], float)
    is_aligned = _correlate_tiles(thumbnails) >= MIN_THUMBNAIL_CORRELATION
    if 3 * is_aligned.sum() < max(len(rows), 1):
        return VideoComparison(obstacle="the framing or timing differs too much to compare detail")
    indices, thumbnails = indices[:, is_aligned], thumbnails[:, is_aligned]
    overlay = _find_overlay(thumbnails)
    defects = _compare_color_and_rate(first, second)
    if overlay.any():
        overlay_side = _attribute_overlay(thumbnails, overlay)
        if overlay_side is None:
            return VideoComparison(
                obstacle="a part of the frame differs, and either may be the edit"
            )
        defects.append(Advantage(1 - overlay_side, "a logo or other overlay"))
    spectra_db = np.array(
        [first.video_spectra_db[indices[0]], second.video_spectra_db[indices[1]]], float
    )[:, :, ~_select_cells(overlay)]
    detail = compare_detail((first, second), spectra_db.reshape(2, -1, len(VIDEO_BANDS_PX)))
    if detail.winner is None:
        return VideoComparison(tuple(defects), doubt=detail.text, is_certain=detail.is_certain)
    advantage = Advantage(detail.winner, detail.text)
    return VideoComparison(tuple(defects), (advantage,), is_certain=detail.is_certain)


def _correlate_tiles(thumbnails: Array) -> Array:
    """Return each pair's median correlation over 3 x 3 tiles, which an overlay leaves intact."""
    _, count, height, width = thumbnails.shape
    tiles = thumbnails.reshape(2, count, 3, height // 3, 3, width // 3)
    tiles = tiles - tiles.mean(axis=(3, 5), keepdims=True)
    # The constant makes two flat tiles agree.
    covariance = (tiles[0] * tiles[1]).mean(axis=(2, 4)) + 4
    variances = np.square(tiles).mean(axis=(3, 5)) + 4
    correlations = covariance / np.sqrt(variances[0] * variances[1])
    return np.asarray(np.median(correlations.reshape(count, 9), axis=1))


def _find_overlay(thumbnails: Array) -> Array:
    """Return the thumbnail pixels that differ persistently, beyond brightness and misalignment."""
    first, second = thumbnails
    is_used = np.ones(first.shape, bool)
    for _ in range(3):
        gain = (first[is_used].std() + 1) / (second[is_used].std() + 1)
        fitted = (second - second[is_used].mean()) * gain + first[is_used].mean()
        is_used = np.abs(first - fitted) <= np.quantile(np.abs(first - fitted), 0.7)
    # A shift by a fraction of a pixel changes an edge in proportion to its gradient.
    slopes = np.minimum(_compute_gradient_magnitude(first), _compute_gradient_magnitude(fitted))
    excess = np.abs(first - fitted) - slopes
    overlay = np.quantile(excess, 0.35, axis=0) > MIN_OVERLAY_DIFFERENCE
    # The outermost pixels may include a line of a black bar.
    overlay[[0, -1]] = overlay[:, [0, -1]] = False
    return np.asarray(overlay & (overlay.sum() >= MIN_OVERLAY_PIXELS))


def _compute_gradient_magnitude(images: Array) -> Array:
    """Return the gradient magnitude of `images` over their last two axes."""
    return np.asarray(np.hypot(*np.gradient(images, axis=(-2, -1))))


def _attribute_overlay(thumbnails: Array, overlay: Array) -> int | None:
    """Return the index of the copy that contains `overlay`, or None if undetermined.

    That copy has less temporal variation inside the mask and stronger edges along its boundary.
    """
    if overlay.mean() > MAX_OVERLAY_FRACTION:
        return None
    variation = np.median(thumbnails[:, :, overlay].std(axis=1), axis=1) + 1
    is_outline = _compute_gradient_magnitude(overlay.astype(float)) > 0
    edges = _compute_gradient_magnitude(thumbnails.mean(axis=1))[:, is_outline].mean(axis=1) + 1
    cues = np.log([variation[0] / variation[1], edges[1] / edges[0]])
    if abs(cues.sum()) < max(np.log(MIN_OVERLAY_RATIO), np.abs(cues).sum() / 2):
        return None
    return int(cues.sum() > 0)


def _select_cells(mask: Array) -> Array:
    """Return a flat mask of the grid cells that contain a true pixel of `mask`."""
    rows, columns = np.nonzero(mask)
    is_touched = np.zeros((CELL_ROWS, CELL_COLUMNS), bool)
    is_touched[rows * CELL_ROWS // mask.shape[0], columns * CELL_COLUMNS // mask.shape[1]] = True
    return is_touched.ravel()


def _compare_color_and_rate(*qualities: QualityMeasurement) -> list[Advantage]:
    """Return an advantage for each side whose counterpart lacks color or has dropped frames."""
    advantages = []
    for side in (0, 1):
        own, other = qualities[side], qualities[1 - side]
        gray_limit = min(MAX_GRAY_SATURATION, MAX_GRAY_RATIO * own.saturations.mean())
        if other.saturations.mean() < gray_limit and own.saturations.mean() > MAX_GRAY_SATURATION:
            advantages.append(Advantage(side, "no color"))
        if other.frame_rate_hz < min(MIN_FULL_RATE_HZ, MAX_RATE_RATIO * own.frame_rate_hz):
            advantages.append(Advantage(side, "a lower frame rate"))
    return advantages


def compare_audio(first: QualityMeasurement, second: QualityMeasurement) -> list[Advantage]:
    """Compare bandwidth and stereo image, which lossy encoding removes and cannot restore."""
    if not len(first.audio_spectra_db) or not len(second.audio_spectra_db):
        return []
    qualities = first, second
    spectra_db = [quality.audio_spectra_db.astype(float) for quality in qualities]
    levels_db = [np.quantile(spectra, 0.75, axis=0) for spectra in spectra_db]
    widths_db = [np.median(quality.stereo_widths_db) for quality in qualities]
    if min(levels[0] for levels in levels_db) < AUDIO_FLOOR_DB + MIN_AUDIO_CUTOFF_DB:
        return []
    advantages = []
    for side in (0, 1):
        gaps_db = levels_db[side] - levels_db[1 - side]
        is_lost = (
            (gaps_db - gaps_db[0] > MIN_AUDIO_CUTOFF_DB)
            & (levels_db[side] > AUDIO_FLOOR_DB)
            & (spectra_db[side].std(axis=0) > MIN_AUDIO_DEVIATION_DB)
        )
        if is_lost.any():
            cutoff_khz = AUDIO_BAND_EDGES_HZ[is_lost.argmax()] / 1000
            advantages.append(Advantage(side, f"audio cut off near {cutoff_khz:.0f} kHz"))
        if widths_db[side] > STEREO_WIDTH_DB and widths_db[1 - side] < MONO_WIDTH_DB:
            advantages.append(Advantage(side, "mono audio"))
    return advantages
