"""The executor for a Dask cluster. Dask schedules the tasks, and reruns those of a lost worker."""

import pickle
import shutil
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice
from pathlib import Path
from queue import Empty
from typing import Any, Self

from cliptrace.core.control import Control
from cliptrace.core.errors import (
    CancelledError,
    ClusterError,
    ConflictError,
    WorkerError,
    translate_disk_errors,
)
from cliptrace.execution import tasks
from cliptrace.execution.cluster.compatibility import (
    FileSignature,
    WorkerRequirements,
    check_files,
    read_versions,
)
from cliptrace.execution.cluster.scheduler_connection import SchedulerConnection, TaskHandle
from cliptrace.execution.cluster.task_requests import TaskEvent, TaskOutcome, TaskRequest
from cliptrace.execution.executor import Result, Task
from cliptrace.execution.local.worker_process import POLL_INTERVAL_S
from cliptrace.storage import leases
from cliptrace.storage.data_directory import DataDirectory
from cliptrace.storage.inputs import InputFile, find_inputs

# A task's process may have died with its Dask worker, through no fault of the task.
MAX_ATTEMPTS = 3
# How long a task waits while the scheduler has no workers, as it may during a restart.
NO_WORKERS_TIMEOUT_S = 30.0
# How long to wait for a cancelled task to confirm that it has stopped. A lost worker never does.
STOP_TIMEOUT_S = 5.0
# How many files under each input path are checked at start-up. Each task checks its own again.
SAMPLE_FILE_COUNT = 20
# Dask runs the highest priority first.
BACKGROUND_PRIORITY, SEARCH_PRIORITY, HIGHEST_PRIORITY = range(3)


