"""Opening of untrusted media, restricted so that FFmpeg can access no other file or URL."""

import warnings
from collections.abc import Mapping
from contextlib import suppress

import av
from av.container import InputContainer

from cliptrace.core.errors import LimitError, UnreadableMediaError
from cliptrace.core.image_formats import inspect_image
from cliptrace.core.limits import Limits
from cliptrace.media.cursor import FileCursor
from cliptrace.media.resources import raise_if_ffmpeg_exhausted
from cliptrace.media.size_guard import build_decoder_options

# Only self-contained formats are allowed: a playlist or a concat list references other files.
FORMATS = (
    "mov", "matroska", "avi", "mpegts", "mpeg", "flv", "live_flv", "asf", "ogg", "rm", "nut", "wtv",
    "mxf", "gxf", "dv", "gif", "apng", "webp_anim", "ivf", "yuv4mpegpipe",
    "h264", "hevc", "mpegvideo", "m4v", "obu",
    "mp3", "aac", "loas", "ac3", "eac3", "dts", "flac", "wav", "w64", "aiff", "caf", "au",
    "amr", "ape", "wv",
)  # fmt: skip
CONTAINER_OPTIONS = {
    "format_whitelist": ",".join(FORMATS),
    "protocol_whitelist": "none",
    # A broadcast that renumbers its streams, as at a splice, continues in the same tracks.
    "merge_pmt_versions": "1",
}
# Some taggers put a new ID3 tag before the old one.
MAX_ID3_TAGS = 8
_ID3_HEADER_BYTES, _ID3_HAS_FOOTER = 10, 0x10


def open_container(
    cursor: FileCursor, limits: Limits, options: Mapping[str, str] | None = None
) -> InputContainer:
    """Open the media at `cursor` with the demuxer `options`, and return its container.

    Raise `UnreadableMediaError` if it is not supported video or audio, and `LimitError` if it has
    more than `limits.max_streams` streams.
    """
    if cursor.seekable() and (image := inspect_image(cursor.file)):
        if image.video_offset is None:
            raise UnreadableMediaError("The file is a still image, not video or audio.")
        cursor.skip_prefix(image.video_offset)
    is_tagged = _skip_id3_tags(cursor)
    try:
        container = _open_demuxer(cursor, None, limits, options)
    except av.FFmpegError as error:
        raise_if_ffmpeg_exhausted(error)
        if cursor.tell() == 0 and cursor.size == 0 and not is_tagged:
            raise UnreadableMediaError("The file is empty.") from error
        raise UnreadableMediaError(
            "The file is not video or audio in a supported format, or its header is damaged."
        ) from error
    if (count := len(container.streams)) > limits.max_streams:
        container.close()
        raise LimitError(
            f"The file has {count} streams; the limit is {limits.max_streams} (max_streams)."
        )
    if is_tagged and cursor.seekable():
        format_name = container.format.name.partition(",")[0]
        with (
            suppress(av.FFmpegError),
            _open_demuxer(FileCursor(cursor.file), format_name, limits, None) as tagged_container,
        ):
            container.metadata.update(tagged_container.metadata)
    return container


def get_start_time_s(container: InputContainer) -> float:
    """Return the timestamp, in seconds, that a player displays as zero."""
    return (container.start_time or 0) / av.time_base


def _open_demuxer(
    cursor: FileCursor, format_name: str | None, limits: Limits, options: Mapping[str, str] | None
) -> InputContainer:
    """Open `cursor` with the format and protocol whitelists. A `format_name` skips detection."""
    # Each demuxer uses only some of the options.
    with warnings.catch_warnings(action="ignore", category=av.error.UnusedOptionWarning):
        return av.open(
            cursor,
            "r",
            format_name,
            build_decoder_options(limits),
            {**CONTAINER_OPTIONS, **(options or {})},
        )


def _skip_id3_tags(cursor: FileCursor) -> bool:
    """Skip the leading ID3 tags at `cursor`, and return whether there were any.

    FFmpeg misdetects any data after a tag of over a megabyte, as with cover art, as MP3.
    """
    for count in range(MAX_ID3_TAGS):
        header = cursor.peek_bytes(_ID3_HEADER_BYTES)
        if len(header) < _ID3_HEADER_BYTES or header[:3] != b"ID3" or not header[6:].isascii():
            return count > 0
        body_bytes = sum(byte << 7 * index for index, byte in enumerate(reversed(header[6:])))
        cursor.skip_prefix(
            body_bytes + _ID3_HEADER_BYTES * (2 if header[5] & _ID3_HAS_FOOTER else 1)
        )
    return True
