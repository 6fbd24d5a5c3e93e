"""Reading a chained Ogg file, which is a concatenation of complete files (links).

FFmpeg's demuxer fails at a link with another codec, sample rate or channel count, and its decoders
keep the first link's codebooks. So each link gets a demuxer and decoders of its own.
"""

import io
import re
from collections.abc import Callable, Iterator, Sequence
from typing import BinaryIO, cast

import av
from av.audio.codeccontext import AudioCodecContext
from av.audio.stream import AudioStream
from av.codec.context import CodecContext
from av.container import InputContainer
from av.packet import Packet
from av.stream import Stream

from cliptrace.core.errors import UnreadableMediaError
from cliptrace.core.limits import Limits
from cliptrace.media.cursor import FileCursor
from cliptrace.media.decode_warnings import DecodeFault
from cliptrace.media.source import get_start_time_s, open_container
from cliptrace.media.timestamps import get_time_base_s

# The capture pattern, version, header type and granule position of a stream's first page.
FIRST_PAGE = b"OggS\0\2" + bytes(8)
LATER_PAGE = re.compile(rb"OggS\0[\0\1\4\5]")
# A pipe's data is passed on only once this much has arrived.
READ_BYTES = 4096

DemuxFunction = Callable[[InputContainer, Sequence[Stream]], Iterator[Packet[Stream]]]


class _Link(io.RawIOBase):
    """A non-seekable file that ends where the next link starts."""

    def __init__(self, cursor: FileCursor) -> None:
        self._cursor = cursor
        # A link starts with a small first page for each of its streams.
        page = LATER_PAGE.search(cursor.peek_bytes(READ_BYTES))
        self._first_pages_end = cursor.tell() + (page.start() if page else READ_BYTES)

    def read(self, size: int = READ_BYTES, /) -> bytes:
        """Return up to `size` bytes, or empty bytes at the end of the current Ogg link."""
        size = min(size, READ_BYTES)
        data = self._cursor.peek_bytes(size + len(FIRST_PAGE))
        search_start = max(self._first_pages_end - self._cursor.tell(), 0)
        if (boundary := data.find(FIRST_PAGE, search_start)) >= 0:
            size = min(size, boundary)
        return self._cursor.read(size) if size else b""


class OggChain:
    """Presents all links as the streams of the first one, which is `container`."""

    def __init__(self, cursor: FileCursor, limits: Limits) -> None:
        self._cursor, self._limits = cursor, limits
        self._end_s = 0.0
        self.container = self._open_link()

    def iterate_packets(
        self,
        streams: Sequence[Stream],
        demux: DemuxFunction,
        on_fault: Callable[[DecodeFault], None],
    ) -> Iterator[Packet[Stream]]:
        """Yield the packets of `streams` and of their successors, with continuous timestamps.

        A stream's first packet in a later link has the decoder for that link as its `opaque`.
        """
        for packet in self._iterate_links(streams, demux, on_fault):
            if packet.pts is not None:
                end_ticks = packet.pts + (packet.duration or 0)
                self._end_s = max(self._end_s, end_ticks * float(packet.time_base))
            yield packet

    def _iterate_links(
        self,
        streams: Sequence[Stream],
        demux: DemuxFunction,
        on_fault: Callable[[DecodeFault], None],
    ) -> Iterator[Packet[Stream]]:
        """Yield each link's packets, remapped to `streams`. Skip a link that cannot be opened."""
        yield from demux(self.container, streams)
        while self._skip_to_next_link():
            try:
                container = self._open_link()
            except UnreadableMediaError:
                on_fault(DecodeFault.CORRUPT_CONTAINER)
                continue
            with container:
                targets = _match_streams(container, streams, on_fault)
                if not container.streams.video and not container.streams.audio:
                    on_fault(DecodeFault.CORRUPT_CONTAINER)
                sources = [container.streams[index] for index in targets]
                decoders = {source.index: _create_decoder(source) for source in sources}
                offset_s = self._end_s - get_start_time_s(container)
                for packet in demux(container, sources) if sources else ():
                    packet.opaque = decoders.pop(packet.stream_index, None)
                    yield _remap_packet(packet, targets[packet.stream_index], offset_s)

    def _open_link(self) -> InputContainer:
        self._link = _Link(self._cursor)
        return open_container(FileCursor(cast(BinaryIO, self._link)), self._limits)

    def _skip_to_next_link(self) -> bool:
        """Discard the rest of the current link, and return whether more data follows."""
        while self._link.read():
            pass
        return bool(self._cursor.peek_bytes(1))


def is_ogg(cursor: FileCursor) -> bool:
    """Return whether the first page of an Ogg stream starts at `cursor`."""
    return cursor.peek_bytes(len(FIRST_PAGE)) == FIRST_PAGE


def _match_streams(
    link: InputContainer, streams: Sequence[Stream], on_fault: Callable[[DecodeFault], None]
) -> dict[int, Stream]:
    """Map each stream index of `link` to one of `streams` with the same type, in order."""
    unused = sorted(streams, key=lambda stream: stream.index)
    targets = {}
    for source in (*link.streams.video, *link.streams.audio):
        if source.disposition & av.stream.Disposition.attached_pic:
            continue
        target = next((stream for stream in unused if stream.type == source.type), None)
        if source.cctx is None:
            on_fault(DecodeFault.NO_DECODER)
        elif target is None:
            on_fault(DecodeFault.NEW_TRACK)
        else:
            unused.remove(target)
            targets[source.index] = target
    return targets


def _create_decoder(stream: Stream) -> CodecContext:
    """Return a decoder that, unlike the stream's own, outlives the link's container."""
    assert stream.cctx is not None
    decoder = CodecContext.create(stream.cctx.name, "r")
    decoder.extradata = stream.cctx.extradata
    if isinstance(stream, AudioStream) and isinstance(decoder, AudioCodecContext):
        decoder.sample_rate, decoder.layout = stream.cctx.sample_rate, stream.cctx.layout
    return decoder


def _remap_packet(packet: Packet[Stream], target: Stream, offset_s: float) -> Packet[Stream]:
    """Assign `packet` to the stream `target`, shift it by `offset_s`, and return it."""
    packet.rescale_ts(target.time_base)
    packet.stream = target
    offset_ticks = round(offset_s / get_time_base_s(target))
    packet.pts = None if packet.pts is None else packet.pts + offset_ticks
    packet.dts = None if packet.dts is None else packet.dts + offset_ticks
    return packet
