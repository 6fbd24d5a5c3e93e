"""Decoding of a file's programs interval by interval, and writing of all to one proxy."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cliptrace.core.limits import Limits
from cliptrace.media.audio_track import AudioTrack
from cliptrace.media.chunks import AUDIO_RATE_HZ, FrameSampling, Image, Samples
from cliptrace.media.decode_warnings import DecodeWarnings
from cliptrace.media.frame_decoder import FrameDecoder
from cliptrace.media.packets import PacketDemuxer
from cliptrace.media.proxy_writer import ProxyWriter
from cliptrace.media.quality_meter import QualityMeter
from cliptrace.media.scaling import FrameScaler
from cliptrace.media.tracks import Program
from cliptrace.media.video_track import VideoTrack


@dataclass(frozen=True)
class ProgramContent:
    """One program's decoded content in an interval. `images` may include chroma planes."""

    times_s: list[float]
    images: list[Image]
    samples: Samples


class ProgramDecoder:
    """Decodes one program's video stream and audio tracks.

    `meter` measures the video and the first audio track, and requires `keeps_color`.
    """

    def __init__(
        self,
        program: Program,
        demuxer: PacketDemuxer,
        sampling: FrameSampling,
        *,
        limits: Limits,
        threads: int,
        decode_warnings: DecodeWarnings,
        keeps_color: bool,
        deblock: bool,
        meter: QualityMeter | None,
    ) -> None:
        self.video = None
        if program.video is not None:
            self.video = VideoTrack(
                FrameDecoder(
                    program.video,
                    demuxer,
                    limits=limits,
                    threads=threads,
                    decode_warnings=decode_warnings,
                    deblock=deblock,
                ),
                sampling,
                decode_warnings,
                keeps_color=keeps_color,
                is_only_stream=len(demuxer.tracks.streams) == 1,
                meter=meter,
            )
        self.audio = [
            AudioTrack(stream, demuxer, decode_warnings, meter if index == 0 else None)
            for index, stream in enumerate(program.audio)
        ]
        self.streams = [stream for stream in (program.video, *program.audio) if stream is not None]
        self.tracks = [track for track in (self.video, *self.audio) if track is not None]

    @property
    def scaler(self) -> FrameScaler | None:
        """The video's scaler, once a frame has been decoded."""
        return self.video.scaler if self.video else None

    def read_interval(self, start: int, stop: int) -> ProgramContent:
        """Return the content from audio sample `start`, the previous call's `stop`, to `stop`."""
        start_s, end_s = start / AUDIO_RATE_HZ, stop / AUDIO_RATE_HZ
        times_s, images = self.video.read_frames(start_s, end_s) if self.video else ([], [])
        samples = np.zeros((len(self.audio), stop - start), np.float32)
        for row, track in zip(samples, self.audio, strict=True):
            row[:] = track.read_samples(start, stop)
        return ProgramContent(times_s, images, samples)


class ProgramWriter:
    """Writes a proxy with every audio track, and a video stream for each program with frames."""

    def __init__(self, path: Path, programs: Sequence[ProgramDecoder]) -> None:
        self._programs = programs
        sizes = {
            index: program.scaler.size for index, program in enumerate(programs) if program.scaler
        }
        self._first_index, *self._extra_indexes = list(sizes) or [0]
        self._writer = ProxyWriter(
            path,
            sizes.get(self._first_index),
            sum(len(program.audio) for program in programs),
            [sizes[index] for index in self._extra_indexes],
        )

    def write_contents(self, contents: Sequence[ProgramContent]) -> None:
        """Append one interval, given as one item of `contents` for each program."""
        first, samples = (
            contents[self._first_index],
            np.vstack([content.samples for content in contents]),
        )
        self._writer.write_chunk(first.times_s, first.images, samples)
        for index, video in zip(self._extra_indexes, self._writer.extra_videos, strict=True):
            video.write_frames(contents[index].times_s, contents[index].images)

    def finalize_file(self) -> None:
        """Flush all encoders and complete the proxy file."""
        ends_s = [program.video.end_s if program.video else 0.0 for program in self._programs]
        for index, video in zip(self._extra_indexes, self._writer.extra_videos, strict=True):
            video.flush_frames(ends_s[index])
        self._writer.finalize_file(ends_s[self._first_index])

    def close(self) -> None:
        """Close the proxy, and delete it unless `finalize_file` succeeded."""
        self._writer.close()
