"""Classification of FFmpeg errors as resource exhaustion or corrupt media."""

import errno
import mmap

import av

from cliptrace.core.errors import raise_if_resource_exhausted

# Larger than any allocation for valid media: a frame at the default `max_pixels` is under 300 MB.
MAX_VALID_ALLOCATION_BYTES = 512 << 20
# Some decoders report a failed frame allocation as invalid data. This covers a 10-bit 4K frame.
FRAME_ALLOCATION_BYTES = 32 << 20


def raise_if_ffmpeg_exhausted(error: av.FFmpegError) -> None:
    """Raise `ResourceExhaustedError` if `error` means file descriptors or memory ran out.

    FFmpeg also returns ENOMEM when a damaged header requests an invalid allocation size, and EAGAIN
    when a thread's stack cannot be mapped. Memory counts as exhausted only if a test `mmap` call,
    which touches no page, fails.
    """
    if error.errno in (errno.EMFILE, errno.ENFILE):
        raise_if_resource_exhausted(OSError(error.errno, error.strerror))
    is_allocation_error = error.errno in (errno.ENOMEM, errno.EAGAIN)
    size_bytes = MAX_VALID_ALLOCATION_BYTES if is_allocation_error else FRAME_ALLOCATION_BYTES
    try:
        mmap.mmap(-1, size_bytes, mmap.MAP_PRIVATE).close()
    except OSError as mapping_error:
        raise_if_resource_exhausted(mapping_error)
