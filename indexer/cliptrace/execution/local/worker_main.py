"""A local worker: `python -m cliptrace.execution.local.worker_main SOCKET_FD [MODULE...]`.

It imports the modules, then runs the tasks that its parent sends on the socket, one at a time. It
reports on each with `WorkerEvent`s.
"""

import os
import pickle
import signal
import sys
import threading
import traceback
from functools import partial
from importlib import import_module
from multiprocessing.connection import Connection
from queue import SimpleQueue
from typing import cast

from cliptrace.core.errors import CliptraceError, translate_disk_errors
from cliptrace.execution.executor import Message, Reply, TaskContext
from cliptrace.execution.local.worker_events import WorkerEvent
from cliptrace.execution.startup import freeze_imported_objects


class _ParentChannel:
    """The thread-safe connection to the parent. When it closes, this process exits at once.

    The socket closes however the parent ends, so no worker outlives it.
    """

    def __init__(self, socket_fd: int) -> None:
        self._connection = Connection(socket_fd)
        self._inbox: SimpleQueue[bytes] = SimpleQueue()
        self._send_lock, self._message_lock = threading.Lock(), threading.Lock()
        threading.Thread(target=self._fill_inbox, daemon=True).start()

    def receive_payload(self) -> bytes:
        """Wait for the parent's next pickled task or reply, and return it."""
        return self._inbox.get()

    def send_event(self, event: WorkerEvent, value: object) -> None:
        """Send the pair (`event`, `value`) to the parent."""
        with self._send_lock:
            try:
                self._connection.send((event, value))
            except ConnectionError:
                os._exit(0)

    def send_message(self, message: Message[Reply]) -> Reply:
        """Send `message` to the running task's `message_handler`, and return its reply."""
        with self._message_lock:
            self.send_event(WorkerEvent.MESSAGE, message)
            return cast(Reply, pickle.loads(self.receive_payload()))

    def _fill_inbox(self) -> None:
        try:
            while True:
                self._inbox.put(self._connection.recv_bytes())
        finally:
            os._exit(0)


def main(socket_fd: str, *module_names: str) -> None:
    """Import `module_names`, then run tasks until the socket `socket_fd` closes."""
    # A service manager sends SIGTERM to every process. Only the parent decides when a task stops.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    parent = _ParentChannel(int(socket_fd))
    with freeze_imported_objects():
        for module_name in module_names:
            import_module(module_name)
    if "numba" in sys.modules:
        from cliptrace.execution.local.compile_listener import register_compile_listener

        register_compile_listener(
            lambda is_compiling: parent.send_event(WorkerEvent.TIMER, not is_compiling)
        )
    while True:
        _run_task(parent.receive_payload(), parent)


def _run_task(payload: bytes, parent: _ParentChannel) -> None:
    """Run the pickled (function, thread count) in `payload`, and send its result or error."""
    try:
        function, thread_count = pickle.loads(payload)
        parent.send_event(WorkerEvent.TIMER, True)
        report_progress = partial(parent.send_event, WorkerEvent.PROGRESS)
        with translate_disk_errors():
            result = function(TaskContext(thread_count, report_progress, parent.send_message))
        parent.send_event(WorkerEvent.RESULT, result)
    except CliptraceError as error:
        parent.send_event(WorkerEvent.ERROR, error)
    except Exception as error:
        details = (type(error).__name__, traceback.format_exc())
        parent.send_event(WorkerEvent.UNEXPECTED_ERROR, details)


if __name__ == "__main__":
    main(*sys.argv[1:])
