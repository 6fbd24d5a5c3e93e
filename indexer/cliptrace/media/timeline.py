"""Timestamp normalization for all programs of a file, each of which has an independent clock."""

from collections.abc import Iterable, Iterator

from av.container import InputContainer
from av.packet import Packet
from av.stream import Stream

from cliptrace.core.errors import LimitError
from cliptrace.core.limits import Limits
from cliptrace.media.decode_warnings import DecodeWarnings
from cliptrace.media.timestamps import PacketLookahead, TimestampNormalizer, get_time_base_s
from cliptrace.media.tracks import TrackSelection


class Timeline:
    """Normalizes packets with one `TimestampNormalizer` for each of `tracks.clock_groups`.

    With one group, `origin_s` maps to zero. With several, a group starts at zero if the initial
    probe listed it (stream indexes below `announced_count`), and otherwise at the time of its first
    packet.
    """

    def __init__(
        self,
        container: InputContainer,
        packets: Iterable[Packet[Stream]],
        tracks: TrackSelection,
        origin_s: float,
        announced_count: int,
        decode_warnings: DecodeWarnings,
    ) -> None:
        self._container, self._warnings = container, decode_warnings
        self._packets = PacketLookahead(packets)
        self._group_count = len(tracks.clock_groups)
        self._groups_by_stream = {
            stream.index: group for group in tracks.clock_groups for stream in group
        }
        self._origin_s, self._announced_count = origin_s, announced_count
        self._normalizers_by_stream: dict[int, TimestampNormalizer] = {}
        self._normalizers: list[TimestampNormalizer] = []
        self.now_s = 0.0

    def iterate_packets(self, limits: Limits) -> Iterator[Packet[Stream]]:
        """Yield the packets in playback time. Raise `LimitError` past `limits.max_duration_s`."""
        for packet in self._packets:
            normalizer = self._normalizers_by_stream.get(packet.stream_index)
            if normalizer is None:
                normalizer = self._create_normalizer(packet)
            normalizer.normalize_packet(packet)
            if len(self._normalizers) == 1:
                self.now_s = normalizer.now_s
            else:
                self.now_s = max(other.now_s for other in self._normalizers)
            if self.now_s > limits.max_duration_s:
                check_duration(self.now_s, limits)
            yield packet

    def _create_normalizer(self, packet: Packet[Stream]) -> TimestampNormalizer:
        """Create, register and return the normalizer of the clock group that `packet` is in."""
        group = self._groups_by_stream[packet.stream_index]
        origin_s, start_s = self._origin_s, 0.0
        if self._group_count > 1:
            starts_s = [
                stream.start_time * get_time_base_s(stream)
                for stream in group
                if stream.start_time is not None
            ]
            origin_s = min(starts_s, default=(packet.pts or 0) * float(packet.time_base))
            if all(stream.index >= self._announced_count for stream in group):
                start_s = self.now_s
        normalizer = TimestampNormalizer(
            self._container, self._packets, origin_s - start_s, self._warnings
        )
        normalizer.now_s = start_s
        self._normalizers.append(normalizer)
        self._normalizers_by_stream |= {stream.index: normalizer for stream in group}
        return normalizer


def check_duration(time_s: float, limits: Limits) -> None:
    """Raise `LimitError` if `time_s` exceeds `limits.max_duration_s`."""
    if time_s > limits.max_duration_s:
        raise LimitError(
            f"The duration exceeds the limit of {limits.max_duration_s:g} s (max_duration_s)."
        )