class ClusterExecutor:
    """An `Executor` on a Dask cluster. `cliptrace.cluster.connect` documents the parameters."""

    def __init__(
        self, address: str, data_directory: Path, *, shard_bytes: int | None, spare_thread: bool
    ) -> None:
        self._directory = DataDirectory(data_directory.absolute())
        self._requirements = WorkerRequirements(read_versions(), self._directory.root)
        self._shard_bytes, self._spare_thread = shard_bytes, spare_thread
        self._condition = threading.Condition()
        self._running_counts: Counter[str | None] = Counter()
        self._is_closed = False
        self._is_shared_by_directory: dict[Path, bool] = {}
        self._connection = SchedulerConnection(address)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    @property
    def cores(self) -> int:
        """The total number of the Dask workers' threads."""
        return self._connection.inventory.thread_count

    def check_shared_paths(self, paths: Iterable[Path] = ()) -> None:
        """Raise unless every worker shares `paths` and the data directory, which must exist."""
        with translate_disk_errors(), leases.hold_write_lease(self._directory) as staging_directory:
            lease_path = self._directory.leases / staging_directory.name
            self._connection.check_workers(partial(self._requirements.check_host, lease_path))
        inputs = (item for path in paths for item in islice(find_inputs(path), SAMPLE_FILE_COUNT))
        signatures = [
            FileSignature.from_path(item.path) for item in inputs if isinstance(item, InputFile)
        ]
        self._connection.check_workers(partial(check_files, list(filter(None, signatures))))

    def run_task(self, task: Task[Result], control: Control) -> Result:
        """Run `task` on any worker, and return its result."""
        priority = BACKGROUND_PRIORITY if task.background else SEARCH_PRIORITY
        with self._limit_concurrency(task, control):
            return self._run_with_retries(task, control, priority)

    def run_priority_function(self, function: Callable[[], Result]) -> Result:
        """Run `function` on a worker ahead of all queued tasks, and return its result.

        If the cluster is unavailable, call `function` in this process, so that finished results are
        still committed.
        """
        task = Task(partial(tasks.call_function, function))
        with suppress(CancelledError, ClusterError):
            return self._run_with_retries(task, Control(), HIGHEST_PRIORITY)
        return function()

    def broadcast_task(self, task: Task[Any]) -> None:
        """Run `task` on every idle process of every Dask worker."""
        addresses = self._connection.inventory.addresses
        run_on_worker = partial(self._run_with_retries, task, Control(), SEARCH_PRIORITY)
        with ThreadPoolExecutor(len(addresses)) as thread_pool:
            list(thread_pool.map(run_on_worker, addresses))

    @contextmanager
    def share_file(self, path: Path) -> Iterator[Path]:
        """Yield `path` if the workers can read it, or else a copy in the data directory."""
        if self._is_shared(path):
            yield path
            return
        with translate_disk_errors(), leases.hold_write_lease(self._directory) as staging_directory:
            yield Path(shutil.copyfile(path, staging_directory / "query"))

    def close(self) -> None:
        """Cancel this executor's tasks and disconnect. The cluster keeps running."""
        with self._condition:
            was_closed, self._is_closed = self._is_closed, True
        if not was_closed:
            self._connection.close()

    def _is_shared(self, path: Path) -> bool:
        """Return whether the workers can read `path`. The result is cached for its directory."""
        signature = FileSignature.from_path(path)
        if signature is None or path.is_relative_to(self._directory.root):
            return True
        if path.parent not in self._is_shared_by_directory:
            try:
                self._connection.check_workers(partial(check_files, [signature]))
            except ClusterError:
                self._connection.check_connection()
                self._is_shared_by_directory[path.parent] = False
        return self._is_shared_by_directory.setdefault(path.parent, True)

    @contextmanager
    def _limit_concurrency(self, task: Task[Result], control: Control) -> Iterator[None]:
        """With `spare_thread`, limit the group of `task` to `max(1, cores - 1)` running tasks.

        Block until the group is below the limit. This reserves a thread for other groups, because
        Dask never preempts a task. Background tasks form one group, and the searches of each
        `control.owner` form a separate group.
        """
        if not (self._spare_thread and (task.background or control.owner)):
            yield
            return
        group = None if task.background else control.owner
        with self._condition:
            while self._running_counts[group] >= max(1, self.cores - 1):
                self._raise_if_cancelled(control)
                self._condition.wait(POLL_INTERVAL_S)
            self._running_counts[group] += 1
        try:
            yield
        finally:
            with self._condition:
                self._running_counts[group] -= 1
                self._condition.notify_all()

    def _run_with_retries(
        self, task: Task[Result], control: Control, priority: int, worker_address: str | None = None
    ) -> Result:
        """Run `task` and return its result, retrying if the worker process terminates.

        Make at most `MAX_ATTEMPTS` attempts. With `worker_address`, run `task` on all processes of
        that worker. A task with a `message_handler` is not retried, because its messages have side
        effects.
        """
        default_shard_bytes = self._connection.inventory.min_memory_bytes // 2 or sys.maxsize
        input_signature = FileSignature.from_path(task.input_path) if task.input_path else None
        request = TaskRequest(
            requirements=self._requirements,
            pickled_function=pickle.dumps(task.function),
            shard_bytes=self._shard_bytes or default_shard_bytes,
            background=task.background,
            threads=task.threads,
            stall_timeout_s=task.stall_timeout_s,
            timeout_s=control.timeout_s,
            input_signature=input_signature,
            broadcast=worker_address is not None,
        )
        for _ in range(1 if task.message_handler else MAX_ATTEMPTS):
            self._raise_if_cancelled(control)
            with self._connection.submit_request(request, priority, worker_address) as handle:
                outcome = self._wait_for_outcome(handle, task, control)
            if not isinstance(outcome, CancelledError | WorkerError):
                break
        if isinstance(outcome, bytes):
            result: Result = pickle.loads(outcome)
            return result
        if (
            isinstance(outcome, ClusterError)
            and input_signature
            and not input_signature.is_current()
        ):
            raise ConflictError(
                "The file changed while its task was queued. Try again when it is complete."
            )
        if isinstance(outcome, CancelledError):
            raise ClusterError("The worker was shut down while it ran the task.")
        raise outcome

    def _wait_for_outcome(
        self, handle: TaskHandle, task: Task[Result], control: Control
    ) -> TaskOutcome:
        """Handle the task's events until it finishes, and return its outcome.

        On an exception, cancel the task and wait up to `STOP_TIMEOUT_S` for it to stop.
        """
        worker_address, is_running = "", False
        try:
            while True:
                event, value = self._wait_for_event(handle, control)
                if event == "finished":
                    self._raise_if_cancelled(Control())  # `close` also finishes the request.
                    return handle.get_outcome()
                if event == "started":
                    if worker_address and task.message_handler:
                        raise ClusterError("The worker that was reading the stream was lost.")
                    worker_address, is_running = value, True
                elif event == "stopped":
                    is_running = False
                elif event == "progress" and control.progress:
                    control.progress(value)
                elif event == "compiling" and control.on_compile:
                    control.on_compile()
                elif event == "message":
                    handler = task.message_handler
                    reply = handler(pickle.loads(value)) if handler else None
                    self._connection.send_reply(handle, worker_address, pickle.dumps(reply))
        finally:
            if is_running and self._connection.is_connected and handle.future.cancel():
                with suppress(Empty):
                    while handle.events.get(timeout=STOP_TIMEOUT_S)[0] != "stopped":
                        pass

    def _wait_for_event(self, handle: TaskHandle, control: Control) -> tuple[TaskEvent, Any]:
        """Return the task's next (event, value). Raise on cancellation or a cluster failure."""
        while True:
            self._raise_if_cancelled(control)
            self._connection.check_connection()
            with suppress(Empty):
                return handle.events.get(timeout=POLL_INTERVAL_S)
            if time.monotonic() - self._connection.inventory.updated_s > NO_WORKERS_TIMEOUT_S:
                message = f"The cluster has had no workers for {NO_WORKERS_TIMEOUT_S:g} s."
                raise ClusterError(message)

    def _raise_if_cancelled(self, control: Control) -> None:
        if self._is_closed or control.cancelled:
            raise CancelledError
