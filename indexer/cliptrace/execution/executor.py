"""Tasks, and the interface of the executors that run them."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

from cliptrace.core.control import Control
from cliptrace.index.shards import ShardGroup

Result = TypeVar("Result")
Reply = TypeVar("Reply")


class Message(Generic[Reply]):
    """Base class of the records that a running task sends. `Reply` is the type of the reply."""


class MessageSender(Protocol):
    """Sends a message to the task's `message_handler`, and blocks until it returns the reply."""

    def __call__(self, message: Message[Reply], /) -> Reply: ...


@dataclass(frozen=True)
class TaskContext:
    """The executor's services to a running task.

    `threads` is the number of cores that the task may use. `report_progress` takes the completed
    fraction, from 0 to 1. `shards` is None except on a cluster.
    """

    threads: int
    report_progress: Callable[[float], None]
    send_message: MessageSender
    shards: ShardGroup | None = None


@dataclass(frozen=True)
class Task(Generic[Result]):
    """A function to run in a worker process, and its scheduling options.

    Attributes:
        function: A module-level function, with its arguments bound by `functools.partial`. It
            writes only to paths that it is given, so it may be killed or retried at any time.
        background: Whether searches take priority over it.
        threads: The number of cores for it, or None for all that are idle.
        stall_timeout_s: It is killed after this long without a progress report or a message.
        message_handler: Returns the reply to each `Message`. It runs in the caller's process.
        input_path: The user's file that it opens, which must be the same file on every worker.
    """

    function: Callable[[TaskContext], Result]
    background: bool = False
    threads: int | None = None
    stall_timeout_s: float | None = None
    message_handler: Callable[[Any], object] | None = None
    input_path: Path | None = None


class Executor(Protocol):
    """Runs tasks. Every method is thread-safe, and blocks until it is complete."""

    @property
    def cores(self) -> int:
        """The number of tasks of one priority that can run concurrently."""

    def run_task(self, task: Task[Result], control: Control) -> Result:
        """Run `task` and return its result, or raise a `CliptraceError`.

        `task` has stopped by the time this method returns or raises.
        """

    def run_priority_function(self, function: Callable[[], Result]) -> Result:
        """Run `function` ahead of queued tasks, and return its result.

        `function` must be short-running and must not read media files.
        """

    def share_file(self, path: Path) -> AbstractContextManager[Path]:
        """Return a context manager for a path at which every worker can read `path`'s content."""

    def broadcast_task(self, task: Task[Any]) -> None:
        """Start all workers, and run `task` on each that is idle."""

    def close(self) -> None:
        """Stop all workers. Queued and running tasks raise `CancelledError`."""
