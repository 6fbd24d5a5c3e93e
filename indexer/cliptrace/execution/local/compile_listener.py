"""Detects numba compilation, so that its duration does not count against a task's timeouts."""

from collections.abc import Callable

from numba.core import event


def register_compile_listener(on_change: Callable[[bool], None]) -> None:
    """Call `on_change(True)` whenever compilation starts, and `on_change(False)` when it ends.

    Loading a cached kernel causes neither call.
    """
    event.register("numba:compile", _CompileListener(on_change))


class _CompileListener(event.Listener):  # type: ignore[misc]
    """Reports only the outermost compilation. Events nest, as a kernel compiles its callees.

    numba's compiler lock serializes the events.
    """

    def __init__(self, on_change: Callable[[bool], None]) -> None:
        self._on_change = on_change
        self._depth = 0

    def on_start(self, _event: object) -> None:
        """Report the start of a compilation, unless it is nested."""
        self._depth += 1
        if self._depth == 1:
            self._on_change(True)

    def on_end(self, _event: object) -> None:
        """Report the end of a compilation, unless it is nested."""
        self._depth -= 1
        if self._depth == 0:
            self._on_change(False)
