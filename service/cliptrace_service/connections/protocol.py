"""uvicorn's HTTP/1.1 protocol, extended to track what each connection is waiting for."""

import math
from enum import StrEnum
from typing import Any

import h11
from uvicorn.protocols.http.h11_impl import H11Protocol

from cliptrace_service.rate_timeout import RateTimeout
from cliptrace_service.settings import Settings

# Longer than clients and proxies keep an idle connection, so that they close it first.
KEEP_ALIVE_TIMEOUT_S = 75
# A paused video player stops reading. If it resumes later than this, it requests a new range.
SEND_TIMEOUT_S = 300
# A new connection needs this long to deliver its request. It also bounds the eviction rate.
_MIN_IDLE_BEFORE_EVICTION_S = 0.25
# A request or response that has stalled for less than this may only be on a slow link.
_MIN_STALL_BEFORE_EVICTION_S = 5.0


class Phase(StrEnum):
    """What a connection is waiting for. The values are part of a metric's `reason` label."""

    HEADERS = "headers"  # The request's headers are incomplete.
    REQUEST = "request"  # The application is reading the body or computing the response.
    SEND = "send"  # The client has not read the buffered response.
    DRAIN = "drain"  # The response was sent early, and the rest of the body is discarded.
    KEEP_ALIVE = "keep_alive"


class TrackedConnection(H11Protocol):
    """A client connection and its `phase`.

    `progress_at_s` is the event loop's time at the last phase change or transfer progress.

    Unlike httptools, h11 bounds the headers that a caller without a key can send.
    """

    phase: Phase
    progress_at_s: float
    _drain_timeout: RateTimeout

    def __init__(self, settings: Settings, **uvicorn_arguments: Any) -> None:
        super().__init__(**uvicorn_arguments)
        self._settings = settings
        self._buffered_bytes = 0
        self._enter_phase(Phase.HEADERS)

    @property
    def is_timed_out(self) -> bool:
        """Whether the timeout of the current `phase` has expired.

        Always False in `Phase.REQUEST`, whose timeout the application enforces.
        """
        timeout_s = {
            Phase.HEADERS: self._settings.header_timeout_s,
            Phase.REQUEST: math.inf,
            Phase.SEND: SEND_TIMEOUT_S,
            Phase.DRAIN: self._drain_timeout.remaining_s,
            Phase.KEEP_ALIVE: KEEP_ALIVE_TIMEOUT_S,
        }[self.phase]
        return self.loop.time() - self.progress_at_s > timeout_s

    @property
    def is_idle(self) -> bool:
        """Whether closing the connection interrupts neither a request nor a response."""
        return self.phase not in (Phase.REQUEST, Phase.SEND)

    @property
    def is_evictable(self) -> bool:
        """Whether the connection has waited for its client long enough to be evicted.

        False while a fully received request is processed, or an upload holds a slot.
        """
        if self.phase is Phase.REQUEST and (
            not self.cycle.more_body or self.scope["state"].get("holds_slot")
        ):
            return False
        min_wait_s = _MIN_IDLE_BEFORE_EVICTION_S if self.is_idle else _MIN_STALL_BEFORE_EVICTION_S
        return self.loop.time() - self.progress_at_s >= min_wait_s

    def data_received(self, data: bytes) -> None:
        if self.phase is Phase.DRAIN:
            self._drain_timeout.record_transfer(len(data), self.loop.time() - self.progress_at_s)
            self.progress_at_s = self.loop.time()
        super().data_received(data)
        self.update_phase()

    def on_response_complete(self) -> None:
        super().on_response_complete()
        self.update_phase()

    def resume_writing(self) -> None:
        super().resume_writing()
        self.progress_at_s = self.loop.time()

    def update_phase(self) -> None:
        """Update `phase` and `progress_at_s` from the state of the transport.

        This must also be polled: asyncio has no callback for progress in sending its buffer.
        """
        buffered_bytes = self.transport.get_write_buffer_size()
        if buffered_bytes < self._buffered_bytes:
            self.progress_at_s = self.loop.time()
        self._buffered_bytes = buffered_bytes
        if (phase := self._detect_phase()) is not self.phase:
            self._enter_phase(phase)

    def _detect_phase(self) -> Phase:
        if self._buffered_bytes:
            return Phase.SEND
        if self.cycle is None:
            return Phase.HEADERS
        if not self.cycle.response_complete:
            return Phase.REQUEST
        if self.conn.their_state is h11.SEND_BODY:
            return Phase.DRAIN
        unparsed_bytes, _ = self.conn.trailing_data
        return Phase.HEADERS if unparsed_bytes else Phase.KEEP_ALIVE

    def _enter_phase(self, phase: Phase) -> None:
        self.phase = phase
        self.progress_at_s = self.loop.time()
        self._drain_timeout = RateTimeout(
            self._settings.upload_idle_s, self._settings.min_upload_rate
        )
