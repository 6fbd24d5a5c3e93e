"""Terminal output: results on standard output, diagnostics and progress on standard error.

Control characters in user-supplied text are escaped, so that they cannot drive the terminal.
"""

import functools
import json
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, ParamSpec

import typer

from cliptrace.core.errors import (
    CancelledError,
    CliptraceError,
    InvalidInputError,
    translate_disk_errors,
)
from cliptrace.core.names import escape_for_terminal

if TYPE_CHECKING:
    from cliptrace.core.control import Control

EXIT_FAILED, EXIT_USAGE, EXIT_INTERRUPTED = 1, 2, 130
# The time between progress lines in a log. A longer one looks like a hang; a shorter one is noise.
PROGRESS_LINE_INTERVAL_S = 30.0
NO_MEDIA_MESSAGE = "No video or audio files were found in the given paths."

_Parameters = ParamSpec("_Parameters")
_ProgressCallback = Callable[[float], None]


def report_errors(command: Callable[_Parameters, None]) -> Callable[_Parameters, None]:
    """Wrap `command` to print an error message and exit, instead of showing a traceback.

    The exit status is `EXIT_INTERRUPTED` for a cancellation, `EXIT_USAGE` for `InvalidInputError`,
    and `EXIT_FAILED` for any other `CliptraceError` or `OSError`. `BrokenPipeError` propagates.
    """

    @functools.wraps(command)
    def run_command(*arguments: _Parameters.args, **options: _Parameters.kwargs) -> None:
        try:
            with translate_disk_errors():
                command(*arguments, **options)
        except (CancelledError, KeyboardInterrupt):
            print_diagnostic("Interrupted.")
            raise typer.Exit(EXIT_INTERRUPTED) from None
        except BrokenPipeError:
            raise  # The reader has closed standard output, and Typer exits silently.
        except (CliptraceError, OSError) as error:
            print_diagnostic(f"Error: {error}")
            status = EXIT_USAGE if isinstance(error, InvalidInputError) else EXIT_FAILED
            raise typer.Exit(status) from None

    return run_command


def print_diagnostic(text: str) -> None:
    """Print a line on standard error."""
    print(escape_for_terminal(text), file=sys.stderr)


def print_file_diagnostic(path: Path, text: object) -> None:
    """Print "`path`: `text`" on standard error."""
    print_diagnostic(f"{path}: {text}")


def exit_on_failures(messages: Sequence[str]) -> None:
    """Print `messages` on standard error, and exit with `EXIT_FAILED` if there are any."""
    for message in messages:
        print_diagnostic(message)
    if messages:
        raise typer.Exit(EXIT_FAILED)


def print_result(text: str) -> None:
    """Print a line on standard output. Characters that its encoding lacks are escaped."""
    encoding = sys.stdout.encoding
    print(escape_for_terminal(text).encode(encoding, "backslashreplace").decode(encoding))


def print_json(document: object) -> None:
    """Print `document` as one line of JSON on standard output, and flush it."""
    print(json.dumps(document), flush=True)


class Table:
    """Aligned columns that are printed incrementally, one untruncated line per row to suit `grep`.

    `widths` are the initial column widths, in terminal cells. A column widens to fit its rows.
    """

    def __init__(self, header: Sequence[str], widths: Sequence[int] = ()) -> None:
        self._pending_rows, self._widths = [header], widths or [0] * len(header)

    def print_rows(self, rows: Sequence[Sequence[str]]) -> None:
        """Print `rows` on standard output, after the header if this is the first call."""
        from rich.cells import cell_len, set_cell_size

        lines = [list(map(escape_for_terminal, row)) for row in (*self._pending_rows, *rows)]
        self._pending_rows = []
        for line in lines:
            self._widths = list(map(max, self._widths, map(cell_len, line)))
        for line in lines:
            print_result("  ".join(map(set_cell_size, line, self._widths)).rstrip())
        sys.stdout.flush()


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Print a complete table on standard output."""
    Table(header).print_rows(rows)


def format_count(count: int, noun: str, plural: str | None = None) -> str:
    """Return `count` followed by `noun` or its plural, as in "1 file" or "2 files".

    `plural` overrides the default plural form, which is `noun` + "s".
    """
    return f"{count} {noun if count == 1 else plural or noun + 's'}"


@contextmanager
def track_progress(label: str | None) -> Iterator["Control"]:
    """Yield a `Control` that SIGINT or SIGTERM cancels. With a `label`, it displays progress."""
    from cliptrace.core.control import Control

    @functools.cache
    def print_compile_notice() -> None:
        print_diagnostic(
            "Compiling kernels, for up to a minute. Each is compiled only once after an install."
        )

    with _cancel_on_signals() as cancel, _open_progress_display(label) as progress:
        yield Control(progress=progress, cancel=cancel, on_compile=print_compile_notice)


@contextmanager
def _cancel_on_signals() -> Iterator[threading.Event]:
    """Yield an event that SIGINT or SIGTERM sets. A further SIGINT raises `KeyboardInterrupt`."""
    cancel = threading.Event()

    def handle_signal(_signal_number: int, _frame: object) -> None:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        cancel.set()

    previous_handlers = {
        number: signal.signal(number, handle_signal) for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield cancel
    finally:
        for number, handler in previous_handlers.items():
            signal.signal(number, handler)


def _open_progress_display(label: str | None) -> AbstractContextManager[_ProgressCallback | None]:
    """Return a context manager that yields a progress callback, or None without `label`.

    The callback updates a progress bar if standard error is a terminal, and otherwise prints lines
    of text.
    """
    if label is None:
        return nullcontext()
    if sys.stderr.isatty():
        return _show_progress_bar(label)
    return nullcontext(_create_progress_logger(label))


def _create_progress_logger(label: str) -> _ProgressCallback:
    """Return a callback that prints the percentage at most every `PROGRESS_LINE_INTERVAL_S`."""
    last_line_s = time.monotonic()

    def print_progress(fraction: float) -> None:
        nonlocal last_line_s
        if time.monotonic() - last_line_s >= PROGRESS_LINE_INTERVAL_S:
            last_line_s = time.monotonic()
            print_diagnostic(f"{label}: {fraction:.0%}")

    return print_progress


@contextmanager
def _show_progress_bar(label: str) -> Iterator[_ProgressCallback]:
    """Display a progress bar on standard error, and yield the callback that updates it."""
    from rich.console import Console
    from rich.progress import Progress

    with Progress(
        console=Console(stderr=True, markup=False, emoji=False, highlight=False),
        transient=True,
        refresh_per_second=4,
        redirect_stdout=sys.stdout.isatty(),
    ) as bar:
        task_id = bar.add_task(label, total=1)
        yield lambda fraction: bar.update(task_id, completed=fraction)
