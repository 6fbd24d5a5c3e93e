"""Runs a batch of work items on all cores, and defines which errors abort a batch.

An error is fatal if the remaining items would fail with it too. Any other error is the outcome of
its item alone. The default policy is `is_fatal_to_batch`.
"""

from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from typing import TypeVar, cast

from cliptrace.core.control import Control
from cliptrace.core.errors import (
    CliptraceError,
    DamagedDataError,
    NotFoundError,
    StorageError,
    TimeLimitError,
    WorkerError,
    is_fatal_to_batch,
)
from cliptrace.execution.batch import iterate_outcomes
from cliptrace.execution.executor import Result

_Key = TypeVar("_Key")
# A key, a size in any unit, and a function of a thread count and a control.
WorkItem = tuple[_Key, int, Callable[[int, Control], Result]]


def is_fatal_to_ingest(error: CliptraceError) -> bool:
    """Return whether `error` is a `StorageError`, which aborts an ingest.

    Fingerprinting reads no stored proxy, so damaged data is never specific to one input file.
    """
    return isinstance(error, StorageError)


def is_fatal_to_proxy_jobs(error: CliptraceError) -> bool:
    """Return whether `error` aborts a batch of proxy jobs.

    `DamagedDataError`, `NotFoundError`, `TimeLimitError` and `WorkerError` are specific to one
    reference, and are not fatal.
    """
    return not isinstance(error, DamagedDataError | NotFoundError | TimeLimitError | WorkerError)


def run_batch(
    items: Iterable[WorkItem[_Key, Result]],
    cores: int,
    control: Control,
    is_fatal: Callable[[CliptraceError], bool] = is_fatal_to_batch,
) -> Generator[tuple[_Key, Result | CliptraceError], None, None]:
    """Yield each item's key with its result or error, in order of completion.

    An error that satisfies `is_fatal` is raised. That cancels the remaining items, as does closing
    the generator.
    """
    with closing(iterate_outcomes(items, cores, control)) as outcomes:
        for key, outcome in outcomes:
            if isinstance(outcome, CliptraceError) and is_fatal(outcome):
                raise outcome
            yield key, outcome


def collect_errors(
    items: Iterable[WorkItem[_Key, None]], cores: int, control: Control
) -> dict[_Key, CliptraceError]:
    """Run `items`, which store their own results, and return the non-fatal errors by key."""
    return {key: error for key, error in run_batch(items, cores, control) if error}


def collect_results(
    items: Iterable[WorkItem[_Key, Result]], cores: int, control: Control
) -> dict[_Key, Result]:
    """Run `items` and return their results by key. Every error is fatal."""
    outcomes = run_batch(items, cores, control, is_fatal=lambda _error: True)
    return cast(dict[_Key, Result], dict(outcomes))
