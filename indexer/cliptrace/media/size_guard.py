"""Enforcement of `Limits.max_pixels` before an oversized frame can exhaust memory."""

import errno

import av
from av.video.codeccontext import VideoCodecContext
from av.video.frame import VideoFrame

from cliptrace.core.errors import LimitError
from cliptrace.core.limits import Limits

# Fewer consecutive rejections than this are attributed to a corrupt frame header.
MIN_CONSECUTIVE_REJECTIONS = 3


def build_decoder_options(limits: Limits) -> dict[str, str]:
    """Return decoder options that prevent allocating a frame far above `limits.max_pixels`.

    Decoders count their padding too, so this limit has a margin. `FrameSizeGuard` is exact.
    """
    return {"max_pixels": str(min(2 * limits.max_pixels + 256 * 256, 2**31 - 1))}


class FrameSizeGuard:
    """Monitors a decoder, and raises `LimitError` once its frames are known to be too large."""

    def __init__(self, codec: VideoCodecContext, limits: Limits) -> None:
        self._codec = codec
        self._max_pixels = limits.max_pixels
        self._rejection_count = 0
        self._has_frames = False

    def check_frame(self, frame: VideoFrame) -> None:
        """Raise `LimitError` if `frame` exceeds `max_pixels`, else reset the rejection count."""
        if frame.width * frame.height > self._max_pixels:
            raise self._create_error(f"{frame.width}x{frame.height}")
        self._has_frames = True
        self._rejection_count = 0

    def check_decode_error(self, error: av.FFmpegError) -> None:
        """Count `error` if it is a frame size rejection or follows one.

        Raise `LimitError` when the count reaches `MIN_CONSECUTIVE_REJECTIONS`. A decoder rejects a
        frame size by resetting its width and height to zero, and then fails until the stream
        declares a new size.
        """
        pixel_count = self._codec.width * self._codec.height
        is_rejection = pixel_count > self._max_pixels or (
            pixel_count == 0 and error.errno == errno.EINVAL
        )
        if is_rejection or self._rejection_count:
            self._rejection_count += 1
        if self._rejection_count >= MIN_CONSECUTIVE_REJECTIONS:
            raise self._create_error("too large")

    def check_stream_end(self) -> None:
        """Raise `LimitError` if the stream had size rejections and no decoded frame."""
        if self._rejection_count and not self._has_frames:
            raise self._create_error("too large")

    def _create_error(self, size_text: str) -> LimitError:
        return LimitError(
            f"A frame is {size_text}; the limit is {self._max_pixels:,} pixels (max_pixels)."
        )
