"""Undoes the stretch of portrait video to a landscape frame, or the reverse.

From 9:16 to 16:9 that is a factor of 3.2, which descriptors do not tolerate. Resampling to the
inverse aspect ratio undoes it, and leaves regions, which are fractions of the frame, as they are.
"""

from collections.abc import Sequence
from typing import Any

import cv2

from cliptrace.core.arrays import Array
from cliptrace.features.window import Frames

# A frame nearer to a square is stretched so little that the ordinary passes find it.
MIN_ASPECT_RATIO = 1.2


class _InvertedImages(Sequence[Array]):
    """Resamples each image when it is first requested: a sparse pass reads few of them."""

    def __init__(self, images: Sequence[Array]) -> None:
        self._images = images
        self._resampled: dict[int, Array] = {}

    def __len__(self) -> int:
        return len(self._images)

    def __getitem__(self, index: Any) -> Any:
        if index not in self._resampled:
            image = self._images[index]
            height, width = image.shape
            self._resampled[index] = cv2.resize(
                image, (height, width), interpolation=cv2.INTER_AREA
            )
        return self._resampled[index]


def invert_aspect_ratio(frames: Frames) -> Frames | None:
    """Return `frames` with width and height exchanged, or None if they are about square."""
    shape = frames.images[0].shape if frames.images else (1, 1)
    if max(shape) < MIN_ASPECT_RATIO * min(shape):
        return None
    return Frames(frames.times_s, _InvertedImages(frames.images))
