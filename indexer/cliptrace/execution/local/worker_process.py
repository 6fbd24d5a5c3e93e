"""The parent's handle on one local worker.

A worker is a new interpreter, not a `multiprocessing` child: a forked child deadlocks after OpenMP
has run, and a spawned child would run the user's script again.
"""

import logging
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, cast

from cliptrace.core.control import Control
from cliptrace.core.errors import CancelledError, TimeLimitError, WorkerError, translate_disk_errors
from cliptrace.execution.executor import Result, Task
from cliptrace.execution.local.kernel_cache import select_kernel_cache
from cliptrace.execution.local.worker_events import WorkerEvent

# The longest delay before a cancellation or a timeout is detected.
POLL_INTERVAL_S = 0.05

_log = logging.getLogger(__name__)


def build_worker_environment(kernel_cache: Path | None) -> dict[str, str]:
    """Return this process's environment variables, adapted for a worker.

    CLIPTRACE_* variables are removed, since they may hold secrets. Native libraries are limited to
    one thread, since the executor assigns the cores. `kernel_cache` is numba's fallback cache.
    """
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith("CLIPTRACE_")
    }
    environment |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    # By default glibc unmaps each freed array, and the next one is faulted in page by page.
    environment.setdefault("MALLOC_MMAP_THRESHOLD_", str(16 << 20))
    environment.setdefault("MALLOC_TRIM_THRESHOLD_", str(64 << 20))
    environment["PYTHONPATH"] = os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path)
    if kernel_cache and (cache_directory := select_kernel_cache(kernel_cache)):
        environment["NUMBA_CACHE_DIR"] = str(cache_directory)
    return environment


class WorkerProcess:
    """A process that runs one task at a time. Only `kill_process` is safe from a second thread."""

    @translate_disk_errors()
    def __init__(self, module_names: Sequence[str], environment: Mapping[str, str]) -> None:
        parent_socket, child_socket = socket.socketpair()
        with parent_socket, child_socket:
            command = [sys.executable, "-P", "-m", "cliptrace.execution.local.worker_main"]
            self._process = subprocess.Popen(
                [*command, str(child_socket.fileno()), *module_names],
                env=environment,
                pass_fds=[child_socket.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                process_group=0,  # Ctrl-C reaches only the parent, which decides what to stop.
            )
            self._connection = Connection(parent_socket.detach())
        self._has_unfinished_task = False
        self._is_killed = False

    @property
    def is_reusable(self) -> bool:
        """Whether the process is alive, and its last task was not abandoned."""
        return not self._has_unfinished_task and self._process.poll() is None

    def run_task(self, task: Task[Result], thread_count: int, control: Control) -> Result:
        """Run `task` on `thread_count` cores, and return its result or raise its error."""
        self._has_unfinished_task = True
        self._send_payload((task.function, thread_count))
        event, value = self._wait_for_final_event(task, control)
        if event is WorkerEvent.UNEXPECTED_ERROR:  # Its state is unknown, so it is not reused.
            class_name, traceback_text = value
            _log.error("A worker failed:\n%s", traceback_text)
            raise WorkerError(f"The task raised an unexpected {class_name}.")
        self._has_unfinished_task = False
        if event is WorkerEvent.ERROR:
            raise value
        return cast(Result, value)

    def kill_process(self) -> None:
        """Send SIGKILL without waiting. A running task raises `CancelledError`."""
        self._is_killed = True
        self._process.kill()

    def close(self) -> None:
        """Kill the process, wait for it to exit, and close the socket."""
        self.kill_process()
        self._process.wait()
        self._connection.close()

    def _wait_for_final_event(
        self, task: Task[Result], control: Control
    ) -> tuple[WorkerEvent, Any]:
        """Handle the events of `task`, and return its final (event, value).

        Raise `TimeLimitError` if `control.timeout_s` or `task.stall_timeout_s` expires. The
        timeouts count only the time spent waiting for the worker, excluding module imports and
        kernel compilation.
        """
        is_timing, elapsed_s, last_activity_s = False, 0.0, 0.0
        timeout_s, stall_timeout_s = control.timeout_s, task.stall_timeout_s
        while not control.cancelled:
            poll_start_s = time.monotonic()
            event, value = self._poll_event()
            elapsed_s += time.monotonic() - poll_start_s if is_timing else 0
            if event is WorkerEvent.TIMER:
                is_timing = value
                if not is_timing and control.on_compile:
                    control.on_compile()
            elif event is WorkerEvent.PROGRESS:
                last_activity_s = elapsed_s
                if control.progress:
                    control.progress(float(value))
            elif event is WorkerEvent.MESSAGE:
                last_activity_s = elapsed_s
                self._send_payload(task.message_handler(value) if task.message_handler else None)
            elif event is not None:
                return event, value
            if timeout_s is not None and elapsed_s > timeout_s:
                raise TimeLimitError(f"The task exceeded its time limit of {timeout_s:g} s.")
            if stall_timeout_s is not None and elapsed_s - last_activity_s > stall_timeout_s:
                raise TimeLimitError(f"The task reported no progress for {stall_timeout_s:g} s.")
        raise CancelledError

    def _send_payload(self, payload: object) -> None:
        try:
            self._connection.send(payload)
        except ConnectionError:
            raise self._build_exit_error() from None

    def _poll_event(self) -> tuple[WorkerEvent | None, Any]:
        """Return the next (event, value), or (None, None) after `POLL_INTERVAL_S` without one."""
        try:
            if not self._connection.poll(POLL_INTERVAL_S):
                return None, None
            return cast(tuple[WorkerEvent, Any], self._connection.recv())
        except (EOFError, OSError):
            raise self._build_exit_error() from None

    def _build_exit_error(self) -> CancelledError | WorkerError:
        """Wait for the process to exit, and return the error that describes the cause."""
        status = self._process.wait()
        if self._is_killed:
            return CancelledError()
        cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        return WorkerError(f"The worker process died ({cause}).")
