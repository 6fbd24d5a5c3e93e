"""Scaling of decoded frames to small upright images with square pixels."""

import math
from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np
from av.video.frame import VideoFrame
from av.video.plane import VideoPlane
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from cliptrace.media.chunks import Image
from cliptrace.media.tone_mapping import build_tone_curve

Size = tuple[int, int]

# A frame with an extreme aspect ratio must still fit the video encoder's limits.
MAX_SIDE_PX = 4096
# A pixel aspect ratio beyond this, or its inverse, indicates a corrupt header.
MAX_PIXEL_ASPECT = 8.0
# A frame whose aspect ratio differs by less than this fraction is stretched, not letterboxed.
ASPECT_TOLERANCE = 0.05
BLACK_YUV = (16, 128, 128)


@dataclass(frozen=True)
class Orientation:
    """The operations that make a coded frame upright, in the order of application."""

    transpose: bool = False
    flip_x: bool = False
    flip_y: bool = False

    @classmethod
    def from_frame(cls, frame: VideoFrame) -> "Orientation":
        """Return the orientation in the frame's display matrix, to the nearest quarter turn.

        The matrix is read directly, because a rotation angle cannot express a mirror.
        """
        matrix = frame.side_data.get("DISPLAYMATRIX")
        if matrix is None:
            return cls()
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        return cls(True, c < 0, b < 0) if abs(b) > abs(a) else cls(False, a < 0, d < 0)

    def orient_size(self, size: Size) -> Size:
        """Return the (width, height) `size` with its sides swapped if the frame is transposed."""
        return (size[1], size[0]) if self.transpose else size

    def orient_plane(self, plane: Image) -> Image:
        """Return an upright view of the (height, width) `plane`."""
        plane = plane.T if self.transpose else plane
        return plane[:: -1 if self.flip_y else 1, :: -1 if self.flip_x else 1]


