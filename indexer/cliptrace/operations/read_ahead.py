"""Reads a stream ahead on a thread, so that a live source is not blocked by a search."""

import queue
import threading
from contextlib import suppress
from typing import BinaryIO

from cliptrace.core.control import Control
from cliptrace.execution.local.worker_process import POLL_INTERVAL_S
from cliptrace.storage.inputs import translate_read_error

BLOCK_BYTES = 1 << 16
# The capacity of the buffer, which fills while a window is searched.
READ_AHEAD_BLOCKS = 128


class ReadAheadBuffer:
    """A bounded queue of blocks of `source`.

    A daemon thread fills it, because a blocking read cannot be interrupted.
    """

    def __init__(self, source: BinaryIO, control: Control) -> None:
        self._control = control
        self._blocks: queue.Queue[bytes | OSError] = queue.Queue(READ_AHEAD_BLOCKS)
        self._closed = threading.Event()
        threading.Thread(target=self._read_source, args=(source,), daemon=True).start()

    def read_block(self) -> bytes:
        """Return the next block, or b"" at the end of the source.

        After a cancellation, the buffered blocks are still returned, and then b"".
        """
        while not (self._closed.is_set() and self._blocks.empty()):
            if self._control.cancelled:
                self._closed.set()
            with suppress(queue.Empty):
                block = self._blocks.get(timeout=POLL_INTERVAL_S)
                if isinstance(block, OSError):
                    raise translate_read_error(block) from block
                if block:
                    return block
                self._closed.set()
        return b""

    def close(self) -> None:
        """Stop the thread after its current read. The source stays open."""
        self._closed.set()

    def _read_source(self, source: BinaryIO) -> None:
        """Enqueue the blocks of `source` until it ends or fails, or the buffer is closed."""
        try:
            while self._enqueue_block(source.read(BLOCK_BYTES)):
                pass
        except OSError as error:
            self._enqueue_block(error)
        except ValueError:  # The caller has closed `source`.
            self._enqueue_block(b"")

    def _enqueue_block(self, block: bytes | OSError) -> bool:
        """Enqueue `block` once there is capacity. Return whether reading should continue."""
        while not self._closed.is_set():
            with suppress(queue.Full):
                self._blocks.put(block, timeout=POLL_INTERVAL_S)
                return bool(block)
        return False
