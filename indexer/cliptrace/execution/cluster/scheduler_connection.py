"""The connection to a Dask scheduler, which is re-established whenever it breaks.

The Dask client runs on a private event loop, where every wait can be given a timeout.
"""

import asyncio
import logging
import secrets
import threading
import time
import weakref
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from queue import SimpleQueue
from typing import Any, TypeVar
from urllib.parse import urlsplit

from distributed import Client, KilledWorker
from distributed.client import FutureCancelledError

from cliptrace.core.errors import ClusterError, InvalidInputError
from cliptrace.execution.cluster.compatibility import (
    build_incompatibility_error,
    check_versions,
    read_versions,
)
from cliptrace.execution.cluster.task_requests import (
    EVENT_TOPIC,
    TaskEvent,
    TaskOutcome,
    TaskRequest,
)
from cliptrace.execution.cluster.worker_node import WorkerNode, run_task_request

CONNECT_TIMEOUT_S = 3.0
# For a call to all workers, which may have to import cliptrace first.
CALL_TIMEOUT_S = 60.0
# How often the list of workers is fetched, or a broken connection is retried.
REFRESH_INTERVAL_S = 1.0

_Result = TypeVar("_Result")
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class WorkerInventory:
    """The last non-empty list of the scheduler's workers, fetched at monotonic time `updated_s`.

    `min_memory_bytes` is the lowest of their memory limits, or 0 if none has one.
    """

    addresses: tuple[str, ...]
    thread_count: int
    min_memory_bytes: int
    updated_s: float


@dataclass(frozen=True)
class TaskHandle:
    """A submitted request. `events` receives its events, and "finished" once `future` is done."""

    key: str
    events: SimpleQueue[tuple[TaskEvent, Any]]
    future: Future[TaskOutcome]

    def get_outcome(self) -> TaskOutcome:
        """Return the task's outcome. Raise `ClusterError` if Dask could not run it."""
        try:
            return self.future.result()
        except KilledWorker as error:
            raise ClusterError("Every worker that ran the task was lost.") from error
        except Exception as error:
            raise ClusterError(f"The cluster could not run a task: {error!r}") from error


