"""Progress reporting, cancellation and timeouts for long operations."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from threading import Event


@dataclass(frozen=True)
class Control:
    """The callbacks and limits with which a caller monitors and cancels a long operation.

    `progress` receives the completed fraction, from 0 to 1, and `on_compile` is called when a first
    run has to compile its kernels. Setting `cancel` ends the operation with `CancelledError`.
    `timeout_s` limits the processing time of each file, excluding queueing and compilation.
    Workers are scheduled fairly between the controls of different `owner`s.
    """

    progress: Callable[[float], None] | None = None
    cancel: Event | None = None
    timeout_s: float | None = None
    on_compile: Callable[[], None] | None = None
    owner: str | None = None

    @property
    def cancelled(self) -> bool:
        """Whether the `cancel` event is set."""
        return self.cancel is not None and self.cancel.is_set()

    def scale_progress(self, start: float, end: float) -> "Control":
        """Return a `Control` that maps progress from [0, 1] to [`start`, `end`]."""
        if (report := self.progress) is None:
            return self
        return replace(self, progress=lambda fraction: report(start + fraction * (end - start)))
