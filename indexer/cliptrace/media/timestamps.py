"""Normalization of packet timestamps to playback time, which starts at zero and has no jumps."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from av.container import InputContainer
from av.format import Flags
from av.packet import Packet
from av.stream import Stream

from cliptrace.media.decode_warnings import DecodeFault, DecodeWarnings

# Broadcast formats are spliced freely, so a longer gap in all streams at once is a splice. FFmpeg
# uses the same threshold.
BROADCAST_GAP_S = 10.0
# In other formats a gap is a held frame or a pause, unless it is longer than this.
RECORDING_GAP_S = 3600.0
# A timestamp that decreases by less than this is jitter.
BACKWARD_JITTER_S = 0.5
# Streams that end within this time of each other at a splice stay synchronized after it.
SPLICE_TOLERANCE_S = 2.0
# The lookahead after a long gap, to detect whether the timestamps return to their earlier range.
LOOK_AHEAD_PACKETS = 512
LOOK_AHEAD_BYTES = 16 << 20


@dataclass(slots=True)
class _StreamState:
    """The normalization state of one stream. Adding `offset_s` gives playback time.

    `discontinuity_index` is the index of the packet at which the stream last started, paused or
    jumped. From `stable_from_s` on, it has continued past the latest jump of any stream.
    """

    time_base_s: float
    offset_s: float
    previous_offset_s: float
    last_s: float
    discontinuity_index: int
    next_s: float = 0.0
    stable_from_s: float = 0.0


class PacketLookahead:
    """A packet iterator that can inspect upcoming packets."""

    def __init__(self, packets: Iterable[Packet[Stream]]) -> None:
        self._packets = iter(packets)
        self._buffer: deque[Packet[Stream]] = deque()

    def __iter__(self) -> Iterator[Packet[Stream]]:
        for packet in self._packets:
            yield packet
            while self._buffer:
                yield self._buffer.popleft()

    def has_earlier_packet(self, stream_index: int, dts: float) -> bool:
        """Return whether stream `stream_index` has a DTS below `dts` in the lookahead buffer.

        A lower DTS in a subsequent packet shows that the forward jump to `dts` is corruption.
        """
        size_bytes = sum(packet.size for packet in self._buffer)
        while len(self._buffer) < LOOK_AHEAD_PACKETS and size_bytes < LOOK_AHEAD_BYTES:
            if (packet := next(self._packets, None)) is None:
                break
            self._buffer.append(packet)
            size_bytes += packet.size
        return any(
            packet.stream_index == stream_index and packet.dts is not None and packet.dts < dts
            for packet in self._buffer
        )


class TimestampNormalizer:
    """Shifts packets to playback time. Streams that jump together share one offset.

    A stream that jumps alone gets its own offset until its timestamps agree with the others again.
    `now_s` is the latest time that any stream has reached.
    """

    def __init__(
        self,
        container: InputContainer,
        packets: PacketLookahead,
        origin_s: float,
        decode_warnings: DecodeWarnings,
    ) -> None:
        self._packets = packets
        self._streams = container.streams
        self._warnings = decode_warnings
        is_broadcast = container.format.flags & Flags.ts_discont.value
        self._max_gap_s = BROADCAST_GAP_S if is_broadcast else RECORDING_GAP_S
        # A reordered frame's DTS can precede its PTS by a whole gap, and even a broadcast stream
        # can have a long gap while another stream continues.
        self._max_lead_s = RECORDING_GAP_S if len(container.streams) > 1 else self._max_gap_s
        self._first_offset_s = self._offset_s = -origin_s
        self._states: dict[int, _StreamState] = {}
        self._packet_count = 0
        self._has_jumped = False
        self.now_s = 0.0

    def normalize_packet(self, packet: Packet[Stream]) -> None:
        """Shift the timestamps of `packet` to playback time, in place and in its time base."""
        self._packet_count += 1
        state = self._states.get(packet.stream_index) or self._add_stream(packet.stream_index)
        pts, dts = packet.pts, packet.dts
        # An edit list's preroll is decoded but never shown, and overlaps the preceding edit.
        if dts is not None and not packet.is_discard:
            dts_s = dts * state.time_base_s
            time_s = dts_s + state.offset_s
            if not -BACKWARD_JITTER_S <= time_s - state.last_s <= SPLICE_TOLERANCE_S:
                state.discontinuity_index = self._packet_count
            is_backward = time_s < state.last_s - BACKWARD_JITTER_S
            if is_backward or abs(time_s - self.now_s) > BROADCAST_GAP_S:
                self._resolve_discontinuity(state, packet.stream_index, dts)
                time_s = dts_s + state.offset_s
            step_s = (packet.duration or 0) * state.time_base_s or time_s - state.last_s
            state.last_s, state.next_s = time_s, time_s + min(abs(step_s), SPLICE_TOLERANCE_S)
            self.now_s = max(self.now_s, time_s)
            if self._has_jumped and time_s >= state.stable_from_s:
                self._resynchronize_streams(state)
        if shift := round(state.offset_s / state.time_base_s):
            packet.dts = None if dts is None else dts + shift
        if pts is not None:
            is_plausible = abs((pts + shift) * state.time_base_s - state.next_s) <= self._max_lead_s
            packet.pts = pts + shift if is_plausible else packet.dts

    def _add_stream(self, stream_index: int) -> _StreamState:
        """Create and return the state of a stream at its first packet."""
        offset_s, time_base_s = self._first_offset_s, get_time_base_s(self._streams[stream_index])
        self._states[stream_index] = _StreamState(
            time_base_s, offset_s, offset_s, -self._max_gap_s, self._packet_count
        )
        return self._states[stream_index]

    def _resolve_discontinuity(self, state: _StreamState, stream_index: int, dts: int) -> None:
        """Update `state.offset_s` if the unexpected `dts` is a timestamp jump, not a pause.

        Try the latest offset of any stream first, then `state.previous_offset_s`, which is valid
        again after a sequence of corrupt timestamps. If neither fits a jump, compute a new offset
        and record `TIMESTAMP_JUMP`.
        """
        dts_s = dts * state.time_base_s
        earliest_s, time_s = state.last_s - BACKWARD_JITTER_S, dts_s + state.offset_s
        lowest_s = max(earliest_s, self.now_s - BROADCAST_GAP_S)
        if lowest_s <= dts_s + self._offset_s <= self.now_s + SPLICE_TOLERANCE_S:
            state.offset_s = self._offset_s
        elif lowest_s <= dts_s + state.previous_offset_s <= self.now_s + SPLICE_TOLERANCE_S:
            self._set_offset(state, state.previous_offset_s)
        elif not earliest_s <= time_s <= self.now_s + self._max_gap_s or (
            time_s > self.now_s
            and self._packets.has_earlier_packet(
                stream_index, dts - BACKWARD_JITTER_S / state.time_base_s
            )
        ):
            resume_s = (
                state.next_s if state.next_s > self.now_s - SPLICE_TOLERANCE_S else self.now_s
            )
            self._warnings.record_fault(DecodeFault.TIMESTAMP_JUMP, resume_s)
            state.previous_offset_s = state.offset_s
            self._set_offset(state, resume_s - dts_s)

    def _set_offset(self, state: _StreamState, offset_s: float) -> None:
        """Record a jump of the stream to `offset_s`, and delay every stream's `stable_from_s`."""
        state.offset_s = self._offset_s = offset_s
        state.discontinuity_index, self._has_jumped = self._packet_count, True
        for other in self._states.values():
            other.stable_from_s = other.last_s + SPLICE_TOLERANCE_S

    def _resynchronize_streams(self, stable_state: _StreamState) -> None:
        """Copy `stable_state.offset_s` to each stream that has a later discontinuity.

        A stream is updated only if its shifted time is within `SPLICE_TOLERANCE_S` of
        `stable_state.last_s`.
        """
        for state in self._states.values():
            change_s = stable_state.offset_s - state.offset_s
            if change_s and state.discontinuity_index > stable_state.discontinuity_index:
                if abs(state.last_s + change_s - stable_state.last_s) > SPLICE_TOLERANCE_S:
                    continue
                state.offset_s = state.previous_offset_s = self._offset_s = stable_state.offset_s
                state.last_s += change_s
                state.next_s += change_s
                self.now_s = max(other.last_s for other in self._states.values())


def get_time_base_s(stream: Stream) -> float:
    """Return the duration, in seconds, of one timestamp unit of `stream`."""
    return float(stream.time_base)
