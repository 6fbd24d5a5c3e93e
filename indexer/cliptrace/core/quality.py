"""The quality measurements taken during indexing, and their stored format."""

import io
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from cliptrace.core.arrays import Array

# Video is measured in a grid of cells, each this fraction of the area between any black bars.
CELL_WIDTH, CELL_HEIGHT = 1 / 16, 1 / 9
CELL_COLUMNS, CELL_ROWS = 6, 4
# The lower edge of each spatial frequency band, as the frame width in pixels that just resolves it.
VIDEO_BANDS_PX = (48, 96, 144, 208, 320, 448, 640, 896, 1280, 1920, 2816)
# Spectral densities are those that the image would have at this pixel count.
NOMINAL_PIXELS = 640 * 360
THUMBNAIL_SIZE = (48, 27)
AUDIO_BAND_EDGES_HZ = (300, 2500, 4200, 5800, 8300, 11300, 13500, 16200, 18000, 20000)
ENVELOPE_STEP_S = 0.2
# Audio below this level, in dB relative to full scale, is silence.
SILENCE_DB = -70


@dataclass(frozen=True)
class QualityMeasurement:
    """Samples of the native video and audio, comparable between copies of any size and format.

    A change to the stored arrays or to the constants above needs a migration that deletes the
    stored measurements.
    """

    # The time at which each kind of decoding error first occurred.
    damage_times_s: Array
    # The number of video streams and of audio tracks. Only the first of each is sampled.
    stream_counts: Array
    frame_rate_hz: float
    # False if the decoder skipped its deblocking filter. Block edges then add to the spectra.
    is_deblocked: bool
    # Of each sampled frame: its time; its (width, height) in stored pixels, without bars; the
    # (cells, bands) spectral density in dB; the ratio of edge strength on the codec's block grid to
    # that off it; a luma thumbnail; and the mean chroma magnitude.
    frame_times_s: Array
    active_sizes: Array
    video_spectra_db: Array
    blockiness: Array
    thumbnails: Array
    saturations: Array
    # Of each sampled audio frame: the spectral density in each band, and the power of the
    # difference between the first two channels relative to that of the channels.
    audio_spectra_db: Array
    stereo_widths_db: Array
    # In each `ENVELOPE_STEP_S`: the level of the loudest audio track; whether the video is blank.
    envelope_db: Array
    is_blank: Array

    def to_bytes(self) -> bytes:
        """Return the stored payload, an .npz archive. Its array names are part of the format."""
        arrays: dict[str, Any] = {
            "damage_times_s": self.damage_times_s,
            "stream_counts": self.stream_counts,
            "frame_rate_hz": self.frame_rate_hz,
            "is_deblocked": self.is_deblocked,
            "frame_times_s": self.frame_times_s,
            "active_sizes": self.active_sizes,
            "video_spectra_db": self.video_spectra_db,
            "blockiness": self.blockiness,
            "thumbnails": self.thumbnails,
            "saturations": self.saturations,
            "audio_spectra_db": self.audio_spectra_db,
            "stereo_widths_db": self.stereo_widths_db,
            "envelope_db": self.envelope_db,
            "is_blank": self.is_blank,
        }
        buffer = io.BytesIO()
        np.savez(buffer, **arrays)
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, payload: bytes) -> Self:
        """Parse a payload that `to_bytes` returned."""
        with np.load(io.BytesIO(payload), allow_pickle=False) as arrays:
            return cls(
                damage_times_s=arrays["damage_times_s"],
                stream_counts=arrays["stream_counts"],
                frame_rate_hz=arrays["frame_rate_hz"][()],
                is_deblocked=arrays["is_deblocked"][()],
                frame_times_s=arrays["frame_times_s"],
                active_sizes=arrays["active_sizes"],
                video_spectra_db=arrays["video_spectra_db"],
                blockiness=arrays["blockiness"],
                thumbnails=arrays["thumbnails"],
                saturations=arrays["saturations"],
                audio_spectra_db=arrays["audio_spectra_db"],
                stereo_widths_db=arrays["stereo_widths_db"],
                envelope_db=arrays["envelope_db"],
                is_blank=arrays["is_blank"],
            )
