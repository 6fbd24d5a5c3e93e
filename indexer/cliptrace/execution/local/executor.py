"""The executor for one machine: a pool of long-lived worker processes, with searches first."""

import threading
import weakref
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from cliptrace.core.control import Control
from cliptrace.core.errors import CancelledError, InvalidInputError, ResourceExhaustedError
from cliptrace.execution.cores import count_available_cores
from cliptrace.execution.executor import Result, Task
from cliptrace.execution.fair_queue import QueuedTask, TaskQueue
from cliptrace.execution.local.worker_process import (
    POLL_INTERVAL_S,
    WorkerProcess,
    build_worker_environment,
)

# Each additional worker costs memory, and lets one more owner search beside long searches.
MAX_ADDITIONAL_WORKERS = 4
PIPELINE_MODULES = (
    "cliptrace.pipeline.fingerprint",
    "cliptrace.pipeline.search",
    "cliptrace.pipeline.warm_up",
)


class LocalExecutor:
    """An `Executor` that starts worker processes on demand, up to `cores` + 1.

    Searches and background tasks may each hold `cores` workers, so neither can starve the other,
    and a worker that becomes idle goes to a search first. A task that crashes, hangs or is
    cancelled terminates only its own worker.

    Tasks of different `Control.owner`s are scheduled round-robin. An owner whose search is blocked
    by other owners' long searches gets one of `MAX_ADDITIONAL_WORKERS` workers beyond the limit.

    Workers import the modules of `preload` at start-up. They keep compiled kernels in
    `kernel_cache` if they cannot write to NUMBA_CACHE_DIR or, where that is not set, to the
    installation or the home directory.
    """

    def __init__(
        self,
        cores: int | None = None,
        *,
        kernel_cache: Path | None = None,
        preload: Sequence[str] = PIPELINE_MODULES,
    ) -> None:
        self.cores = count_available_cores() if cores is None else cores
        if self.cores < 1:
            raise InvalidInputError(f"cores must be at least 1, not {self.cores}.")
        self._preload = preload
        self._kernel_cache = kernel_cache
        self._condition = threading.Condition()
        self._search_queue, self._background_queue = TaskQueue(), TaskQueue()
        self._busy_workers: dict[WorkerProcess, QueuedTask] = {}
        self._idle_workers: list[WorkerProcess] = []
        self._min_worker_count = 0  # Below this count, a lost worker is replaced at once.
        self._is_closed = False
        weakref.finalize(self, _close_workers, self._idle_workers)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    def start_workers(self, count: int | None = None) -> None:
        """Grow the pool to `min(count, cores)` workers, without waiting for their startup.

        If `count` is None, grow the pool to its full size of `cores + 1` workers.
        """
        with self._condition:
            self._grow_pool(self.cores + 1 if count is None else min(count, self.cores))

    def run_task(self, task: Task[Result], control: Control) -> Result:
        """Wait for a worker, run `task` on it, and return the result."""
        queue = self._background_queue if task.background else self._search_queue
        entry = QueuedTask(control.owner)
        with self._condition:
            self._wait_until_scheduled(queue, entry, control)
            waiting_count = len(self._search_queue.waiting) + len(self._background_queue.waiting)
            idle_core_count = self.cores - len(self._busy_workers) - waiting_count
            worker = self._acquire_worker(queue, entry)
        try:
            return worker.run_task(task, task.threads or max(1, idle_core_count), control)
        finally:
            self._release_worker(queue, worker)

    def run_priority_function(self, function: Callable[[], Result]) -> Result:
        """Return `function()`, called in this process."""
        return function()

    def share_file(self, path: Path) -> AbstractContextManager[Path]:
        """Return a context manager for `path` itself, which local workers can read."""
        return nullcontext(path)

    def broadcast_task(self, task: Task[Any]) -> None:
        """Start the full pool, keep it at that size, and run `task` on each idle worker."""

        def run_on_worker(worker: WorkerProcess) -> None:
            try:
                worker.run_task(task, 1, Control())
            finally:
                self._release_worker(self._search_queue, worker)

        with self._condition:
            if self._is_closed:
                raise CancelledError
            self._min_worker_count = self.cores + 1
            # All start before any is acquired, so a failed start leaves none marked as busy.
            self._grow_pool(self._min_worker_count)
            workers = [
                self._acquire_worker(self._search_queue, QueuedTask(None))
                for _ in range(self._min_worker_count - len(self._busy_workers))
            ]
        # The first worker compiles the kernels that are not cached, so the others only load them.
        with ThreadPoolExecutor(self._min_worker_count) as thread_pool:
            futures = [thread_pool.submit(run_on_worker, worker) for worker in workers[:1]]
            for future in futures:
                future.exception()
            futures += [thread_pool.submit(run_on_worker, worker) for worker in workers[1:]]
            for future in futures:
                future.result()

    def close(self) -> None:
        """Kill all workers. Queued and running tasks raise `CancelledError`."""
        with self._condition:
            self._is_closed = True
            for worker in self._busy_workers:
                worker.kill_process()
            _close_workers(self._idle_workers)
            self._idle_workers.clear()
            self._condition.notify_all()

    @cached_property
    def _environment(self) -> dict[str, str]:
        """The workers' environment. It is built lazily, because that may create `kernel_cache`."""
        return build_worker_environment(self._kernel_cache)

    def _has_capacity(self, queue: TaskQueue) -> bool:
        """Return whether a task of `queue` can start without an additional worker."""
        searches, background = self._search_queue, self._background_queue
        if queue is background and searches.waiting and self._has_capacity(searches):
            return False
        # Additional workers do not count, so that background tasks always keep one worker.
        busy_count = min(self.cores, len(searches.running)) + len(background.running)
        return len(queue.running) < self.cores and busy_count <= self.cores

    def _is_schedulable(self, queue: TaskQueue, entry: QueuedTask) -> bool:
        """Return whether `entry` is next in `queue`, and a worker is available for it."""
        has_capacity = self._has_capacity(queue) or (
            queue is self._search_queue
            and len(self._busy_workers) <= self.cores + MAX_ADDITIONAL_WORKERS
            and queue.is_blocked_by_long_tasks(entry.owner, self.cores)
        )
        return has_capacity and queue.select_next_task() is entry

    def _wait_until_scheduled(self, queue: TaskQueue, entry: QueuedTask, control: Control) -> None:
        """Keep `entry` in `queue` until it can start. The caller must hold `_condition`."""
        queue.waiting.append(entry)
        try:
            while not (self._is_closed or control.cancelled):
                if self._is_schedulable(queue, entry):
                    return
                self._condition.wait(POLL_INTERVAL_S)
            raise CancelledError
        finally:
            queue.waiting.remove(entry)
            self._condition.notify_all()

    def _acquire_worker(self, queue: TaskQueue, entry: QueuedTask) -> WorkerProcess:
        """Return the most recently used idle worker, whose caches are warmest, or a new one."""
        while self._idle_workers and not self._idle_workers[-1].is_reusable:
            self._idle_workers.pop().close()
        worker = self._idle_workers.pop() if self._idle_workers else self._spawn_worker()
        self._busy_workers[worker] = entry
        queue.mark_task_started(entry)
        return worker

    def _release_worker(self, queue: TaskQueue, worker: WorkerProcess) -> None:
        """Return `worker` to the idle list, or close it if it is unusable or surplus."""
        with self._condition:
            queue.mark_task_finished(self._busy_workers.pop(worker))
            self._condition.notify_all()
            # Additional workers stay loaded until more than `cores` + 1 workers are idle.
            if worker.is_reusable and not self._is_closed and len(self._idle_workers) <= self.cores:
                self._idle_workers.append(worker)
            else:
                worker.close()
                with suppress(ResourceExhaustedError):  # The next task starts its own worker.
                    self._grow_pool(self._min_worker_count)

    def _grow_pool(self, count: int) -> None:
        """Start idle workers until there are `count` workers in total."""
        while not self._is_closed and len(self._idle_workers) + len(self._busy_workers) < count:
            self._idle_workers.insert(0, self._spawn_worker())

    def _spawn_worker(self) -> WorkerProcess:
        return WorkerProcess(self._preload, self._environment)


def _close_workers(workers: Sequence[WorkerProcess]) -> None:
    """Kill all `workers` before waiting for any, so that they exit concurrently."""
    for worker in workers:
        worker.kill_process()
    for worker in workers:
        worker.close()
