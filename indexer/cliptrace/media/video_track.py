"""Temporal subsampling of decoded frames, with repetition of a frame that is held."""

import math

from cliptrace.media.chunks import FrameSampling, Image
from cliptrace.media.decode_warnings import DecodeFault, DecodeWarnings
from cliptrace.media.frame_decoder import FrameDecoder, TimedFrame
from cliptrace.media.quality_meter import QualityMeter
from cliptrace.media.scaling import FrameScaler
from cliptrace.media.timestamps import BACKWARD_JITTER_S

# A held frame is repeated at this interval, so that a static scene has frames throughout.
REPEAT_INTERVAL_MS = 500


class VideoTrack:
    """Sequential reader of one video stream as sampled, scaled frames.

    Gaps are compared in the whole milliseconds that a proxy stores, so that decoding a proxy with
    the same sampling returns exactly its frames.
    """

    def __init__(
        self,
        decoder: FrameDecoder,
        sampling: FrameSampling,
        decode_warnings: DecodeWarnings,
        *,
        keeps_color: bool,
        is_only_stream: bool,
        meter: QualityMeter | None = None,
    ) -> None:
        """Create the reader. If `is_only_stream`, the first frame is shown from time zero.

        `meter` receives the native frames that are due for measurement, and requires `keeps_color`.
        """
        self._meter = meter
        self._decoder = decoder
        self._warnings = decode_warnings
        self._is_only_stream = is_only_stream
        self._max_pixels = sampling.max_pixels
        self._gap_ms = max(round(sampling.min_gap_s * 1000), 1)
        self._repeat_ms = max(REPEAT_INTERVAL_MS, self._gap_ms)
        self._keeps_color = keeps_color
        self._current_frame: TimedFrame | None = None
        self._scaled: Image | None = None
        self._last_emitted_ms = -math.inf
        self.scaler: FrameScaler | None = None
        self.end_s = 0.0

    @property
    def has_ended(self) -> bool:
        return self._decoder.has_ended

    def read_frames(self, start_s: float, end_s: float) -> tuple[list[float], list[Image]]:
        """Return the times and images from `start_s`, the previous call's `end_s`, to `end_s`."""
        output: list[tuple[float, Image]] = []
        while (next_frame := self._decoder.peek_frame(end_s)) is not None:
            if self.scaler is None:
                self.scaler = FrameScaler(
                    next_frame.frame, next_frame.pixel_aspect, self._max_pixels, self._keeps_color
                )
            is_shown_from_start = self._is_only_stream and self._current_frame is None
            time_s = 0.0 if is_shown_from_start else max(next_frame.start_s, 0.0)
            output += self._repeat_current_frame(time_s, start_s, end_s)
            if time_s >= end_s:
                break
            self._decoder.consume_frame()
            self._current_frame, self._scaled = next_frame, None
            self.end_s = max(
                next_frame.end_s, (max(time_s * 1000, self._last_emitted_ms) + 1) / 1000
            )
            if time_s < start_s - BACKWARD_JITTER_S:
                self._warnings.record_fault(DecodeFault.LATE_DATA, time_s)
            if self._meter is not None and self._meter.is_video_due(next_frame):
                scaled, is_deblocked = self._scale_current_frame(), self._decoder.is_deblocked
                self._meter.add_video_frame(next_frame, scaled, is_deblocked=is_deblocked)
            if time_s >= start_s and round(time_s * 1000) - self._last_emitted_ms >= self._gap_ms:
                output.append(self._emit_current_frame(time_s))
        if self.has_ended:
            output += self._repeat_current_frame(self.end_s, start_s, end_s)
        return [time_s for time_s, _ in output], [image for _, image in output]

    def _repeat_current_frame(
        self, until_s: float, start_s: float, end_s: float
    ) -> list[tuple[float, Image]]:
        """Return (time, image) repeats of the current frame between `start_s` and `end_s`.

        The last repeat precedes `until_s`, the time of the next frame, by at least the minimum
        frame gap.
        """
        last_ms = round(until_s * 1000) - max(self._gap_ms, REPEAT_INTERVAL_MS // 2)
        repeats = []
        while self._current_frame is not None:
            time_ms = max(self._last_emitted_ms + self._repeat_ms, math.ceil(start_s * 1000))
            if time_ms > last_ms or time_ms / 1000 >= end_s:
                break
            repeats.append(self._emit_current_frame(time_ms / 1000))
        return repeats

    def _emit_current_frame(self, time_s: float) -> tuple[float, Image]:
        """Record an output at `time_s`, and return that time with the scaled current frame."""
        self._last_emitted_ms = round(time_s * 1000)
        return time_s, self._scale_current_frame()

    def _scale_current_frame(self) -> Image:
        """Return the scaled current frame, which is computed once and cached."""
        assert self.scaler is not None and self._current_frame is not None
        if self._scaled is None:
            self._scaled = self.scaler.scale_frame(
                self._current_frame.frame, self._current_frame.pixel_aspect
            )
        return self._scaled
