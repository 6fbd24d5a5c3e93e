"""Divides a query into overlapping windows, so that memory does not grow with its duration."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cliptrace.core.arrays import Array
from cliptrace.core.intervals import Interval
from cliptrace.features.audio.spectrogram import (
    HOP_S,
    HOP_SAMPLES,
    compute_power_spectrogram,
    mask_informative_frames,
)
from cliptrace.features.video.keypoints import halve_image
from cliptrace.media import Chunk

# Windows overlap by one chunk, so a copy of that duration lies entirely in one of them.
CHUNK_S = 3.0
WINDOW_CHUNKS = 12


def find_nearest_indices(ascending: Array, values: Array) -> Array:
    """Return the index of the entry of `ascending` that is nearest to each of `values`."""
    return np.asarray(np.searchsorted((ascending[1:] + ascending[:-1]) / 2, values))


class Frames:
    """Grayscale `images` of one size at `times_s`, with pyramid levels that are built on demand."""

    def __init__(self, times_s: Array, images: Sequence[Array]) -> None:
        self.times_s, self.images = times_s, images
        self._downscaled: dict[tuple[int, int], Array] = {}

    def find_nearest_frames(self, times_s: Array) -> Array:
        """Return the index of the frame nearest to each of `times_s`."""
        return find_nearest_indices(self.times_s, times_s)

    def get_image(self, index: int, level: int) -> Array:
        """Return the frame at `index`, downscaled by a factor of `2**level`."""
        if not level:
            return self.images[index]
        if (index, level) not in self._downscaled:
            self._downscaled[index, level] = halve_image(self.get_image(index, level - 1))
        return self._downscaled[index, level]


@dataclass(frozen=True)
class Window:
    """The frames and audio of `interval` of one program of a query.

    Each audio track has a power spectrogram with rows at `audio_times_s`, and a mask of the rows
    that are informative.
    """

    interval: Interval
    frames: Frames
    audio_times_s: Array
    spectrograms: list[Array]
    informative_masks: list[Array]

    @classmethod
    def from_chunks(cls, chunks: Sequence[Chunk]) -> "Window":
        """Return the window of the consecutive `chunks`."""
        interval = Interval(chunks[0].start_s, chunks[-1].end_s)
        times_s = np.concatenate([chunk.times_s for chunk in chunks])
        frames = Frames(times_s, [frame for chunk in chunks for frame in chunk.frames])
        audio = np.concatenate([chunk.audio for chunk in chunks], axis=1)
        audio_times_s = interval.start_s + np.arange(audio.shape[1] // HOP_SAMPLES + 1) * HOP_S
        spectrograms = [compute_power_spectrogram(samples) for samples in audio]
        masks = [mask_informative_frames(power) for power in spectrograms]
        return cls(interval, frames, audio_times_s, spectrograms, masks)

    def restrict_interval(self, interval: Interval) -> "Window":
        """Return a window on the same data in which only `interval` is searched."""
        return replace(self, interval=interval & self.interval)

    def replace_frames(self, frames: Frames) -> "Window":
        """Return this window with `frames` as its video."""
        return replace(self, frames=frames)


def iterate_windows(chunks: Iterable[Chunk]) -> Iterator[list[Chunk]]:
    """Yield lists of up to `WINDOW_CHUNKS` consecutive `chunks`, overlapping by one chunk."""
    window: list[Chunk] = []
    for chunk in chunks:
        if len(window) == WINDOW_CHUNKS:
            yield window
            window = window[-1:]
        window.append(chunk)
    if window:
        yield window
