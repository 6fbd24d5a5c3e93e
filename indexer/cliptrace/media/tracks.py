"""Selection of the streams to decode, and their grouping into programs."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest

from av.audio.stream import AudioStream
from av.container import InputContainer
from av.stream import Discard, Disposition, Stream
from av.video.stream import VideoStream

from cliptrace.core.errors import UnreadableMediaError
from cliptrace.core.limits import Limits
from cliptrace.media.chunks import AUDIO_RATE_HZ
from cliptrace.media.decode_warnings import DecodeFault, DecodeWarnings
from cliptrace.media.timestamps import get_time_base_s

# Each stream costs a search. These cover a full broadcast multiplex.
MAX_AUDIO_TRACKS = 8
MAX_MULTIPLEX_AUDIO_TRACKS = 48
MAX_VIDEO_STREAMS = 24
# A motion photo or an AVIF stores its photos as a brief stream of at most this many frames, beside
# a video with at least this many times more.
MAX_PHOTO_FRAMES = 8
MAX_PHOTO_DURATION_S = 10.0
MIN_VIDEO_TO_PHOTO_RATIO = 4


@dataclass(frozen=True)
class Program:
    """A video stream and the audio tracks that accompany it, the default one first."""

    video: VideoStream | None
    audio: tuple[AudioStream, ...]


@dataclass(frozen=True)
class TrackSelection:
    """The streams to read, the primary program first. Each of `clock_groups` shares a clock."""

    programs: tuple[Program, ...]
    clock_groups: tuple[tuple[Stream, ...], ...]

    @property
    def streams(self) -> list[Stream]:
        return list(chain.from_iterable(self.clock_groups))


def select_tracks(
    container: InputContainer, announced_count: int, limits: Limits, decode_warnings: DecodeWarnings
) -> TrackSelection:
    """Return the video streams and audio tracks to decode, with default streams first.

    Cover art, thumbnails and photos are excluded. A stream whose index is at least
    `announced_count` was found mid-file. Mid-file video streams sort after the announced video
    streams. A mid-file stream without a frame size or a sample rate results from a corrupt packet,
    and is excluded.
    """
    still_dispositions = Disposition.attached_pic | Disposition.timed_thumbnails
    video = [
        stream
        for stream in container.streams.video
        if not stream.disposition & still_dispositions
        and (stream.index < announced_count or (stream.cctx and stream.cctx.width))
    ]
    audio = [
        stream
        for stream in container.streams.audio
        if stream.index < announced_count or (stream.cctx and stream.cctx.sample_rate)
    ]
    max_frame_count = max((stream.frames for stream in video), default=0)
    video = [stream for stream in video if not _is_photo_stream(stream, max_frame_count)]
    decodable_video = [stream for stream in video if stream.cctx is not None]
    decodable_audio = [stream for stream in audio if stream.cctx is not None]
    if not video and not audio:
        raise UnreadableMediaError("The file has no video or audio stream.")
    if not decodable_video and not decodable_audio:
        raise UnreadableMediaError("The file's video and audio are in unsupported formats.")
    if len(decodable_video) < len(video) or len(decodable_audio) < len(audio):
        decode_warnings.record_fault(DecodeFault.NO_DECODER)
    decodable_video.sort(
        key=lambda stream: (stream.index < announced_count, _is_default(stream), _get_area(stream)),
        reverse=True,
    )
    decodable_audio.sort(key=_is_default, reverse=True)
    program_ids = _get_program_ids(container, announced_count)
    decodable_video = _limit_video_streams(decodable_video, limits, decode_warnings)
    decodable_audio = _limit_audio_tracks(decodable_audio, program_ids, decode_warnings)
    groups: dict[int | None, list[Stream]] = {}
    for stream in (*decodable_video, *decodable_audio):
        groups.setdefault(program_ids[stream.index], []).append(stream)
    programs = []
    for program_id in groups:
        own_video = [
            stream for stream in decodable_video if program_ids[stream.index] == program_id
        ]
        own_audio = tuple(
            stream for stream in decodable_audio if program_ids[stream.index] == program_id
        )
        programs.append(Program(next(iter(own_video), None), own_audio))
        programs += [Program(stream, ()) for stream in own_video[1:]]
    return TrackSelection(tuple(programs), tuple(map(tuple, groups.values())))


def discard_other_streams(container: InputContainer, streams: Sequence[Stream]) -> None:
    """Make the demuxer discard the packets of every stream that is not in `streams`."""
    indexes = {stream.index for stream in streams}
    for stream in container.streams:
        if stream.index not in indexes:
            stream.discard = Discard.all


def _get_program_ids(container: InputContainer, announced_count: int) -> list[int | None]:
    """Return the program id of each stream in `container`.

    A stream that no program lists gets the program id of the first listed stream with an index
    below `announced_count`, or None if no such stream exists.
    """
    listed = {
        stream.index: program.id
        for program in reversed(container.programs)
        for stream in program.streams
    }
    opening_id = next((listed[index] for index in range(announced_count) if index in listed), None)
    return [listed.get(stream.index, opening_id) for stream in container.streams]


def _limit_video_streams(
    streams: list[VideoStream], limits: Limits, decode_warnings: DecodeWarnings
) -> list[VideoStream]:
    """Return the `streams` that fit in `MAX_VIDEO_STREAMS` and `limits.max_pixels`.

    The pixel limit applies to the sum of the frame areas. The first stream is always kept. Record
    `TOO_MANY_VIDEO_STREAMS` if a stream is dropped.
    """
    kept = streams[:1]
    for stream in streams[1:]:
        total_pixels = sum(map(_get_area, [*kept, stream]))
        if len(kept) < MAX_VIDEO_STREAMS and total_pixels <= limits.max_pixels:
            kept.append(stream)
        else:
            decode_warnings.record_fault(DecodeFault.TOO_MANY_VIDEO_STREAMS)
    return kept


def _limit_audio_tracks(
    tracks: list[AudioStream], program_ids: Sequence[int | None], decode_warnings: DecodeWarnings
) -> list[AudioStream]:
    """Return `tracks` in round-robin order by program, truncated to the track limit.

    The limit is `MAX_MULTIPLEX_AUDIO_TRACKS` if there are several programs or all tracks have the
    proxy format, and `MAX_AUDIO_TRACKS` otherwise. Record `TOO_MANY_AUDIO_TRACKS` if a track is
    dropped.
    """
    by_program: dict[int | None, list[AudioStream]] = {}
    for track in tracks:
        by_program.setdefault(program_ids[track.index], []).append(track)
    # The proxy of a multiplex holds all its tracks in one program, and must be read whole.
    is_multiplex = len(by_program) > 1 or all(map(_has_proxy_format, tracks))
    max_count = MAX_MULTIPLEX_AUDIO_TRACKS if is_multiplex else MAX_AUDIO_TRACKS
    if len(tracks) > max_count:
        decode_warnings.record_fault(DecodeFault.TOO_MANY_AUDIO_TRACKS)
    ranked = chain.from_iterable(zip_longest(*by_program.values()))
    return [track for track in ranked if track is not None][:max_count]


def _is_photo_stream(stream: VideoStream, max_frame_count: int) -> bool:
    """Return whether `stream` contains still images rather than video.

    `max_frame_count` is the largest frame count among the file's video streams.
    """
    duration_s = (stream.duration or 0) * get_time_base_s(stream)
    if stream.frames == 1:
        return max_frame_count > 1
    return (
        0 < stream.frames <= min(MAX_PHOTO_FRAMES, max_frame_count / MIN_VIDEO_TO_PHOTO_RATIO)
        and duration_s <= MAX_PHOTO_DURATION_S
    )


def _has_proxy_format(track: AudioStream) -> bool:
    codec = track.cctx
    return (codec.name, codec.sample_rate, codec.channels) == ("aac", AUDIO_RATE_HZ, 1)


def _get_area(stream: VideoStream) -> int:
    return stream.cctx.width * stream.cctx.height


def _is_default(stream: AudioStream | VideoStream) -> bool:
    return bool(stream.disposition & Disposition.default)
