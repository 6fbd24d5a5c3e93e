"""Measurement of the spatial spectrum of decoded frames at their native resolution."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np
from av.video.frame import VideoFrame
from av.video.reformatter import ColorRange, VideoReformatter

from cliptrace.core.arrays import Array
from cliptrace.core.quality import (
    CELL_COLUMNS,
    CELL_HEIGHT,
    CELL_ROWS,
    CELL_WIDTH,
    NOMINAL_PIXELS,
    THUMBNAIL_SIZE,
    VIDEO_BANDS_PX,
)
from cliptrace.media.chunks import Image
from cliptrace.media.scaling import Orientation, view_plane

# A row or column of the scaled frame with no luma above this can be part of a black bar.
MAX_BAR_LUMA = 28
# Blockiness is measured in about this many rows, with second differences clipped to this value.
BLOCKINESS_ROW_COUNT, MAX_BLOCK_STEP = 24, 12
BLOCK_PX = 8
# A smaller image has less than two pixels in a cell.
MIN_SIDE_PX = 32
# The DCT indices that are computed in a cell. They thin out, so that the cost is linear in pixels.
DCT_INDICES = np.r_[0:12, 12:32:2, 32:64:4, 64:128:8, 128:256:16]
MIN_DENSITY = 1e-4
_LUMA_FORMATS = frozenset(
    {"gray", "nv12", "yuv420p", "yuv422p", "yuv444p", "yuvj420p", "yuvj422p", "yuvj444p"}
)
_TEN_BIT_FORMATS = frozenset({"yuv420p10le", "yuv422p10le", "yuv444p10le"})

# Left, top, right and bottom, in pixels.
Box = tuple[int, int, int, int]


@dataclass(frozen=True)
class FrameSample:
    """One frame's entries in the arrays of a `QualityMeasurement`."""

    active_size: tuple[int, int]
    spectra_db: Array
    blockiness: float
    thumbnail: Array
    saturation: float


class FrameAnalyzer:
    """Measures the frames of one file, excluding borders that were black in all frames so far."""

    def __init__(self) -> None:
        self._reformatter = VideoReformatter()
        self._box: Box | None = None

    def measure_frame(self, frame: VideoFrame, scaled: Image) -> FrameSample | None:
        """Return the measurements of `frame`, or None if it is black or too small.

        `scaled` is `frame` as the proxy's YUV 4:2:0 planes.
        """
        height, width = len(scaled) * 2 // 3, scaled.shape[1]
        if (box := self._update_bounding_box(scaled[:height])) is None:
            return None
        left, top, right, bottom = box
        plane, gain = self._read_luma(frame)
        orientation = Orientation.from_frame(frame)
        luma = orientation.orient_plane(plane)
        scale_x, scale_y = luma.shape[1] / width, luma.shape[0] / height
        luma = luma[
            round(top * scale_y) : round(bottom * scale_y),
            round(left * scale_x) : round(right * scale_x),
        ]
        if min(luma.shape) < MIN_SIDE_PX:
            return None
        density = _measure_spectra(luma) * (gain**2 * NOMINAL_PIXELS / luma.size)
        active = scaled[top:bottom, left:right]
        chroma = np.abs(scaled[height:].ravel()[::23].astype(np.int16) - 128)
        return FrameSample(
            (luma.shape[1], luma.shape[0]),
            10 * np.log10(density + MIN_DENSITY),
            _measure_blockiness(luma.T if orientation.transpose else luma, gain),
            _create_thumbnail(active),
            float(chroma.mean()) * height * width / active.size,
        )

    def _update_bounding_box(self, luma: Image) -> Box | None:
        """Extend the cumulative bounding box to the non-black region of `luma`.

        Return the bounding box, or None if `luma` is black and the box does not yet span the whole
        frame.
        """
        if self._box == (0, 0, luma.shape[1], luma.shape[0]):
            return self._box
        columns, rows = _find_active_range(luma.max(axis=0)), _find_active_range(luma.max(axis=1))
        if columns is None or rows is None:
            return None
        left, top, right, bottom = self._box or (columns[0], rows[0], columns[1], rows[1])
        self._box = (
            min(left, columns[0]),
            min(top, rows[0]),
            max(right, columns[1]),
            max(bottom, rows[1]),
        )
        return self._box

    def _read_luma(self, frame: VideoFrame) -> tuple[Array, float]:
        """Return the luma plane, and the factor that scales its contrast to 8-bit video range."""
        name, plane = frame.format.name, frame.planes[0]
        is_full_range = frame.color_range == ColorRange.JPEG or name.startswith(("yuvj", "gray"))
        gain = 219 / 255 if is_full_range else 1.0
        if plane.line_size > 0 and name in _LUMA_FORMATS:
            return view_plane(plane), gain
        if plane.line_size > 0 and name in _TEN_BIT_FORMATS:
            rows = np.frombuffer(memoryview(plane), "<u2").reshape(plane.height, -1)
            return rows[:, : plane.width], gain / 4
        # Equal color matrices make swscale accept those that it cannot convert between.
        converted = self._reformatter.reformat(
            frame,
            format="yuv420p",
            src_colorspace="ITU601",
            dst_colorspace="ITU601",
            src_color_range=frame.color_range,
            dst_color_range=ColorRange.MPEG,
            threads=1,
        )
        return view_plane(converted.planes[0]), 1.0


