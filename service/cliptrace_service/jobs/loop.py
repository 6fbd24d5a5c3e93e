"""A thread that calls one function repeatedly, and sleeps between the calls."""

import threading
from collections.abc import Callable

import structlog

log = structlog.stdlib.get_logger(__name__)

# The latency for work that sends no notification: another server's jobs, and expired leases.
POLL_INTERVAL_S = 3.0


class BackgroundLoop:
    """Calls `run_step` on its own thread for the duration of a `with` block.

    `run_step` returns the delay in seconds until its next call. If it raises, the exception is
    logged and the delay is `POLL_INTERVAL_S`.
    """

    def __init__(self, name: str, run_step: Callable[[], float]) -> None:
        self._run_step = run_step
        self._wake_event = threading.Event()
        self._is_stopping = False
        self._thread = threading.Thread(target=self._run_loop, name=name, daemon=True)

    def __enter__(self) -> None:
        self._thread.start()

    def __exit__(self, *_: object) -> None:
        """Stop the loop after the current step returns, and join the thread."""
        self._is_stopping = True
        self.wake_thread()
        self._thread.join()

    def wake_thread(self) -> None:
        """End the current or next delay early."""
        self._wake_event.set()

    def _run_loop(self) -> None:
        while not self._is_stopping:
            try:
                delay_s = self._run_step()
            except Exception:
                log.exception("background step failed", loop=self._thread.name)
                delay_s = POLL_INTERVAL_S
            self._wake_event.wait(delay_s)
            self._wake_event.clear()
