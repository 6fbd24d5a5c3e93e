"""The messages that a stream search sends from its worker to the calling process.

The worker decodes and searches. The caller owns the input and the catalog, so the worker requests
bytes and snapshots from it, and reports results to it.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Protocol

from cliptrace.core.results import Match, SearchGaps
from cliptrace.execution.executor import Message, Reply
from cliptrace.index.snapshot import Snapshot


class StreamHandler(Protocol):
    """The caller's side of a stream search. Its methods are called in turn, on the caller's thread.

    The worker waits for each call to return. An exception from one ends the search.
    """

    def read_block(self) -> bytes:
        """Return the next bytes of the stream, or b"" at its end."""

    def acquire_snapshot(self) -> Snapshot:
        """Return the collection's current snapshot, in which the next window is searched."""

    def handle_ended_match(self, match: Match) -> None:
        """Receive a match that no later window can extend."""

    def handle_decode_warning(self, warning: str) -> None:
        """Receive a warning about the stream's encoding."""

    def handle_unreadable_proxies(self, gaps: SearchGaps) -> None:
        """Receive the `gaps` that list the references whose proxies were unreadable.

        A window could not be verified against those references.
        """


class StreamMessage(Message[Reply], ABC):
    """A message that corresponds to one method of `StreamHandler`."""

    @abstractmethod
    def call_handler(self, handler: StreamHandler) -> Reply:
        """Call this message's method of `handler`, and return the reply."""


@dataclass(frozen=True)
class BytesRequest(StreamMessage[bytes]):
    """Requests the next bytes of the stream."""

    def call_handler(self, handler: StreamHandler) -> bytes:
        """Return the next block that `handler` reads."""
        return handler.read_block()


@dataclass(frozen=True)
class SnapshotRequest(StreamMessage[Snapshot]):
    """Requests the snapshot for the next window."""

    def call_handler(self, handler: StreamHandler) -> Snapshot:
        """Return the snapshot that `handler` acquires."""
        return handler.acquire_snapshot()


@dataclass(frozen=True)
class EndedMatch(StreamMessage[None]):
    """Reports a match that has ended."""

    match: Match

    def call_handler(self, handler: StreamHandler) -> None:
        """Pass `match` to `handler`."""
        handler.handle_ended_match(self.match)


@dataclass(frozen=True)
class DecodeWarning(StreamMessage[None]):
    """Reports a warning of the decoder."""

    text: str

    def call_handler(self, handler: StreamHandler) -> None:
        """Pass `text` to `handler`."""
        handler.handle_decode_warning(self.text)


@dataclass(frozen=True)
class UnreadableProxies(StreamMessage[None]):
    """Reports the proxies that could not be read while one window was verified."""

    gaps: SearchGaps

    def call_handler(self, handler: StreamHandler) -> None:
        """Pass `gaps` to `handler`."""
        handler.handle_unreadable_proxies(self.gaps)
