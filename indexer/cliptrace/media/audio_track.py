"""Decoding of one audio track, with its samples positioned by their timestamps."""

import av
import numpy as np
from av.audio.codeccontext import AudioCodecContext
from av.audio.frame import AudioFrame
from av.audio.stream import AudioStream
from av.packet import Packet
from av.stream import Stream

from cliptrace.media.chunks import AUDIO_RATE_HZ, Samples
from cliptrace.media.decode_warnings import DecodeFault, DecodeWarnings
from cliptrace.media.downmix import MonoResampler
from cliptrace.media.frame_formats import (
    INT64_SAMPLE_FORMATS,
    AudioFormat,
    convert_to_float,
    get_audio_format,
)
from cliptrace.media.packets import PacketDemuxer
from cliptrace.media.quality_meter import QualityMeter
from cliptrace.media.resources import raise_if_ffmpeg_exhausted
from cliptrace.media.timestamps import BACKWARD_JITTER_S, get_time_base_s

# Frames are contiguous if their timestamps agree within this; some containers round coarsely.
TIMESTAMP_TOLERANCE_S = 0.03
# The resampler delays its output, so decoding runs this far past the requested interval.
LEAD_S = 0.1
# Longer batches have less overhead, but exceed the CPU cache.
BATCH_S = 4.0
# A rate outside this range indicates a corrupt header, and would make resampling very slow.
VALID_RATES_HZ = range(1000, 768_001)


class AudioTrack:
    """Sequential reader of one audio stream as mono samples at `AUDIO_RATE_HZ`."""

    def __init__(
        self,
        stream: AudioStream,
        demuxer: PacketDemuxer,
        decode_warnings: DecodeWarnings,
        meter: QualityMeter | None,
    ) -> None:
        self._meter = meter
        self._stream_index = stream.index
        self._codec = stream.cctx
        self._codec.thread_count = 1
        self._time_base_s = get_time_base_s(stream)
        self._demuxer = demuxer
        self._warnings = decode_warnings
        self._resampler = MonoResampler()
        self._format: AudioFormat | None = None
        self._batches: list[tuple[int, Samples]] = []
        self._position = 0
        self._next_s = 0.0
        self.end_s = 0.0
        self.has_ended = False

    def read_samples(self, start: int, stop: int) -> Samples:
        """Return samples `start` to `stop`, with zeros where the track has no audio.

        `start` must equal the previous call's `stop`.
        """
        until_s = stop / AUDIO_RATE_HZ + LEAD_S
        while not self.has_ended and self._next_s < until_s:
            packet = self._demuxer.read_packet(self._stream_index, until_s)
            if packet is None:
                if not self._demuxer.has_ended(self._stream_index):
                    break
                self.has_ended = True
            elif isinstance(packet.opaque, AudioCodecContext):  # A new link of a chained Ogg.
                self._decode_packet(None)
                self._codec = packet.opaque
                self._codec.thread_count = 1
            elif (
                0
                < (packet.pts or 0) * self._time_base_s
                < start / AUDIO_RATE_HZ - BACKWARD_JITTER_S
                and not packet.is_discard
            ):
                self._warnings.record_fault(DecodeFault.LATE_DATA, self._next_s)
            self._decode_packet(packet)
        self._convert_batch(is_last=self.has_ended)
        samples = np.zeros(stop - start, np.float32)
        for position, batch in self._batches:
            copy_overlap(samples, batch, position - start)
        self._batches = [
            (position, batch) for position, batch in self._batches if position + len(batch) > stop
        ]
        return samples

    def _decode_packet(self, packet: Packet[Stream] | None) -> None:
        """Decode `packet`, or flush the decoder if it is None. Record an error as a warning."""
        try:
            frames = self._codec.decode(packet)
        except av.FFmpegError as error:
            raise_if_ffmpeg_exhausted(error)
            self._warnings.record_fault(DecodeFault.CORRUPT_AUDIO, self._next_s)
            return
        for frame in frames:
            if frame.sample_rate in VALID_RATES_HZ:
                self._add_frame(frame)
            else:
                self._warnings.record_fault(DecodeFault.CORRUPT_AUDIO, self._next_s)

    def _add_frame(self, frame: AudioFrame) -> None:
        """Queue `frame` for resampling. A format change or a timestamp gap starts a new batch."""
        time_s = self._next_s if frame.pts is None else frame.pts * self._time_base_s
        audio_format = get_audio_format(frame)
        if frame.format.name in INT64_SAMPLE_FORMATS:
            frame = convert_to_float(frame)
        if self._meter is not None:
            self._meter.add_audio_frame(frame, time_s)
        if audio_format != self._format or abs(time_s - self._next_s) > TIMESTAMP_TOLERANCE_S:
            self._convert_batch(is_last=True)
            self._resampler, self._format = MonoResampler(), audio_format
            self._position, self._next_s = round(time_s * AUDIO_RATE_HZ), time_s
        self._resampler.add_frame(frame)
        self._next_s += frame.samples / frame.sample_rate
        if self._next_s - self._position / AUDIO_RATE_HZ > BATCH_S:
            self._convert_batch(is_last=False)

    def _convert_batch(self, *, is_last: bool) -> None:
        """Resample the queued frames and store them at the current sample position."""
        batch = self._resampler.convert_frames(is_last=is_last)
        if len(batch):
            # Audio whose timestamps overlap earlier batches replaces them, which bounds memory.
            while self._batches and self._batches[-1][0] >= self._position:
                self._batches.pop()
            self._batches.append((self._position, batch))
        self._position += len(batch)
        self.end_s = max(self.end_s, self._next_s)


def copy_overlap(target: Samples, source: Samples, position: int) -> None:
    """Copy `source` into `target` at index `position`, dropping the samples outside `target`."""
    start, stop = max(position, 0), min(position + len(source), len(target))
    if start < stop:
        target[start:stop] = source[start - position : stop - position]
