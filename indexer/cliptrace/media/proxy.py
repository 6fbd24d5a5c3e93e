"""Random access to the frames and audio of a proxy."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

import av
import numpy as np
from av.stream import Discard, Stream
from av.video.frame import VideoFrame
from numpy.typing import NDArray

from cliptrace.core.errors import DamagedDataError
from cliptrace.media.audio_track import copy_overlap
from cliptrace.media.chunks import AUDIO_RATE_HZ, Image, Samples
from cliptrace.media.resources import raise_if_ffmpeg_exhausted
from cliptrace.media.scaling import view_plane
from cliptrace.media.timestamps import get_time_base_s

CODECS = ("h264", "aac")
# A proxy's header has all stream parameters, so FFmpeg's slow probing of frames is disabled.
HEADER_ONLY_OPTIONS = {"probesize": "32", "codec_whitelist": "none"}
CORRUPT_PROXY_MESSAGE = "A reference's proxy is missing or damaged."
# AAC frames overlap, so decoding an interval's first samples requires the preceding frame.
PREROLL_SAMPLES = 1024


class Proxy:
    """An open proxy. `size` is its (width, height), or (0, 0) if it has no video.

    Frames are read from stream `video_index` of its `video_count` video streams. Opening and
    reading raise `DamagedDataError` if the file is missing, truncated or corrupt.
    """

    def __init__(self, path: Path, video_index: int = 0) -> None:
        with _translate_read_errors():
            self._container = av.open(
                f"file:{path}", "r", "mp4", container_options=HEADER_ONLY_OPTIONS
            )
        streams = self._container.streams
        if not len(streams) or not all(map(self._is_stream_complete, streams)):
            self.close()
            raise DamagedDataError(CORRUPT_PROXY_MESSAGE)
        self.video_count = len(streams.video)
        self._video_stream = video = streams.video[video_index] if streams.video else None
        self.size = (0, 0)
        if video is not None:
            video.cctx.thread_count = 1
            self.size = video.cctx.width, video.cctx.height
        self.duration_s = (self._container.duration or 0) / av.time_base

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the file."""
        self._container.close()

    def read_frames(self, start_s: float, end_s: float) -> tuple[NDArray[np.float64], list[Image]]:
        """Return the times and the grayscale (height, width) frames in [`start_s`, `end_s`)."""
        times_s, frames = [], []
        with _translate_read_errors():
            for time_s, frame in self._decode_video(start_s):
                if time_s >= end_s:
                    break
                if time_s >= start_s:
                    times_s.append(time_s)
                    frames.append(view_plane(frame.planes[0]).copy())
        return np.array(times_s, np.float64), frames

    def iterate_rgb_frames(self, min_gap_s: float) -> Iterator[tuple[float, Image]]:
        """Yield the time and RGB (height, width, 3) image of frames at least `min_gap_s` apart."""
        due_s = 0.0
        with _translate_read_errors():
            for time_s, frame in self._decode_video(0.0):
                if time_s >= due_s:
                    due_s = time_s + min_gap_s
                    yield time_s, _convert_to_array(frame, "rgb24")

    def read_nearest_bgr_frame(self, time_s: float) -> tuple[float, Image]:
        """Return the time and BGR (height, width, 3) image of the frame nearest to `time_s`."""
        neighbors: list[tuple[float, VideoFrame]] = []
        with _translate_read_errors():
            for frame_time_s, frame in self._decode_video(time_s):
                neighbors = [*neighbors[-1:], (frame_time_s, frame)]
                if frame_time_s >= time_s:
                    break
            if not neighbors:
                raise DamagedDataError(CORRUPT_PROXY_MESSAGE)
            frame_time_s, frame = min(neighbors, key=lambda neighbor: abs(neighbor[0] - time_s))
            return frame_time_s, _convert_to_array(frame, "bgr24")

    def read_audio(self, start_s: float, end_s: float) -> Samples:
        """Return (tracks, samples) from exactly `start_s` to `end_s`, zero outside the proxy."""
        start, stop = round(start_s * AUDIO_RATE_HZ), round(end_s * AUDIO_RATE_HZ)
        streams = self._container.streams.audio
        audio = np.zeros((len(streams), max(stop - start, 0)), np.float32)
        with _translate_read_errors():
            for stream, track in zip(streams, audio, strict=True):
                self._seek_stream(stream, max(start, 0) - PREROLL_SAMPLES)
                for frame in self._container.decode(stream):
                    if (frame.pts or 0) >= stop:
                        break
                    samples = np.asarray(frame.to_ndarray()[0], np.float32)
                    copy_overlap(track, samples, (frame.pts or 0) - start)
        return audio

    def _decode_video(self, start_s: float) -> Iterator[tuple[float, VideoFrame]]:
        """Yield each frame with its time, from the last keyframe at or before `start_s`."""
        if (stream := self._video_stream) is None:
            return
        time_base_s = get_time_base_s(stream)
        self._seek_stream(stream, int(max(start_s, 0) / time_base_s))
        for frame in self._container.decode(stream):
            yield (frame.pts or 0) * time_base_s, frame

    def _is_stream_complete(self, stream: Stream) -> bool:
        """Return whether `stream` has a proxy's codec and its last packet is within the file.

        FFmpeg itself reads a truncated file without an error.
        """
        entries = stream.index_entries
        if stream.name not in CODECS or not len(entries):
            return False
        last = entries[len(entries) - 1]
        return last.pos + last.size <= (self._container.size or 0)

    def _seek_stream(self, target: Stream, timestamp: int) -> None:
        """Seek `target` to `timestamp`, in its time base, and discard all other streams."""
        for stream in self._container.streams:
            stream.discard = Discard.default if stream.index == target.index else Discard.all
        self._container.seek(timestamp, stream=target)


def _convert_to_array(frame: VideoFrame, pixel_format: str) -> Image:
    return np.asarray(frame.reformat(format=pixel_format, threads=1).to_ndarray(), np.uint8)


@contextmanager
def _translate_read_errors() -> Iterator[None]:
    """Convert an FFmpeg error to `ResourceExhaustedError` or `DamagedDataError`."""
    try:
        yield
    except av.FFmpegError as error:
        raise_if_ffmpeg_exhausted(error)
        raise DamagedDataError(CORRUPT_PROXY_MESSAGE) from error
