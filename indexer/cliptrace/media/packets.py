"""On-demand demuxing of each stream's packets, independent of the file's interleaving."""

from collections import Counter, deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import BinaryIO

import av
from av.container import InputContainer
from av.packet import Packet
from av.stream import Stream

from cliptrace.core.errors import UnreadableMediaError
from cliptrace.core.limits import Limits
from cliptrace.media import late_tracks
from cliptrace.media.cursor import FileCursor
from cliptrace.media.decode_warnings import DecodeFault, DecodeWarnings
from cliptrace.media.ogg_links import OggChain, is_ogg
from cliptrace.media.resources import raise_if_ffmpeg_exhausted
from cliptrace.media.skipped_data import RESYNCHRONIZING_FORMATS, detect_skipped_data
from cliptrace.media.source import get_start_time_s, open_container
from cliptrace.media.timeline import Timeline
from cliptrace.media.tracks import discard_other_streams, select_tracks
from cliptrace.media.truncation import is_truncated

# The limit on packets queued for other streams while one stream's next packet is being read.
MAX_QUEUED_BYTES = 64 << 20
# The memory that a queued packet uses in addition to its payload.
PACKET_OVERHEAD_BYTES = 1024
# In live input, how far other streams may advance while a stalled stream is awaited.
LIVE_STREAM_TIMEOUT_S = 30.0
# A demuxer often resynchronizes after an error. This many consecutive errors end the file.
MAX_CONSECUTIVE_ERRORS = 16
# An Ogg file's duration, used for progress and early rejection, requires opening it again. A
# smaller file decodes too quickly to benefit.
MIN_OGG_BYTES_FOR_DURATION = 4 << 20


@dataclass(frozen=True)
class _InitialProbe:
    """The stream count and start time that a default open finds, without any late tracks."""

    stream_count: int
    start_s: float

    @classmethod
    def from_container(cls, container: InputContainer) -> "_InitialProbe":
        return cls(len(container.streams), get_start_time_s(container))


class _Reader:
    """One demuxing pass that yields the selected streams' packets with normalized timestamps."""

    def __init__(
        self,
        file: BinaryIO,
        limits: Limits,
        decode_warnings: DecodeWarnings,
        initial_probe: _InitialProbe | None,
    ) -> None:
        """Open `file`. With an `initial_probe`, first probe the whole file for late tracks."""
        self._warnings = decode_warnings
        self.cursor = FileCursor(file)
        open_file = late_tracks.open_with_all_tracks if initial_probe else open_container
        self.chain = OggChain(self.cursor, limits) if is_ogg(self.cursor) else None
        self.container = self.chain.container if self.chain else open_file(self.cursor, limits)
        initial_probe = initial_probe or _InitialProbe.from_container(self.container)
        try:
            self.tracks = select_tracks(
                self.container, initial_probe.stream_count, limits, decode_warnings
            )
        except BaseException:
            self.container.close()
            raise
        if self.chain:
            packets = self.chain.iterate_packets(
                self.tracks.streams, self._demux_packets, self._record_fault
            )
        else:
            packets = self._demux_packets(self.container, self.tracks.streams)
        self.timeline = Timeline(
            self.container,
            packets,
            self.tracks,
            initial_probe.start_s,
            initial_probe.stream_count,
            decode_warnings,
        )
        self.packets = self.timeline.iterate_packets(limits)

    def _record_fault(self, fault: DecodeFault) -> None:
        self._warnings.record_fault(fault, self.timeline.now_s)

    def _demux_packets(
        self, container: InputContainer, streams: Sequence[Stream]
    ) -> Iterator[Packet[Stream]]:
        """Yield the non-empty packets of `streams`, resuming after demuxer errors."""
        discard_other_streams(container, streams)
        error_count = 0
        while error_count < MAX_CONSECUTIVE_ERRORS:
            try:
                packets = container.demux(*streams)
                if container.format.name in RESYNCHRONIZING_FORMATS:
                    on_skip = partial(self._record_fault, DecodeFault.CORRUPT_CONTAINER)
                    packets = detect_skipped_data(packets, container.format.name, on_skip)
                for packet in packets:
                    if packet.size:
                        error_count = 0
                        yield packet
                break
            except av.FFmpegError as error:
                raise_if_ffmpeg_exhausted(error)
                error_count += 1
                self._record_fault(DecodeFault.CORRUPT_CONTAINER)
        if late_tracks.has_demuxed_new_tracks(container):
            self._warnings.record_fault(DecodeFault.NEW_TRACK)


