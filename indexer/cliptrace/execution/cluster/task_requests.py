"""The form in which a task travels to a Dask worker, and its events and outcome travel back.

The function and its result stay pickled until they reach the process that needs them. So neither
the scheduler nor a Dask worker imports the pipeline, and a worker's versions are checked before it
unpickles a task.
"""

import pickle
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

from cliptrace.core.errors import CliptraceError
from cliptrace.execution.cluster.compatibility import FileSignature, WorkerRequirements
from cliptrace.execution.cluster.remote_shards import RemoteShardGroup
from cliptrace.execution.executor import TaskContext

# The Dask topic on which workers publish (task key, event, value). The scheduler keeps each
# topic's last events indefinitely, so all callers share one.
EVENT_TOPIC = "cliptrace"

# Strings, because Dask serializes events with msgpack. "started" carries the worker's address,
# "progress" a fraction, and "message" a pickled `Message`. The caller adds "finished" itself.
TaskEvent = Literal["started", "progress", "compiling", "message", "stopped", "finished"]
# The task's pickled result, or its error.
TaskOutcome = bytes | CliptraceError


@dataclass(frozen=True)
class TaskRequest:
    """The serializable fields of a `Task` and its `Control`.

    With `broadcast`, the task runs on each idle process of the Dask worker.
    """

    requirements: WorkerRequirements
    pickled_function: bytes
    shard_bytes: int
    background: bool
    threads: int | None
    stall_timeout_s: float | None
    timeout_s: float | None
    input_signature: FileSignature | None
    broadcast: bool = False


def run_pickled_function(pickled_function: bytes, shard_bytes: int, context: TaskContext) -> bytes:
    """Run a task's function with access to the cluster's shards, and return its pickled result."""
    function: Callable[[TaskContext], object] = pickle.loads(pickled_function)
    shards = RemoteShardGroup(shard_bytes, context.send_message)
    return pickle.dumps(function(replace(context, shards=shards)))