def _create_thumbnail(luma: Image) -> Array:
    """Return `luma` resized to `THUMBNAIL_SIZE`.

    Area averaging is several times faster from an integer multiple of the target size.
    """
    width, height = THUMBNAIL_SIZE
    multiple = cv2.resize(luma, (4 * width, 4 * height), interpolation=cv2.INTER_LINEAR)
    return cv2.resize(multiple, THUMBNAIL_SIZE, interpolation=cv2.INTER_AREA)


def _find_active_range(maxima: Array) -> tuple[int, int] | None:
    """Return the (start, stop) line range between the black bars, or None if all black.

    `maxima` is the maximum luma of each row or column. A blurred or ringing line next to a bar is
    excluded.
    """
    (active,) = np.nonzero(maxima > MAX_BAR_LUMA)
    if not len(active):
        return None
    start, stop = int(active[0]), int(active[-1]) + 1
    levels = maxima.astype(int) - 16
    if stop - start > 4:
        start += int(start > 0 and 2 * levels[start] < levels[start + 1])
        stop -= int(stop < len(levels) and 2 * levels[stop - 1] < levels[stop - 2])
    return start, stop


def _measure_blockiness(luma: Array, gain: float) -> float:
    """Return the ratio of the block grid's two strongest phases to its four weakest.

    A value of 1 means that no grid is visible.
    """
    rows = luma[:: len(luma) // BLOCKINESS_ROW_COUNT].astype(np.int16)
    steps = np.minimum(np.abs(np.diff(rows, 2)), round(MAX_BLOCK_STEP / gain)).sum(axis=0)
    phases = np.sort(steps[: len(steps) // BLOCK_PX * BLOCK_PX].reshape(-1, BLOCK_PX).sum(axis=0))
    return float((2 * phases[-2:].sum() + 1) / (phases[:4].sum() + 1))


def _measure_spectra(luma: Array) -> Array:
    """Return the (cells, bands) spectral density. White noise of variance 1 gives 1."""
    rows, vertical = _build_basis(luma.shape[0], CELL_ROWS, CELL_HEIGHT)
    columns, horizontal = _build_basis(luma.shape[1], CELL_COLUMNS, CELL_WIDTH)
    cells = np.empty((CELL_ROWS, CELL_COLUMNS, vertical.shape[2], horizontal.shape[2]), np.float32)
    for row, row_slice in enumerate(rows):
        for column, column_slice in enumerate(columns):
            cells[row, column] = luma[row_slice, column_slice]
    coefficients = vertical[:, None] @ cells @ horizontal.transpose(0, 2, 1)
    power = np.square(coefficients).reshape(CELL_ROWS * CELL_COLUMNS, -1)
    return np.asarray(power @ _build_band_weights(vertical.shape[1], horizontal.shape[1]))


@lru_cache(maxsize=16)
def _build_basis(side_px: int, cell_count: int, fraction: float) -> tuple[list[slice], Array]:
    """Return each cell's pixel slice and windowed cosine basis along one image axis.

    A cell's basis has shape (frequencies, pixels). The cosines have subpixel alignment, so that
    every resolution measures the same frequencies in the same image region. Frequencies from the
    Nyquist frequency up are omitted.
    """
    cell_px = side_px * fraction
    length = int(np.ceil(cell_px))
    starts = (np.arange(cell_count) + 0.5) * side_px / cell_count - cell_px / 2
    first_pixels = np.round(starts).astype(int)
    positions = np.clip(
        (np.arange(length) + 0.5 + (first_pixels - starts)[:, None]) / cell_px, 0, 1
    )
    window = np.sin(np.pi * positions)[:, None] ** 2
    indices = DCT_INDICES[cell_px > DCT_INDICES]
    basis = window * np.cos(np.pi * indices[:, None] * positions[:, None])
    # Without this, the cell's mean brightness leaks into the other frequencies.
    basis[:, 1:] -= window * basis[:, 1:].sum(2, keepdims=True) / window.sum(2, keepdims=True)
    basis /= np.linalg.norm(basis, axis=2, keepdims=True) + 1e-9
    return [slice(first, first + length) for first in first_pixels], basis.astype(np.float32)


@lru_cache(maxsize=16)
def _build_band_weights(row_count: int, column_count: int) -> Array:
    """Return (coefficients, bands) weights that average each band, in every direction.

    Frequencies above the Nyquist frequency count as 0, as they would in an enlarged copy.
    """
    widths = np.gradient(DCT_INDICES)
    radii_px = np.hypot(DCT_INDICES[:, None], DCT_INDICES) / CELL_WIDTH
    bands = np.digitize(radii_px, VIDEO_BANDS_PX) - 1
    areas = np.outer(widths, widths)[..., None]
    weights = areas * (bands[..., None] == np.arange(len(VIDEO_BANDS_PX)))
    weights /= weights.sum((0, 1))
    return np.asarray(weights[:row_count, :column_count].reshape(row_count * column_count, -1), "f")
