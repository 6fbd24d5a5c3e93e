"""The parameters and the output records of decoding."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Image = NDArray[np.uint8]
Samples = NDArray[np.float32]

AUDIO_RATE_HZ = 8000


@dataclass(frozen=True)
class FrameSampling:
    """The spatial and temporal subsampling of decoded video.

    Frames are scaled down, never up, to at most `max_pixels` at their display aspect ratio. A frame
    less than `min_gap_s` after the previous output frame is dropped.
    """

    max_pixels: int
    min_gap_s: float


# Four to five frames a second. More gives more precise match boundaries, but a larger, slower
# proxy.
PROXY_SAMPLING = FrameSampling(max_pixels=320 * 180, min_gap_s=0.18)


@dataclass(frozen=True)
class Chunk:
    """The decoded content of one time interval. Consecutive chunks are contiguous.

    `frames` are read-only, C-contiguous (height, width) grayscale images: upright, with square
    pixels, in video range (16 to 235), and of one size for the whole file. `times_s` holds their
    presentation times. `audio` is (tracks, samples) at `AUDIO_RATE_HZ` from `start_s`, with zeros
    where a track has no data.

    For a file with several programs or video streams, `extra_programs` has a chunk of the same
    interval for each additional one, in a constant order. Each has its own frame size.
    """

    start_s: float
    end_s: float
    times_s: NDArray[np.float64]
    frames: Sequence[Image]
    audio: Samples
    extra_programs: tuple["Chunk", ...] = ()

    @property
    def programs(self) -> tuple["Chunk", ...]:
        """The chunk of every program, the primary one first."""
        return (self, *self.extra_programs)