class FrameScaler:
    """Scales a stream's frames to the output `size` that is computed from its first frame.

    Later frames with a different aspect ratio are letterboxed.
    """

    def __init__(
        self, first_frame: VideoFrame, pixel_aspect: float, max_pixels: int, keeps_color: bool
    ):
        self._orientation = Orientation.from_frame(first_frame)
        self._keeps_color = keeps_color
        # Each reformatter caches the filters for the sizes that it last used.
        self._converter = VideoReformatter()
        self._plane_scalers = [VideoReformatter() for _ in BLACK_YUV]
        self.display_size = self._compute_display_size(first_frame, pixel_aspect)
        width, height = self.display_size
        scale = min(1.0, math.sqrt(max_pixels / (width * height)), MAX_SIDE_PX / max(width, height))
        self.size = _round_down_to_even(width * scale), _round_down_to_even(height * scale)

    def scale_frame(self, frame: VideoFrame, pixel_aspect: float) -> Image:
        """Return `frame` at the output size, upright and in SDR video range.

        The result is a (height, width) luma plane, or with `keeps_color` a (height * 3 / 2, width)
        array of YUV 4:2:0 planes.
        """
        width, height = self.size
        image = np.empty((height * 3 // 2 if self._keeps_color else height, width), np.uint8)
        targets = [image[:height]]
        if self._keeps_color:
            targets += list(image[height:].reshape(2, height // 2, width // 2))
        fitted_size = self._compute_fitted_size(self._compute_display_size(frame, pixel_aspect))
        if fitted_size != self.size:
            targets = [
                _letterbox_plane(target, fitted_size, self.size, black)
                for target, black in zip(targets, BLACK_YUV, strict=False)
            ]
        curve = build_tone_curve(frame.color_trc)
        if not _is_video_range_yuv420(frame):
            frame = self._convert_frame(frame, self._orientation.orient_size(fitted_size))
        for target, plane, scaler in zip(targets, frame.planes, self._plane_scalers, strict=False):
            size = self._orientation.orient_size((target.shape[1], target.shape[0]))
            target[:] = self._orientation.orient_plane(
                _resize_plane(view_plane(plane), size, scaler)
            )
        if curve is not None:
            targets[0][:] = curve[targets[0]]
        return image

    def _compute_display_size(self, frame: VideoFrame, pixel_aspect: float) -> Size:
        """Return the upright (width, height) of `frame` with square pixels."""
        if not 1 / MAX_PIXEL_ASPECT <= pixel_aspect <= MAX_PIXEL_ASPECT:
            pixel_aspect = 1.0
        return self._orientation.orient_size(
            (max(round(frame.width * pixel_aspect), 1), frame.height)
        )

    def _compute_fitted_size(self, display_size: Size) -> Size:
        """Return the size of a frame of `display_size` within the output size, without bars."""
        aspect_factor = (
            display_size[0] * self.display_size[1] / (display_size[1] * self.display_size[0])
        )
        if abs(aspect_factor - 1) < ASPECT_TOLERANCE:
            return self.size
        return _round_down_to_even(self.size[0] * min(aspect_factor, 1)), _round_down_to_even(
            self.size[1] / max(aspect_factor, 1)
        )

    def _convert_frame(self, frame: VideoFrame, size: Size) -> VideoFrame:
        """Return `frame` as video-range YUV 4:2:0, scaled to `size`."""
        is_rgb = frame.format.is_rgb or frame.format.has_palette
        return self._converter.reformat(
            frame,
            *size,
            format="yuv420p",
            dst_colorspace=Colorspace.ITU601 if is_rgb else None,
            src_color_range=frame.color_range,
            dst_color_range=ColorRange.MPEG,
            interpolation="AREA",
            threads=1,
        )


def view_plane(plane: VideoPlane) -> Image:
    """Return a zero-copy (height, width) view of an 8-bit `plane`, without its padding."""
    rows = np.frombuffer(memoryview(plane), np.uint8).reshape(plane.height, -1)
    return rows[:, : plane.width]


def _round_down_to_even(length: float) -> int:
    """Return `length` rounded down to an even number of at least 2, as 4:2:0 requires.

    A small epsilon absorbs floating-point error.
    """
    return max(int(length / 2 + 1e-6) * 2, 2)


def _letterbox_plane(plane: Image, fitted_size: Size, frame_size: Size, black: int) -> Image:
    """Fill `plane` with `black`, and return a view of its centered `fitted_size` region.

    Both sizes are in luma pixels, also for a chroma plane.
    """
    plane[:] = black
    subsampling = frame_size[0] // plane.shape[1]
    left, top = (
        (frame_px - fitted_px) // 4 * 2 // subsampling
        for frame_px, fitted_px in zip(frame_size, fitted_size, strict=True)
    )
    return plane[
        top : top + fitted_size[1] // subsampling, left : left + fitted_size[0] // subsampling
    ]


def _is_video_range_yuv420(frame: VideoFrame) -> bool:
    """Return whether `frame` is video-range YUV 4:2:0, whose planes need no conversion."""
    return (
        frame.format.name == "yuv420p"
        and frame.color_range != ColorRange.JPEG
        and frame.planes[0].line_size > 0
    )


def _resize_plane(plane: Image, size: Size, scaler: VideoReformatter) -> Image:
    """Return `plane` resized to `size` by area averaging.

    OpenCV is much faster for exact halvings, and swscale for the remaining factor.
    """
    height, width = plane.shape
    while width >= 2 * size[0] and height >= 2 * size[1] and width % 2 == height % 2 == 0:
        width, height = width // 2, height // 2
        plane = cast(Image, cv2.resize(plane, (width, height), interpolation=cv2.INTER_AREA))
    if (width, height) == size:
        return plane
    gray = VideoFrame.from_numpy_buffer(plane, "gray")
    return view_plane(scaler.reformat(gray, *size, interpolation="AREA", threads=1).planes[0])
