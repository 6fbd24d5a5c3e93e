"""Detection of tracks that start mid-file in a transport or program stream.

These formats have no header that lists all tracks. FFmpeg adds a stream when it demuxes its first
packet, but PyAV exposes only the streams that were known when the file was opened.
"""

import re
from collections import deque
from contextlib import suppress
from typing import BinaryIO

import av
import av.logging
from av.container import InputContainer

from cliptrace.core.limits import Limits
from cliptrace.media.cursor import FileCursor
from cliptrace.media.source import open_container
from cliptrace.media.tracks import discard_other_streams

HEADERLESS_FORMATS = frozenset({"mpegts", "mpeg"})
# A large file is scanned in this many byte ranges, each long enough to hold a program table. More
# ranges detect a shorter track, but read more of the file twice.
SCAN_RANGE_COUNT, SCAN_RANGE_BYTES = 256, 1 << 20
# Open without decoding, and demux the packets without parsing them.
_SCAN_OPTIONS = {
    "analyzeduration": "1",
    "codec_whitelist": "none",
    "fflags": "noparse",
    "skip_estimate_duration_from_pts": "1",
}
# Probe the whole file while opening it, and buffer none of its packets.
_FULL_PROBE_OPTIONS = {
    "probesize": str(2**62),
    "analyzeduration": str(2**62),
    "scan_all_pmts": "1",
    "fflags": "nobuffer",
}
_TRACK_PATTERN = re.compile(r"^ +Stream #0:(\d+)\S*: (?:Video|Audio):", re.MULTILINE)


def has_unlisted_tracks(file: BinaryIO, container: InputContainer, limits: Limits) -> bool:
    """Return whether a scan of `file` finds tracks that its newly opened `container` omits."""
    if container.format.name not in HEADERLESS_FORMATS or not file.seekable():
        return False
    with open_container(cursor := FileCursor(file), limits, _SCAN_OPTIONS) as scanned:
        discard_other_streams(scanned, ())
        for start, end in _compute_scan_ranges(cursor.size):
            cursor.size = end  # With every stream discarded, only EOF stops the demuxer.
            with suppress(av.FFmpegError):  # The main decoding pass reports the corruption.
                scanned.seek(start, unsupported_byte_offset=True)
                deque(scanned.demux(), maxlen=0)
        return _count_demuxed_tracks(scanned) > _count_listed_tracks(container)


def has_demuxed_new_tracks(container: InputContainer) -> bool:
    """Return whether the packets read so far include a track that `container` does not list."""
    is_headerless = container.format.name in HEADERLESS_FORMATS
    return is_headerless and _count_demuxed_tracks(container) > _count_listed_tracks(container)


def open_with_all_tracks(cursor: FileCursor, limits: Limits) -> InputContainer:
    """Open the file after probing all of it for tracks, and return the rewound container."""
    container = open_container(cursor, limits, _FULL_PROBE_OPTIONS)
    container.seek(0, unsupported_byte_offset=True)
    return container


def _compute_scan_ranges(size_bytes: int) -> list[tuple[int, int]]:
    """Return the (start, end) byte ranges to scan: a whole small file, or evenly spaced ranges."""
    if size_bytes <= SCAN_RANGE_COUNT * SCAN_RANGE_BYTES:
        return [(0, size_bytes)]
    starts = range(0, size_bytes - SCAN_RANGE_BYTES, size_bytes // SCAN_RANGE_COUNT)
    return [(start, start + SCAN_RANGE_BYTES) for start in starts]


def _count_listed_tracks(container: InputContainer) -> int:
    return len(container.streams.video) + len(container.streams.audio)


def _count_demuxed_tracks(container: InputContainer) -> int:
    """Return the number of video and audio tracks that FFmpeg has found so far.

    Only FFmpeg's format dump lists them all, and PyAV collects that dump from the log.
    """
    level = av.logging.get_level()
    av.logging.set_level(av.logging.INFO)
    try:
        return len(set(_TRACK_PATTERN.findall(container.dumps_format())))
    finally:
        av.logging.set_level(level)
