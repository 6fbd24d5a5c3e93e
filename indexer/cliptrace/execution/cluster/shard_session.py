"""Runs a function on one shard in steps, each of which ends at an all-reduce or at the result.

The function waits for each sum on its own thread, which leaves the process free for other steps.
So searches that reach the same workers in different orders cannot deadlock.
"""

import pickle
import threading
from collections.abc import Callable
from dataclasses import dataclass
from queue import Empty, SimpleQueue

import numpy as np

from cliptrace.core.arrays import Array
from cliptrace.core.errors import WorkerError
from cliptrace.execution.executor import TaskContext
from cliptrace.index.shards import AllReduce, Segments

# Ends the session of a cancelled or lost search, which sends no more steps. It is longer than
# another shard needs to compile its kernels.
ALL_REDUCE_TIMEOUT_S = 300.0


@dataclass(frozen=True)
class SessionResult:
    """The output of a session's last step: the function's return value."""

    pickled_value: bytes


# This shard's addend of an all-reduce, or the result.
StepOutput = Array | SessionResult


class _Session:
    """The queues between the function's thread and the steps that drive it."""

    def __init__(self, session_id: str) -> None:
        self._session_id = session_id
        self.totals: SimpleQueue[Array] = SimpleQueue()
        self._outputs: SimpleQueue[StepOutput | Exception] = SimpleQueue()

    def run_function(
        self, function: Callable[[Segments, AllReduce], object], segments: Segments
    ) -> None:
        """Call `function` on `segments`, queue its result or exception, and end the session."""
        try:
            self._outputs.put(SessionResult(pickle.dumps(function(segments, self._all_reduce))))
        except Exception as error:
            self._outputs.put(error)
        finally:
            del _sessions[self._session_id]

    def wait_for_output(self) -> StepOutput:
        """Return the function's next addend or its result, or raise its exception."""
        if isinstance(output := self._outputs.get(), Exception):
            raise output
        return output

    def _all_reduce(self, addend: Array) -> Array:
        """Return the sum of `addend` over all shards, in its dtype."""
        self._outputs.put(downcast_counts(addend))
        try:
            return self.totals.get(timeout=ALL_REDUCE_TIMEOUT_S).astype(addend.dtype)
        except Empty:
            message = f"The other shards did not respond within {ALL_REDUCE_TIMEOUT_S:g} s."
            raise WorkerError(message) from None


_sessions: dict[str, _Session] = {}


def start_session(
    session_id: str, pickled_function: bytes, segments: Segments, _context: TaskContext
) -> StepOutput:
    """Start the function on `segments` in a new thread, and return its first output."""
    session = _sessions[session_id] = _Session(session_id)
    arguments = (pickle.loads(pickled_function), segments)
    threading.Thread(target=session.run_function, args=arguments, daemon=True).start()
    return session.wait_for_output()


def resume_session(session_id: str, total: Array, _context: TaskContext) -> StepOutput:
    """Complete the session's pending all-reduce with `total`, and return its next output."""
    if (session := _sessions.get(session_id)) is None:
        raise WorkerError(f"The shard's process no longer has the session {session_id}.")
    session.totals.put(total)
    return session.wait_for_output()


def downcast_counts(array: Array) -> Array:
    """Return non-negative integers in the smallest dtype that holds them, and floats unchanged."""
    if array.dtype.kind == "f":
        return array
    return array.astype(np.min_scalar_type(array.max(initial=0)))
