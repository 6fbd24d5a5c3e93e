"""Decoding of a video stream into timed frames, skipping frames that sampling does not need."""

import bisect
import heapq
from collections import deque
from dataclasses import dataclass

import av
from av.packet import Packet
from av.stream import Stream
from av.video.codeccontext import VideoCodecContext
from av.video.frame import VideoFrame
from av.video.stream import VideoStream

from cliptrace.core.limits import Limits
from cliptrace.media.decode_warnings import DecodeFault, DecodeWarnings
from cliptrace.media.frame_formats import is_pixel_format_supported, normalize_color_matrix
from cliptrace.media.packets import PacketDemuxer
from cliptrace.media.resources import raise_if_ffmpeg_exhausted
from cliptrace.media.size_guard import FrameSizeGuard, build_decoder_options
from cliptrace.media.timestamps import BACKWARD_JITTER_S, RECORDING_GAP_S, get_time_base_s

# Non-reference frames are skipped, unless that leaves a gap longer than this.
MAX_SKIPPED_S = 0.25
# These formats store frames in decoding order without presentation timestamps.
FORMATS_WITHOUT_PTS = frozenset({"avi", "asf", "h264", "hevc", "m4v"})
# The maximum distance, in frames, between decoding order and presentation order in any codec.
MAX_REORDER_FRAMES = 16
# FFmpeg's own default for a stream that declares no frame rate.
DEFAULT_FRAME_S = 1 / 25
# Frames this large are compared at a much lower resolution, so these codecs may skip their
# deblocking filter: the accumulated error stays below the proxy's own compression error.
MIN_PIXELS_TO_SKIP_DEBLOCKING = 96_000
CODECS_WITH_OPTIONAL_DEBLOCKING = frozenset({"h264", "hevc"})
# Smaller frames decode about as fast as the caller consumes them, so it keeps one core.
MIN_PIXELS_FOR_ALL_CORES = 500_000
# A skipped frame still occupies a decoder thread's slot, so a core needs several threads.
THREADS_PER_CORE = 3
# FFmpeg's recommended maximum.
MAX_THREADS = 16


@dataclass(frozen=True, slots=True)
class TimedFrame:
    """A decoded frame and its presentation interval. `end_s` applies if no other frame follows."""

    frame: VideoFrame
    start_s: float
    end_s: float
    pixel_aspect: float


