"""Detection of corrupt data that a demuxer skips without an error when it resynchronizes."""

from collections.abc import Callable, Iterable, Iterator

from av.packet import Packet
from av.stream import Stream

RESYNCHRONIZING_FORMATS = frozenset({"matroska,webm", "ogg", "flac", "asf"})
# A shorter gap in a stream's timestamps may be frame reordering.
MIN_GAP_S = 0.3
# The container's own structure takes up to this many bytes, plus this fraction of the payload.
OVERHEAD_BYTES = 2048
OVERHEAD_FRACTION = 0.25


def detect_skipped_data(
    packets: Iterable[Packet[Stream]], format_name: str, on_skip: Callable[[], None]
) -> Iterator[Packet[Stream]]:
    """Yield `packets`, and call `on_skip` wherever the demuxer skipped data.

    Skipped data is a timestamp gap above `MIN_GAP_S` across which the file position advances by
    more than the packet payloads and container overhead. A gap without extra bytes is a pause or a
    held frame. Extra bytes without a gap are padding or an unread stream. If `format_name` is
    "ogg", a gap suffices: Ogg has no pauses, and its packets have only their page's position.
    """
    payload_bytes = 0
    # For each stream: the latest end in ticks, and its last packet's position and `payload_bytes`.
    previous: dict[int, tuple[int, int, int]] = {}
    for packet in packets:
        pts, position = packet.pts, packet.pos
        if pts is not None and position is not None:
            state = previous.get(packet.stream_index) or (pts, position, payload_bytes)
            end_ticks, last_position, last_payload_bytes = state
            if pts > end_ticks and (pts - end_ticks) * float(packet.time_base) > MIN_GAP_S:
                explained_bytes = (payload_bytes - last_payload_bytes) * (1 + OVERHEAD_FRACTION)
                unexplained_bytes = position - last_position - explained_bytes
                if unexplained_bytes > OVERHEAD_BYTES or format_name == "ogg":
                    on_skip()
            end_ticks = max(end_ticks, pts + (packet.duration or 0))
            previous[packet.stream_index] = end_ticks, position, payload_bytes
        payload_bytes += packet.size
        yield packet
