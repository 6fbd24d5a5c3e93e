"""Small task functions for testing executors. Workers import this module."""

import os
import signal
import time

from cliptrace.core.errors import LimitError
from cliptrace.execution.stream_messages import BytesRequest, DecodeWarning


def identify_worker(context):
    """Return the worker's process id and the task's thread count."""
    return os.getpid(), context.threads


def block_until_released(pid_path, release_path, context):
    """Write the process id to `pid_path`, wait until `release_path` exists, and return the id."""
    pid_path.with_suffix(".part").write_text(str(os.getpid()))
    pid_path.with_suffix(".part").replace(pid_path)
    while not release_path.exists():
        time.sleep(0.01)
    return os.getpid()


def report_progress_steps(context):
    """Report the fractions 0.25, 0.5 and 1."""
    for fraction in (0.25, 0.5, 1.0):
        context.report_progress(fraction)


def report_progress_forever(context):
    """Report the fraction 0.5 every 10 ms, and never return."""
    while True:
        context.report_progress(0.5)
        time.sleep(0.01)


def send_stream_messages(context):
    """Send a warning and then a request for bytes, and return both replies."""
    return context.send_message(DecodeWarning("A warning.")), context.send_message(BytesRequest())


def block_without_progress(context):
    """Sleep for an hour without reporting progress."""
    time.sleep(3600)


def kill_worker(context):
    """Send SIGKILL to the worker that runs this task."""
    os.kill(os.getpid(), signal.SIGKILL)


def raise_limit_error(context):
    """Raise a `CliptraceError`, which the caller must receive unchanged."""
    raise LimitError("Too long.")


def raise_unexpected_error(context):
    """Raise an exception whose message must not reach the caller."""
    raise KeyError("/a/private/path")


def write_to_full_device(context):
    """Write to /dev/full, which raises ENOSPC."""
    with open("/dev/full", "wb", buffering=0) as device:  # noqa: PTH123
        device.write(b"x")


def compile_slow_kernel(context):
    """Compile a kernel for at least 0.6 s, and return its result, 7."""
    import numba
    from numba.extending import overload

    def get_constant():
        pass

    @overload(get_constant)
    def _implement_get_constant():
        time.sleep(0.6)
        return lambda: 7

    return numba.njit(lambda: get_constant())()