class FrameDecoder:
    """Decodes a video stream's frames in presentation order, and continues after corrupt data."""

    def __init__(
        self,
        stream: VideoStream,
        demuxer: PacketDemuxer,
        *,
        limits: Limits,
        threads: int,
        decode_warnings: DecodeWarnings,
        deblock: bool = False,
    ) -> None:
        """Configure the decoder. With `deblock`, apply the deblocking filter at any frame size."""
        self._deblock = deblock
        self._stream_index = stream.index
        self._demuxer = demuxer
        self._warnings = decode_warnings
        self._time_base_s = get_time_base_s(stream)
        self._limits, self._threads = limits, threads
        self._set_codec(codec := stream.cctx)
        # The container's pixel aspect ratio overrides the codec's. Only the codec's can change
        # mid-file.
        has_aspect_override = stream.sample_aspect_ratio != codec.sample_aspect_ratio
        self._pixel_aspect = stream.sample_aspect_ratio if has_aspect_override else None
        self._frame_s = 1 / float(stream.guessed_rate) if stream.guessed_rate else DEFAULT_FRAME_S
        self._has_pts = demuxer.container.format.name not in FORMATS_WITHOUT_PTS
        self._pending_dts_s: list[float] = []
        self._unskipped_pts_s: list[float] = []
        self._decoded_frames: deque[TimedFrame] = deque()
        self._next_s = 0.0
        self._is_drained = False

    @property
    def has_ended(self) -> bool:
        return self._is_drained and not self._decoded_frames

    def peek_frame(self, until_s: float) -> TimedFrame | None:
        """Return the next frame without consuming it.

        Return None at the end of the stream, or if a live stream has no frame by `until_s`.
        """
        # Decode one frame ahead: its timestamp can show that the previous one is corrupt.
        while len(self._decoded_frames) < 2 and not self._is_drained:
            packet = self._demuxer.read_packet(self._stream_index, until_s)
            if packet is not None:
                if isinstance(packet.opaque, VideoCodecContext):  # A new link of a chained Ogg.
                    self._decode_packet(None)
                    self._set_codec(packet.opaque)
                self._schedule_packet(packet)
            elif self._demuxer.has_ended(self._stream_index):
                self._is_drained = True
            else:
                break
            self._decode_packet(packet)
        return self._decoded_frames[0] if self._decoded_frames else None

    def consume_frame(self) -> None:
        """Remove the frame that `peek_frame` returned."""
        self._decoded_frames.popleft()

    def _set_codec(self, codec: VideoCodecContext) -> None:
        """Switch to `codec`, and configure its size limit, deblocking and threads."""
        self._codec = codec
        self._size_guard = FrameSizeGuard(codec, self._limits)
        codec.options = {**build_decoder_options(self._limits)}
        pixel_count = codec.width * codec.height
        may_skip = (
            pixel_count >= MIN_PIXELS_TO_SKIP_DEBLOCKING
            and codec.name in CODECS_WITH_OPTIONAL_DEBLOCKING
        )
        self.is_deblocked = self._deblock or not may_skip
        if not self.is_deblocked:
            codec.options["skip_loop_filter"] = "all"
        codec.thread_count = _compute_thread_count(self._threads, pixel_count)
        codec.thread_type = "AUTO"

    def _schedule_packet(self, packet: Packet[Stream]) -> None:
        """Set whether the decoder may skip `packet`, or record its DTS if the format has no PTS.

        A non-reference frame is skipped if it lies between two unskipped frames that are at most
        `MAX_SKIPPED_S` apart.
        """
        if not self._has_pts:
            if packet.dts is not None:
                heapq.heappush(self._pending_dts_s, packet.dts * self._time_base_s)
            return
        if packet.pts is None or packet.is_discard:
            self._codec.skip_frame = "DEFAULT"
            return
        time_s, unskipped_s = packet.pts * self._time_base_s, self._unskipped_pts_s
        index = bisect.bisect(unskipped_s, time_s)
        if (
            0 < index < len(unskipped_s)
            and unskipped_s[index] - unskipped_s[index - 1] <= MAX_SKIPPED_S
        ):
            self._codec.skip_frame = "NONREF"
        else:
            self._codec.skip_frame = "DEFAULT"
            unskipped_s.insert(index, time_s)
            del unskipped_s[:-MAX_REORDER_FRAMES]

    def _decode_packet(self, packet: Packet[Stream] | None) -> None:
        """Decode `packet`, or flush the decoder if it is None, and queue the resulting frames."""
        try:
            frames = self._codec.decode(packet)
        except av.FFmpegError as error:
            raise_if_ffmpeg_exhausted(error)
            self._warnings.record_fault(DecodeFault.CORRUPT_VIDEO, self._next_s)
            self._size_guard.check_decode_error(error)
            frames = []
        for frame in frames:
            self._size_guard.check_frame(frame)
            start_s = self._compute_frame_time_s(frame)
            if not is_pixel_format_supported(frame.format.name):
                self._warnings.record_fault(DecodeFault.UNSUPPORTED_PIXEL_FORMAT, start_s)
                continue
            normalize_color_matrix(frame)
            if frame.is_corrupt:
                self._warnings.record_fault(DecodeFault.CORRUPT_VIDEO, start_s)
            if (
                self._decoded_frames
                and self._decoded_frames[-1].start_s > start_s + BACKWARD_JITTER_S
            ):
                self._decoded_frames.pop()
                self._warnings.record_fault(DecodeFault.CORRUPT_VIDEO, start_s)
            duration_s = frame.duration * self._time_base_s
            if not 0 < duration_s <= RECORDING_GAP_S:
                duration_s = min(self._frame_s, 1.0)
            self._next_s = start_s + duration_s
            aspect = self._pixel_aspect or self._codec.sample_aspect_ratio or 1
            self._decoded_frames.append(TimedFrame(frame, start_s, self._next_s, float(aspect)))
        if packet is None:
            self._size_guard.check_stream_end()

    def _compute_frame_time_s(self, frame: VideoFrame) -> float:
        """Return the presentation time of `frame`. Call this once for each frame, in order."""
        if self._has_pts:
            return self._next_s if frame.pts is None else frame.pts * self._time_base_s
        # The decoder outputs frames in presentation order, so they take the DTS values in ascending
        # order. Values in excess of the buffered frames belong to packets that produced no frame.
        buffered_count = self._codec.reorder_depth + self._codec.delay
        while len(self._pending_dts_s) > 1 + buffered_count:
            heapq.heappop(self._pending_dts_s)
        return heapq.heappop(self._pending_dts_s) if self._pending_dts_s else self._next_s


def _compute_thread_count(core_count: int, pixel_count: int) -> int:
    """Return the number of decoder threads for frames of `pixel_count` pixels."""
    if pixel_count < MIN_PIXELS_FOR_ALL_CORES:
        core_count -= 1
    return min(THREADS_PER_CORE * core_count, MAX_THREADS) if core_count > 1 else 1
