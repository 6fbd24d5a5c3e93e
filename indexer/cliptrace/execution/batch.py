"""Concurrent processing of many files on one executor, with their progress reported as one."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from typing import Generic, Self, TypeVar

from cliptrace.core.control import Control
from cliptrace.core.errors import CancelledError, CliptraceError
from cliptrace.execution.executor import Result

_Key = TypeVar("_Key")
# How often progress is reported and cancellation is checked.
_POLL_INTERVAL_S = 0.1


@dataclass
class _Item(Generic[_Key]):
    key: _Key
    size_bytes: int
    fraction_done: float = 0.0

    def set_progress(self, fraction: float) -> None:
        self.fraction_done = fraction


class Batch(Generic[_Key, Result]):
    """Processes files concurrently, and weights their progress by size. It is not thread-safe.

    Submit the largest files first, so that none of them runs alone at the end. Up to
    `2 * core_count` files are in flight, so a worker that becomes idle finds a task queued.
    Exiting the context cancels all that are in flight.
    """

    def __init__(self, core_count: int, total_bytes: int, control: Control) -> None:
        self._core_count = core_count
        self._control = control
        self._total_bytes = self._unstarted_bytes = total_bytes
        self._cancel = threading.Event()
        self._thread_pool = ThreadPoolExecutor(2 * core_count)
        self._in_flight: dict[Future[Result], _Item[_Key]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, exception_type: object, *_exception: object) -> None:
        self._cancel.set()
        self._thread_pool.shutdown()
        if exception_type is None and self._unstarted_bytes and self._control.cancelled:
            raise CancelledError

    @property
    def has_capacity(self) -> bool:
        """Whether another item may be submitted now."""
        return len(self._in_flight) < 2 * self._core_count and not self._control.cancelled

    @property
    def is_busy(self) -> bool:
        """Whether any submitted item has not been collected yet."""
        return bool(self._in_flight)

    def submit_item(
        self, key: _Key, size_bytes: int, function: Callable[[int, Control], Result]
    ) -> None:
        """Submit `function(thread_count, control)` to the thread pool as the item `key`.

        `thread_count` is proportional to `size_bytes` divided by the total size of the items not
        yet started. `thread_count` is 1 unless the item is much larger than the other items or is
        among the last submitted.
        """
        thread_count = max(1, round(self._core_count * size_bytes / max(1, self._unstarted_bytes)))
        self._unstarted_bytes -= size_bytes
        item = _Item(key, size_bytes)
        control = replace(self._control, progress=item.set_progress, cancel=self._cancel)
        self._in_flight[self._thread_pool.submit(function, thread_count, control)] = item

    def skip_item(self, size_bytes: int) -> None:
        """Count an item that needs no processing as complete."""
        self._unstarted_bytes -= size_bytes

    def collect_outcomes(self, *, block: bool) -> list[tuple[_Key, Result | CliptraceError]]:
        """Return (key, result or error) for each item that finished since the last call.

        With `block`, wait up to `_POLL_INTERVAL_S` for an item to finish. After a cancellation,
        raise `CancelledError` only once every finished item has been returned.
        """
        if self._control.cancelled and not any(future.done() for future in self._in_flight):
            raise CancelledError
        wait(self._in_flight, _POLL_INTERVAL_S if block else 0, FIRST_COMPLETED)
        self._report_progress()
        outcomes: list[tuple[_Key, Result | CliptraceError]] = []
        for future in [future for future in self._in_flight if future.done()]:
            error = future.exception()
            outcome = error if isinstance(error, CliptraceError) else future.result()
            outcomes.append((self._in_flight.pop(future).key, outcome))
        return outcomes

    def _report_progress(self) -> None:
        remaining_bytes = self._unstarted_bytes + sum(
            item.size_bytes * (1 - item.fraction_done)
            for future, item in self._in_flight.items()
            if not future.done()
        )
        if self._control.progress:
            self._control.progress(1 - remaining_bytes / max(1, self._total_bytes))


def iterate_outcomes(
    items: Iterable[tuple[_Key, int, Callable[[int, Control], Result]]],
    core_count: int,
    control: Control,
) -> Generator[tuple[_Key, Result | CliptraceError], None, None]:
    """Run `items`, and yield (key, result or error) for each in order of completion.

    Each item is a tuple of the arguments of `Batch.submit_item`. Items start in descending order of
    size.
    """
    queue = deque(sorted(items, key=lambda item: -item[1]))
    total_bytes = sum(size_bytes for _, size_bytes, _ in queue)
    with Batch[_Key, Result](core_count, total_bytes, control) as batch:
        while queue or batch.is_busy:
            while queue and batch.has_capacity:
                batch.submit_item(*queue.popleft())
            yield from batch.collect_outcomes(block=True)