class SchedulerConnection:
    """A thread-safe, blocking client of a Dask scheduler.

    The constructor raises unless the scheduler has workers, and all have this process's versions.
    """

    inventory: WorkerInventory

    def __init__(self, address: str) -> None:
        _validate_address(address)
        self._address = address
        logging.getLogger("distributed.client").addFilter(_is_reportable_record)
        self._client: Any = None
        self._stream: Any = None
        self._monitor: Future[None] = Future()
        self._event_queues: dict[str, SimpleQueue[tuple[TaskEvent, Any]]] = {}
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="dask", daemon=True)
        self._thread.start()
        try:
            self._run_coroutine(self._connect_client())
        except BaseException:
            self.close()
            raise
        self._monitor = self._start_coroutine(self._monitor_connection())

    @property
    def is_connected(self) -> bool:
        """Whether the stream on which `EVENT_TOPIC` was subscribed is open.

        A client that has reconnected by itself has a new stream, without the subscription.
        """
        return bool(self._stream) and not self._stream.closed()

    def check_connection(self) -> None:
        """Raise `ClusterError` unless the scheduler is connected."""
        if not self.is_connected:
            raise self._build_disconnection_error()

    def check_workers(self, check: Callable[[], None]) -> None:
        """Run `check` on every worker, and raise `ClusterError` for the first on which it fails."""
        self.check_connection()
        self._run_coroutine(self._run_check_on_workers(check))

    @contextmanager
    def submit_request(
        self, request: TaskRequest, priority: int, preferred_worker: str | None
    ) -> Iterator[TaskHandle]:
        """Submit `request` and yield its handle. Exiting the context cancels the request.

        If the worker at the address `preferred_worker` has disconnected, another worker runs the
        request.
        """
        self.check_connection()
        key = f"cliptrace-{secrets.token_hex(16)}"
        events = self._event_queues[key] = SimpleQueue()
        future = self._start_coroutine(self._run_request(key, request, priority, preferred_worker))
        future.add_done_callback(lambda _: events.put(("finished", None)))
        try:
            yield TaskHandle(key, events, future)
        finally:
            future.cancel()
            del self._event_queues[key]

    def send_reply(self, handle: TaskHandle, worker_address: str, pickled_reply: bytes) -> None:
        """Send the reply to a task's message to the worker that runs the task."""

        async def call_worker() -> None:
            message = {"op": "cliptrace_reply", "key": handle.key, "payload": pickled_reply}
            await self._client.scheduler.broadcast(msg=message, workers=[worker_address])

        self._run_coroutine(call_worker())

    def close(self) -> None:
        """Disconnect, cancel all requests, and stop the event loop."""

        async def shut_down_loop() -> None:
            await self._disconnect_client()
            other_tasks = asyncio.all_tasks() - {asyncio.current_task()}
            for task in other_tasks:
                task.cancel()
            await asyncio.gather(*other_tasks, return_exceptions=True)

        self._monitor.cancel()  # Otherwise it would detect the disconnection, and reconnect.
        with suppress(TimeoutError):
            self._start_coroutine(shut_down_loop()).result(2 * CONNECT_TIMEOUT_S)
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        weakref.finalize(self, self._loop.close)  # Deferred: other threads may still use the loop.

    def _build_disconnection_error(self) -> ClusterError:
        return ClusterError(f"The connection to the scheduler at {self._address} was lost.")

    def _start_coroutine(self, coroutine: Coroutine[Any, Any, _Result]) -> Future[_Result]:
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop)

    def _run_coroutine(self, coroutine: Coroutine[Any, Any, None]) -> None:
        """Run `coroutine` on the event loop, and wait up to `CALL_TIMEOUT_S` for it."""
        future = self._start_coroutine(coroutine)
        try:
            future.result(CALL_TIMEOUT_S)
        except OSError as error:
            future.cancel()
            message = f"The cluster at {self._address} does not respond. {error}"
            raise ClusterError(message.strip()) from error

    async def _connect_client(self) -> None:
        """Connect, check all versions, install the worker plugin and subscribe to task events."""
        try:
            # Dask's own timeout does not cover a peer that accepts and then sends nothing.
            async with asyncio.timeout(CONNECT_TIMEOUT_S + 1):
                self._client = client = Client(
                    self._address,
                    timeout=CONNECT_TIMEOUT_S,
                    asynchronous=True,
                    set_as_default=False,
                )
                await client
        except Exception as error:
            raise ClusterError(
                f"No Dask scheduler can be reached at {self._address}: check the address and "
                f"the TLS settings. {_format_root_cause(error) or 'There was no response.'}"
            ) from error
        stream = client.scheduler_comm
        await self._refresh_inventory()
        try:
            await client.run_on_scheduler(check_versions, read_versions())
        except Exception as error:
            raise build_incompatibility_error("The scheduler", error) from error
        await self._run_check_on_workers(check_versions, read_versions())
        await client.register_plugin(WorkerNode())
        client.subscribe_topic(EVENT_TOPIC, self._route_event)
        self._stream = stream

    async def _disconnect_client(self) -> None:
        client, self._client, self._stream = self._client, None, None
        if client is not None:
            with suppress(Exception):
                await asyncio.wait_for(client.close(), CONNECT_TIMEOUT_S)

    async def _monitor_connection(self) -> None:
        """Every `REFRESH_INTERVAL_S`, reconnect if necessary and refresh `inventory`."""
        while True:
            await asyncio.sleep(REFRESH_INTERVAL_S)
            try:
                async with asyncio.timeout(CALL_TIMEOUT_S):
                    if not self.is_connected:
                        await self._disconnect_client()
                        await self._connect_client()
                    await self._refresh_inventory()
            except Exception as error:  # Callers get their own error when they run a task.
                _log.debug("The cluster cannot be used: %s", error)

    async def _refresh_inventory(self) -> None:
        if not (workers := (await self._client.scheduler.identity(n_workers=-1))["workers"]):
            raise ClusterError(f"The scheduler at {self._address} has no workers.")
        memory_limits = [worker["memory_limit"] for worker in workers.values()]
        self.inventory = WorkerInventory(
            addresses=tuple(workers),
            thread_count=sum(worker["nthreads"] for worker in workers.values()),
            min_memory_bytes=min(filter(None, memory_limits), default=0),
            updated_s=time.monotonic(),
        )

    async def _run_check_on_workers(self, check: Callable[..., None], *arguments: object) -> None:
        errors = await self._client.run(check, *arguments, on_error="return")
        for address, error in sorted(errors.items()):
            # An unreachable worker is leaving the cluster, and each task repeats the checks.
            if error is not None and not isinstance(error, OSError):
                raise build_incompatibility_error(f"The worker {address}", error)

    async def _run_request(
        self, key: str, request: TaskRequest, priority: int, preferred_worker: str | None
    ) -> TaskOutcome:
        """Run `request` as the Dask task `key`, and return its outcome."""
        options: dict[str, object] = {"key": key, "priority": priority}
        if preferred_worker:
            options |= {"workers": [preferred_worker], "allow_other_workers": True}
        future = self._client.submit(run_task_request, key, request, **options)
        try:
            outcome: TaskOutcome = await future
        except FutureCancelledError:
            return self._build_disconnection_error()
        finally:
            future.release()
        return outcome

    def _route_event(self, record: tuple[float, tuple[str, TaskEvent, Any]]) -> None:
        """Put a published event in its task's queue. Ignore the events of other callers."""
        _timestamp, (key, event, value) = record
        if events := self._event_queues.get(key):
            events.put((event, value))


def _format_root_cause(error: BaseException) -> str:
    while error.__cause__:
        error = error.__cause__
    return str(error)


def _is_reportable_record(record: logging.LogRecord) -> bool:
    """Return False for the traceback that a client logs if it is closed while it reconnects."""
    return not (record.exc_info and isinstance(record.exc_info[1], asyncio.CancelledError))


def _validate_address(address: str) -> None:
    """Raise `InvalidInputError` unless `address` is a TCP or TLS host and port.

    Given an incomplete address, Dask may start its own cluster.
    """
    with suppress(ValueError):
        parts = urlsplit(address if "://" in address else f"tcp://{address}")
        if parts.scheme in ("tcp", "tls") and parts.hostname and parts.port and not parts.path:
            return
    raise InvalidInputError(
        f"The scheduler address must be tcp://HOST:PORT or tls://HOST:PORT, not {address!r}."
    )
