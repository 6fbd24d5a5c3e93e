"""Measures CPU time by stage."""

import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager


class StageTimings:
    """CPU seconds by stage, summed over threads. Stages must not nest."""

    def __init__(self) -> None:
        self._started_s = time.process_time()
        self._stages_s: dict[str, float] = defaultdict(float)
        self._lock = threading.Lock()

    @contextmanager
    def measure_stage(self, name: str) -> Iterator[None]:
        """Add the calling thread's CPU time in this context to the stage `name`."""
        started_s = time.thread_time()
        try:
            yield
        finally:
            with self._lock:
                self._stages_s[name] += time.thread_time() - started_s

    def get_seconds(self) -> dict[str, float]:
        """Return the accumulated CPU seconds of each stage, keyed by stage name.

        Process CPU time outside the measured stages is attributed to the multithreaded `decode`
        stage.
        """
        other_s = time.process_time() - self._started_s - sum(self._stages_s.values())
        return {"decode": max(0.0, other_s), **self._stages_s}