class PacketDemuxer:
    """Provides each selected stream's packets in order, in bounded memory.

    One shared reader serves all streams, and queues packets until they are requested. If the queues
    reach `MAX_QUEUED_BYTES`, the requesting stream gets a dedicated reader. In non-seekable input,
    that stream is temporarily skipped instead.
    """

    def __init__(self, file: BinaryIO, limits: Limits, decode_warnings: DecodeWarnings) -> None:
        self._warnings = decode_warnings
        self._create_reader = partial(_Reader, file, limits, initial_probe=None)
        self._shared_reader = self._create_reader(decode_warnings)
        if late_tracks.has_unlisted_tracks(file, self._shared_reader.container, limits):
            with self._shared_reader.container as container:
                self._create_reader = partial(
                    self._create_reader, initial_probe=_InitialProbe.from_container(container)
                )
            self._shared_reader = self._create_reader(decode_warnings)
        self.container: InputContainer = self._shared_reader.container
        self.tracks = self._shared_reader.tracks
        self.is_live = not file.seekable()
        self.declared_duration_s = (self.container.duration or 0) / av.time_base
        if (
            self._shared_reader.chain
            and self._shared_reader.cursor.size > MIN_OGG_BYTES_FOR_DURATION
        ):
            # Ogg states its duration on its last page, and links are read without seeking.
            with (
                suppress(UnreadableMediaError),
                open_container(FileCursor(file), limits) as seekable_container,
            ):
                self.declared_duration_s = (seekable_container.duration or 0) / av.time_base
        self._queues: dict[int, deque[Packet[Stream]]] = {
            stream.index: deque() for stream in self.tracks.streams
        }
        self._queued_bytes = 0
        self._packet_counts: Counter[int] = Counter()
        self._dedicated_readers: dict[int, _Reader] = {}
        self._ended_streams: set[int] = set()

    @property
    def fraction_read(self) -> float:
        """The fraction of the file's bytes that has been read, or 0 if its size is unknown."""
        cursor = self._shared_reader.cursor
        return min(cursor.tell() / cursor.size, 1.0) if cursor.size else 0.0

    def is_truncated(self) -> bool:
        """Return whether the file's structure shows truncation. Return False for a pipe."""
        return not self.is_live and is_truncated(self._shared_reader.cursor)

    def has_packets(self, stream_index: int) -> bool:
        """Return whether any packet of the stream has been demuxed."""
        return self._packet_counts[stream_index] > 0

    def has_ended(self, stream_index: int) -> bool:
        """Return whether `read_packet` has reached the end of the stream."""
        return stream_index in self._ended_streams

    def read_packet(self, stream_index: int, until_s: float) -> Packet[Stream] | None:
        """Return the next packet of stream `stream_index`, or None at the end of the stream.

        For live input, also return None if the packet queues are full, or if the other streams are
        more than `LIVE_STREAM_TIMEOUT_S` past `until_s`.
        """
        if stream_index in self._dedicated_readers:
            return self._read_dedicated_packet(stream_index)
        if queue := self._queues[stream_index]:
            self._queued_bytes -= queue[0].size + PACKET_OVERHEAD_BYTES
            return queue.popleft()
        while self._queued_bytes < MAX_QUEUED_BYTES:
            if (
                self.is_live
                and self._queued_bytes
                and self._shared_reader.timeline.now_s > until_s + LIVE_STREAM_TIMEOUT_S
            ):
                break
            packet = next(self._shared_reader.packets, None)
            if packet is None:
                self._ended_streams.add(stream_index)
                return None
            self._packet_counts[packet.stream_index] += 1
            if packet.stream_index == stream_index:
                return packet
            if packet.stream_index not in self._dedicated_readers:
                self._queues[packet.stream_index].append(packet)
                self._queued_bytes += packet.size + PACKET_OVERHEAD_BYTES
        if self.is_live:
            return None
        self._dedicated_readers[stream_index] = self._create_reader(self._warnings)
        for _ in range(self._packet_counts[stream_index]):
            self._read_dedicated_packet(stream_index)
        return self._read_dedicated_packet(stream_index)

    def validate_duration(self) -> None:
        """Raise `LimitError` if a seekable file's timestamps exceed `max_duration_s`.

        This demuxes the file without decoding it.
        """
        if not self.is_live:
            reader = self._create_reader(DecodeWarnings())
            with reader.container:
                deque(reader.packets, maxlen=0)

    def close(self) -> None:
        """Close the containers of all readers."""
        for reader in (self._shared_reader, *self._dedicated_readers.values()):
            reader.container.close()

    def _read_dedicated_packet(self, stream_index: int) -> Packet[Stream] | None:
        for packet in self._dedicated_readers[stream_index].packets:
            if packet.stream_index == stream_index:
                return packet
        self._ended_streams.add(stream_index)
        return None
