"""Encoding of a reference's proxy: a small MP4 that browsers can play and seek."""

import contextlib
import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.audio.frame import AudioFrame
from av.audio.stream import AudioStream
from av.container import OutputContainer
from av.packet import Packet
from av.stream import Disposition
from av.video.frame import PictureType, VideoFrame
from av.video.stream import VideoStream

from cliptrace.media.chunks import AUDIO_RATE_HZ, Image, Samples
from cliptrace.media.resources import raise_if_ffmpeg_exhausted
from cliptrace.media.scaling import Size

MILLISECOND = Fraction(1, 1000)
# A shorter interval makes seeking faster and the proxy larger.
KEYFRAME_INTERVAL_MS = 3000
NOMINAL_RATE_HZ = 5
# Each step down in CRF adds about an eighth to the size. Only noise reaches the cap (in kbit).
VIDEO_OPTIONS = {
    "preset": "ultrafast",
    "tune": "zerolatency",
    "crf": "35",
    "forced-idr": "1",
    "x264-params": "keyint=infinite:chroma-qp-offset=3:vbv-maxrate=100:vbv-bufsize=1000",
}
# At 16 kbit/s the encoder drops weak bands that verification compares, and is no faster.
AUDIO_BIT_RATE = 20_000
# Noise substitution and shaping would change the fine structure of the spectrum.
AUDIO_OPTIONS = {"aac_coder": "fast", "aac_tns": "0", "aac_pns": "0", "cutoff": "3700"}


@contextlib.contextmanager
def _translate_write_errors() -> Iterator[None]:
    """Convert an FFmpeg write error to a plain `OSError` that omits the file's path."""
    try:
        yield
    except av.FFmpegError as error:
        raise_if_ffmpeg_exhausted(error)
        raise OSError(error.errno, error.strerror) from error


class VideoWriter:
    """Encodes one video stream of a proxy."""

    def __init__(self, container: OutputContainer, size: Size, *, is_default: bool) -> None:
        self._container = container
        self._stream = stream = container.add_stream("libx264", NOMINAL_RATE_HZ, VIDEO_OPTIONS)
        codec = stream.cctx
        codec.width, codec.height = size
        codec.pix_fmt = "yuv420p"
        codec.time_base = stream.time_base = MILLISECOND
        codec.thread_count = 1
        stream.disposition = Disposition.default if is_default else Disposition(0)
        self._keyframe_ms = -math.inf
        self._pending_packet: Packet[VideoStream] | None = None

    @_translate_write_errors()
    def write_frames(self, times_s: Sequence[float], images: Sequence[Image]) -> None:
        """Encode YUV 4:2:0 `images`, each (height * 3 / 2, width), at `times_s`."""
        for time_s, image in zip(times_s, images, strict=True):
            self._mux_packets(self._stream.encode(self._create_frame(time_s, image)))

    @_translate_write_errors()
    def flush_frames(self, end_s: float) -> None:
        """Flush the encoder, and extend the last frame to `end_s`."""
        self._mux_packets(self._stream.encode(None))
        self._mux_pending_packet(round(end_s * 1000))

    def _create_frame(self, time_s: float, image: Image) -> VideoFrame:
        """Return `image` as a frame at `time_s`, marked as a keyframe if one is due."""
        frame = VideoFrame.from_numpy_buffer(image, "yuv420p")
        frame.pts = time_ms = round(time_s * 1000)
        frame.time_base = MILLISECOND
        if time_ms - self._keyframe_ms >= KEYFRAME_INTERVAL_MS:
            frame.pict_type = PictureType.I
            self._keyframe_ms = time_ms
        return frame

    def _mux_packets(self, packets: list[Packet[VideoStream]]) -> None:
        """Mux `packets` with a one-packet delay, since a duration depends on the next PTS."""
        for packet in packets:
            self._mux_pending_packet(packet.pts or 0)
            self._pending_packet = packet

    def _mux_pending_packet(self, end_ms: int) -> None:
        """Mux the delayed packet, if any, with a duration that extends to `end_ms`."""
        if self._pending_packet is not None:
            self._pending_packet.duration = max(end_ms - (self._pending_packet.pts or 0), 1)
            self._container.mux_one(self._pending_packet)


class ProxyWriter:
    """Encodes a proxy chunk by chunk. `size` is its (width, height), or None for no video.

    The caller writes and flushes `extra_videos`, which has a stream for each of `extra_sizes`.
    """

    def __init__(
        self,
        path: Path,
        size: Size | None,
        audio_track_count: int,
        extra_sizes: Sequence[Size] = (),
    ) -> None:
        self._path = path
        self._container = av.open(
            f"file:{path}", "w", "mp4", container_options={"movflags": "+faststart"}
        )
        self._video = size and VideoWriter(self._container, size, is_default=True)
        self.extra_videos = [
            VideoWriter(self._container, extra_size, is_default=False) for extra_size in extra_sizes
        ]
        self._audio_streams = [
            self._add_audio_stream(is_default=track == 0) for track in range(audio_track_count)
        ]
        self._sample_count = 0
        self._is_finished = False

    @_translate_write_errors()
    def write_chunk(
        self, times_s: Sequence[float], images: Sequence[Image], audio: Samples
    ) -> None:
        """Append YUV 4:2:0 `images` at `times_s`, and the next (tracks, samples) of `audio`."""
        if self._video is not None:
            self._video.write_frames(times_s, images)
        if audio.size:
            for stream, samples in zip(self._audio_streams, audio, strict=True):
                frame = AudioFrame.from_ndarray(np.ascontiguousarray(samples[None]), "fltp", "mono")
                frame.sample_rate, frame.pts = AUDIO_RATE_HZ, self._sample_count
                self._container.mux(stream.encode(frame))
            self._sample_count += audio.shape[1]

    @_translate_write_errors()
    def finalize_file(self, video_end_s: float) -> None:
        """Flush the encoders and complete the file. The last frame lasts until `video_end_s`."""
        if self._video is not None:
            self._video.flush_frames(video_end_s)
        for stream in self._audio_streams:
            self._container.mux(stream.encode(None))
        self._container.close()
        self._is_finished = True

    def close(self) -> None:
        """Close and delete the file, unless `finalize_file` succeeded."""
        if not self._is_finished:
            # The error that interrupted the writing is already propagating to the caller.
            with contextlib.suppress(av.FFmpegError):
                self._container.close()
            self._path.unlink(missing_ok=True)

    def _add_audio_stream(self, *, is_default: bool) -> AudioStream:
        stream = self._container.add_stream("aac", AUDIO_RATE_HZ, AUDIO_OPTIONS)
        stream.cctx.layout = "mono"
        stream.cctx.bit_rate = AUDIO_BIT_RATE
        stream.cctx.thread_count = 1
        stream.disposition = Disposition.default if is_default else Disposition(0)
        return stream
