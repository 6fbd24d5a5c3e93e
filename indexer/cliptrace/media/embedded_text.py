"""Extraction of a file's metadata tags and embedded subtitles."""

from contextlib import suppress
from typing import BinaryIO

import av
from av.codec.codec import Properties
from av.container import InputContainer
from av.stream import Stream
from av.subtitles.stream import SubtitleStream
from av.subtitles.subtitle import AssSubtitle

from cliptrace.core.limits import Limits
from cliptrace.media.cursor import FileCursor
from cliptrace.media.source import get_start_time_s, open_container
from cliptrace.media.tracks import discard_other_streams

# About forty feature films of subtitles. Text beyond this limit is dropped.
MAX_SUBTITLE_CHARS = 4 << 20
# Their packets hold the cue's own markup. FFmpeg's decoders drop WebVTT's <br> and merge its ruby
# annotations into the text, and reject a whole cue for one byte that is not UTF-8.
_RAW_TEXT_CODECS = ("srt", "subrip", "webvtt")


def read_tags(container: InputContainer) -> dict[str, str]:
    """Return the file's metadata tags, including those that Ogg stores on its audio streams."""
    tags: dict[str, str] = {}
    if container.format.name == "ogg":
        for stream in container.streams.audio:
            tags.update(stream.metadata)
    return tags | dict(container.metadata)


def read_cues(
    file: BinaryIO, container: InputContainer, limits: Limits
) -> tuple[tuple[float, str], ...]:
    """Return (start time in seconds, text) for each subtitle cue, track by track.

    A cue that has a duration is followed by an empty cue at its end time. `container` is the
    already open `file`, which is read a second time only if it has text subtitle tracks.
    """
    if not file.seekable() or not _list_text_tracks(container):
        return ()
    with open_container(FileCursor(file), limits) as reopened:
        tracks = {track.index: track for track in _list_text_tracks(reopened)}
        discard_other_streams(reopened, list(tracks.values()))
        origin_s = get_start_time_s(reopened)
        cues: dict[int, list[tuple[float, str]]] = {index: [] for index in tracks}
        remaining_chars = MAX_SUBTITLE_CHARS
        with suppress(av.FFmpegError):  # The main decoding pass reports the corruption.
            for packet in reopened.demux(*tracks.values()):
                if remaining_chars > 0 and packet.pts is not None and packet.time_base:
                    text = _decode_cue(tracks[packet.stream_index], packet)
                    start_s = float(packet.pts * packet.time_base) - origin_s
                    cues[packet.stream_index].append((start_s, text))
                    if packet.duration:
                        end_s = start_s + float(packet.duration * packet.time_base)
                        cues[packet.stream_index].append((end_s, ""))
                    remaining_chars -= len(text) + 1
    return tuple(cue for track in cues.values() for cue in track)


def _list_text_tracks(container: InputContainer) -> list[SubtitleStream]:
    return [
        track
        for track in container.streams.subtitles
        if track.cctx is not None and track.cctx.codec.properties & Properties.TEXT_SUB.value
    ]


def _decode_cue(track: SubtitleStream, packet: "av.Packet[Stream]") -> str:
    """Return the text of a subtitle packet, or an empty string if it does not decode."""
    if track.cctx is not None and track.cctx.name in _RAW_TEXT_CODECS:
        return bytes(packet).decode(errors="replace")
    try:
        parts = track.decode(packet)
    except av.FFmpegError:
        return ""
    lines = [part.dialogue for part in parts if isinstance(part, AssSubtitle)]
    return b"\n".join(lines).decode(errors="replace")
