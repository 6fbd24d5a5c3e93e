"""Bilinear interpolation of an image at subpixel coordinates."""

import numpy as np

from cliptrace.core.arrays import Array
from cliptrace.core.kernel import kernel


@kernel
def sample_bilinear(image: Array, xs: Array, ys: Array) -> Array:
    """Return the float32 values of `image`, at least 2x2, at the coordinates `xs` and `ys`.

    Coordinates outside the image are clamped to its border. Gathering the pixels is the only step
    that cannot be vectorized, so it has a separate loop.
    """
    pixels, width, one = image.ravel(), np.uint32(image.shape[1]), np.uint32(1)
    last_x, last_y = np.float32(width - 1.001), np.float32(image.shape[0] - 1.001)
    corners = np.empty(len(xs), np.uint32)
    fraction_x, fraction_y = np.empty(len(xs), np.float32), np.empty(len(xs), np.float32)
    values = np.empty(len(xs), np.float32)
    for i in range(len(xs)):
        x, y = min(max(xs[i], np.float32(0)), last_x), min(max(ys[i], np.float32(0)), last_y)
        column, row = np.int32(x), np.int32(y)
        corners[i], fraction_x[i], fraction_y[i] = (
            row * width + column,
            x - np.floor(x),
            y - np.floor(y),
        )
    upper, lower = np.empty(2 * len(xs), image.dtype), np.empty(2 * len(xs), image.dtype)
    for i in range(len(xs)):
        above, below = corners[i], corners[i] + width
        upper[2 * i], upper[2 * i + 1] = pixels[above], pixels[above + one]
        lower[2 * i], lower[2 * i + 1] = pixels[below], pixels[below + one]
    for i in range(len(xs)):
        a, b = np.float32(upper[2 * i]), np.float32(upper[2 * i + 1])
        c, d = np.float32(lower[2 * i]), np.float32(lower[2 * i + 1])
        top = a + fraction_x[i] * (b - a)
        values[i] = top + fraction_y[i] * (c + fraction_x[i] * (d - c) - top)
    return values
