"""The events that a local worker sends to its parent, each as a pair (event, value)."""

from enum import Enum, auto


class WorkerEvent(Enum):
    """The type of an event. A task's last event is `RESULT`, `ERROR` or `UNEXPECTED_ERROR`."""

    TIMER = auto()  # Whether time now counts against the timeouts: False during compilation.
    PROGRESS = auto()  # The completed fraction.
    MESSAGE = auto()  # A `Message`, to which the parent must send a reply.
    RESULT = auto()  # The task's return value.
    ERROR = auto()  # A `CliptraceError`.
    UNEXPECTED_ERROR = auto()  # The class name and the traceback of any other exception.
