"""Finds overlaps between references, by searching each proxy among the references before it."""

from collections.abc import Sequence
from functools import partial

from cliptrace.catalog import overlaps, references
from cliptrace.core.control import Control
from cliptrace.core.errors import DamagedDataError
from cliptrace.core.results import Match, SearchScope
from cliptrace.execution.engine import Engine
from cliptrace.execution.executor import Task
from cliptrace.execution.tasks import MEDIA_STALL_TIMEOUT_S, PROXY_LIMITS, search_media_file
from cliptrace.index.snapshot import get_proxy_path
from cliptrace.operations.batches import collect_errors
from cliptrace.storage.collection_store import Storage


def compare_new_references(storage: Storage, engine: Engine, control: Control) -> list[str]:
    """Store the overlaps of each reference not yet compared. Return a warning for each failure."""
    with storage.catalog.begin_read() as connection:
        states = overlaps.list_comparison_states(connection)
    digests = [digest for digest, _, _ in states]

    def compare_reference(index: int, threads: int, control: Control) -> None:
        """Search for the reference at `index` among the earlier ones, and store its overlaps."""
        digest, ignored = digests[index], frozenset(digests[index:])
        matches = _search_proxy(storage, engine, digest, ignored, threads, control) if index else ()
        with storage.catalog.begin_write() as connection:
            overlaps.record_overlaps(connection, digest, matches)

    items = (
        (digest, duration_ms, partial(compare_reference, index))
        for index, (digest, duration_ms, is_compared) in enumerate(states)
        if not is_compared
    )
    errors = collect_errors(items, engine.executor.cores, control)
    with storage.catalog.begin_read() as connection:
        failed = references.find_by_digests(connection, errors)
    return [f"{failed[digest].name} was not compared. {errors[digest]}" for digest in failed]


def _search_proxy(
    storage: Storage,
    engine: Engine,
    digest: str,
    ignored: frozenset[str],
    threads: int,
    control: Control,
) -> Sequence[Match]:
    """Return the matches of the proxy of `digest` in all references except the `ignored` digests.

    Raise `DamagedDataError` if the proxy of a live candidate could not be read.
    """
    with storage.open_snapshot() as snapshot:
        proxy = get_proxy_path(snapshot.proxies, digest)
        scope = SearchScope(thorough=False, ignored=ignored)
        task = Task(
            partial(search_media_file, proxy, snapshot, scope, PROXY_LIMITS),
            background=True,
            threads=threads,
            stall_timeout_s=MEDIA_STALL_TIMEOUT_S,
        )
        result = engine.executor.run_task(task, control)
    if unreadable := result.gaps.unreadable_proxies:
        with storage.catalog.begin_read() as connection:
            damaged = references.find_by_digests(connection, unreadable).values()
        if names := ", ".join(sorted(reference.name for reference in damaged)):
            raise DamagedDataError(
                f"The proxy of {names} is missing or damaged. Index the original again."
            )
    return result.matches
