"""Conversion of contiguous decoded audio to mono at `AUDIO_RATE_HZ`."""

import numpy as np
from av.audio.fifo import AudioFifo
from av.audio.frame import AudioFrame
from av.audio.resampler import AudioResampler

from cliptrace.media.chunks import AUDIO_RATE_HZ, Samples

# Channels cancel if the power of their sum is below this fraction of the sum of their powers.
CANCELLATION_POWER_RATIO = 0.25
# Floating-point audio may exceed full scale, but values beyond this level are corrupt.
MAX_LEVEL = 4.0


class MonoResampler:
    """Downmixes and resamples frames of one format in batches, far faster than frame by frame."""

    def __init__(self) -> None:
        self._fifo = AudioFifo()
        self._resampler = AudioResampler("flt", "mono", AUDIO_RATE_HZ, threads=1)
        self._is_started = False

    def add_frame(self, frame: AudioFrame) -> None:
        """Queue `frame` for the next `convert_frames` call."""
        frame.pts = None
        self._fifo.write(frame)

    def convert_frames(self, *, is_last: bool) -> Samples:
        """Return the queued audio as mono samples at `AUDIO_RATE_HZ`.

        Unless `is_last`, the resampler retains the last few samples for the next call.
        """
        converted = []
        if (batch := self._fifo.read()) is not None:
            mono = AudioFrame.from_ndarray(
                downmix_channels(_extract_channels(batch))[None], "flt", "mono"
            )
            mono.sample_rate = batch.sample_rate
            converted += self._resampler.resample(mono)
            self._is_started = True
        if is_last and self._is_started:
            converted += self._resampler.resample(None)
            self._is_started = False
        parts = [frame.to_ndarray()[0] for frame in converted]
        return np.concatenate(parts, dtype=np.float32) if parts else np.zeros(0, np.float32)


def downmix_channels(channels: Samples) -> Samples:
    """Return the mean of (channels, samples), inverting channels that would cancel the rest."""
    if len(channels) == 1:
        return channels.ravel()
    gram_matrix = channels @ channels.T
    weights = np.full(len(channels), 1 / len(channels), np.float32)
    if gram_matrix.sum() < CANCELLATION_POWER_RATIO * gram_matrix.trace():
        weights[gram_matrix[gram_matrix.diagonal().argmax()] < 0] *= -1
    return weights @ channels


def _extract_channels(frame: AudioFrame) -> Samples:
    """Return `frame` as float32 (channels, samples) with full scale at 1."""
    raw = frame.to_ndarray()
    if not frame.format.is_planar:
        raw = raw.reshape(frame.samples, -1).T
    if raw.dtype.kind == "f":
        if not -MAX_LEVEL <= raw.min() <= raw.max() <= MAX_LEVEL:
            raw = np.nan_to_num(raw.clip(-MAX_LEVEL, MAX_LEVEL))
        return np.ascontiguousarray(raw, np.float32)
    full_scale = np.float32(2 ** (8 * raw.itemsize - 1))
    channels = np.ascontiguousarray(raw, np.float32) / full_scale
    return channels - 1 if raw.dtype.kind == "u" else channels
