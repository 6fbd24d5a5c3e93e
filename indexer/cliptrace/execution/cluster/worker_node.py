"""The plugin that runs cliptrace's tasks on a Dask worker.

The Dask worker only relays. Tasks run in separate processes, as on one machine, so a file that
crashes or hangs the decoder terminates one process. Dask also does not count those processes'
mapped segments as used memory, which would make it pause the worker.
"""

import asyncio
import os
import pickle
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from distributed import Worker, WorkerPlugin, get_worker

from cliptrace.core.control import Control
from cliptrace.core.errors import CancelledError, CliptraceError, ClusterError
from cliptrace.execution.cluster.all_reduce import run_on_shards
from cliptrace.execution.cluster.compatibility import build_incompatibility_error, check_files
from cliptrace.execution.cluster.remote_shards import ShardRequest
from cliptrace.execution.cluster.task_requests import (
    EVENT_TOPIC,
    TaskEvent,
    TaskOutcome,
    TaskRequest,
    run_pickled_function,
)
from cliptrace.execution.executor import Message, Task
from cliptrace.execution.local.executor import LocalExecutor
from cliptrace.execution.local.worker_process import POLL_INTERVAL_S

# The shortest time between a task's progress events, all of which pass through the scheduler.
PROGRESS_INTERVAL_S = 0.5
# A shard whose step takes longer is reassigned to another worker.
STEP_TIMEOUT_S = 120.0


def run_task_request(key: str, request: TaskRequest) -> TaskOutcome:
    """Run `request` on this Dask worker, and return its pickled result or its error.

    This is the function of every Dask task. The error is returned so that Dask does not log it.
    """
    node: WorkerNode = get_worker().plugins[WorkerNode.name]
    try:
        return node.run_request(key, request)
    except CliptraceError as error:
        return error


@dataclass
class _RunningTask:
    key: object
    cancel: threading.Event = field(default_factory=threading.Event)
    replies: SimpleQueue[bytes] = field(default_factory=SimpleQueue)
    last_progress_s: float = field(default_factory=time.monotonic)


class _ShardProcess:
    """A process that keeps this worker's shard mapped. It starts on its first step."""

    def __init__(self, kernel_cache: Path) -> None:
        self.executor = LocalExecutor(1, kernel_cache=kernel_cache)
        self.thread_pool = ThreadPoolExecutor(1)
        self.pending_step_count = 0


class WorkerNode(WorkerPlugin):  # type: ignore[misc]
    """The scheduler installs this on every worker that joins. It stays for later callers."""

    name = "cliptrace"
    idempotent = True

    async def setup(self, worker: Worker) -> None:
        """Start the task processes, and register the RPC handlers on `worker`."""
        # Dask's nanny sets this for its own process. In a task process, it would make glibc
        # return every large array to the kernel and fault it in again.
        os.environ.pop("MALLOC_TRIM_THRESHOLD_", None)
        kernel_cache, core_count = Path(worker.local_directory) / "kernels", worker.state.nthreads
        self._worker, self._loop = worker, asyncio.get_running_loop()
        self._executor = LocalExecutor(core_count, kernel_cache=kernel_cache)
        self._executor.start_workers(core_count)
        self._shard_processes = [_ShardProcess(kernel_cache) for _ in range(core_count)]
        self._running_tasks: dict[object, _RunningTask] = {}
        worker.handlers.update(
            cliptrace_step=self._run_shard_step, cliptrace_reply=self._receive_reply
        )

    def teardown(self, worker: Worker) -> None:
        """Kill the task processes and the shard processes."""
        for executor in (self._executor, *(process.executor for process in self._shard_processes)):
            executor.close()

    def transition(self, key: object, start: str, finish: str, **_details: Any) -> None:
        """Cancel a task when it leaves the state "executing". Dask cannot stop its thread."""
        if running_task := self._running_tasks.pop(key, None):
            running_task.cancel.set()
        if finish == "executing":
            self._running_tasks[key] = _RunningTask(key)

    def run_request(self, key: str, request: TaskRequest) -> bytes:
        """Run `request` in a task process, publish its events, and return its pickled result."""
        if (running_task := self._running_tasks.get(key)) is None:
            raise CancelledError
        with self._add_address_to_errors():
            request.requirements.check_host()
            check_files([request.input_signature] if request.input_signature else [])
        task = Task(
            partial(run_pickled_function, request.pickled_function, request.shard_bytes),
            background=request.background,
            threads=request.threads and min(request.threads, self._executor.cores),
            stall_timeout_s=request.stall_timeout_s,
            message_handler=partial(self._handle_message, request, running_task),
        )
        control = Control(
            progress=partial(self._publish_progress, running_task),
            cancel=running_task.cancel,
            timeout_s=request.timeout_s,
            on_compile=partial(self._publish_event, running_task, "compiling"),
        )
        self._publish_event(running_task, "started", self._worker.address)
        try:
            if request.broadcast:
                self._executor.broadcast_task(task)
                return pickle.dumps(None)
            return self._executor.run_task(task, control)
        finally:
            self._publish_event(running_task, "stopped")

    def _publish_event(
        self, running_task: _RunningTask, event: TaskEvent, value: object = None
    ) -> None:
        self._worker.log_event(EVENT_TOPIC, (running_task.key, event, value))

    def _publish_progress(self, running_task: _RunningTask, fraction: float) -> None:
        if time.monotonic() - running_task.last_progress_s >= PROGRESS_INTERVAL_S:
            running_task.last_progress_s = time.monotonic()
            self._publish_event(running_task, "progress", fraction)

    def _handle_message(
        self, request: TaskRequest, running_task: _RunningTask, message: Message[Any]
    ) -> object:
        """Return the reply to the task's `message`.

        This worker handles a `ShardRequest`, and forwards any other message to the client that
        submitted the task.
        """
        if isinstance(message, ShardRequest):
            return self._handle_shard_request(request, running_task, message)
        self._publish_event(running_task, "message", pickle.dumps(message))
        while not running_task.cancel.is_set():
            with suppress(Empty):
                return pickle.loads(running_task.replies.get(timeout=POLL_INTERVAL_S))
        raise CancelledError

    def _handle_shard_request(
        self, request: TaskRequest, running_task: _RunningTask, shard_request: ShardRequest
    ) -> list[bytes]:
        """Run `shard_request` on the event loop, and return the workers' pickled results."""
        coroutine = run_on_shards(self._worker, request.requirements, shard_request)
        future = asyncio.run_coroutine_threadsafe(coroutine, self._loop)
        while not (running_task.cancel.is_set() or future.cancelled()):
            if wait([future], POLL_INTERVAL_S).done:
                return future.result()
        future.cancel()
        raise CancelledError

    def _receive_reply(self, key: str, payload: bytes) -> None:
        """Handle the RPC `cliptrace_reply`: pass the caller's pickled reply to the task `key`."""
        if running_task := self._running_tasks.get(key):
            running_task.replies.put(payload)

    async def _run_shard_step(self, request: bytes) -> bytes:
        """Handle the RPC `cliptrace_step`: run one step of a shard session.

        `request` is the pickled (requirements, process index, step). A session's first step has no
        index, and goes to the least busy process. Return the pickled (process index, step output),
        or the pickled error.
        """
        requirements, process_index, step = pickle.loads(request)
        if process_index is None:
            step_counts = [process.pending_step_count for process in self._shard_processes]
            process_index = step_counts.index(min(step_counts))
        process, control = self._shard_processes[process_index], Control(timeout_s=STEP_TIMEOUT_S)
        process.pending_step_count += 1
        try:
            with self._add_address_to_errors():
                requirements.check_host()
            run_step = partial(process.executor.run_task, Task(step), control)
            output = await self._loop.run_in_executor(process.thread_pool, run_step)
            return pickle.dumps((process_index, output))
        except CliptraceError as error:
            return pickle.dumps(error)
        finally:
            process.pending_step_count -= 1

    @contextmanager
    def _add_address_to_errors(self) -> Iterator[None]:
        """Prefix the message of a `ClusterError` with this worker's address."""
        try:
            yield
        except ClusterError as error:
            raise build_incompatibility_error(f"The worker {self._worker.address}", error) from None
