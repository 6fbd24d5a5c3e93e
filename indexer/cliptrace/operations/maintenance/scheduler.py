"""Merges segments, removes garbage and expires runs, on request or in the background."""

import logging
import threading
import time
from collections.abc import Callable
from datetime import timedelta
from functools import partial

from cliptrace.catalog import runs
from cliptrace.catalog.base import get_utc_now
from cliptrace.catalog.fulltext import full_text
from cliptrace.core.control import Control
from cliptrace.core.errors import CancelledError, CliptraceError, translate_disk_errors
from cliptrace.execution.engine import Engine
from cliptrace.index import merge_policy
from cliptrace.operations.maintenance.compaction import SegmentVerifier, run_next_merge
from cliptrace.operations.maintenance.garbage_collection import collect_garbage
from cliptrace.storage.collection_store import Storage
from cliptrace.storage.files import try_lock, wait_for_lock

# The interval between passes without a request: other processes and elapsed time also create work.
IDLE_INTERVAL_S = 60.0
# The interval between passes while a reader, or another process's merge, blocks some work.
BUSY_INTERVAL_S = 1.0
# A process with this uptime is likely to outlast a merge of any size.
LARGE_MERGE_UPTIME_S = 60.0

_log = logging.getLogger(__name__)


class MaintenanceScheduler:
    """Runs maintenance passes. Its thread starts at the first `request_pass`, and retries failures.

    Closing waits only for the merges that the budget covers, and those that are overdue. Larger
    merges start after `LARGE_MERGE_UPTIME_S`, and are cancelled on close. If `background` is false,
    requests are ignored and only `run_pass` does any work.
    """

    def __init__(
        self,
        storage: Storage,
        engine: Engine,
        run_retention: timedelta | None,
        *,
        background: bool = True,
    ) -> None:
        self._storage, self._run_retention = storage, run_retention
        self._is_background_enabled = background
        self._run_next_merge = partial(
            run_next_merge, storage, engine, verifier=SegmentVerifier(storage)
        )
        self._thread = threading.Thread(
            target=self._run_loop, name="cliptrace-maintenance", daemon=True
        )
        self._condition = threading.Condition()
        self._is_requested = False
        self._budget_bytes = merge_policy.BASE_BUDGET_BYTES
        self._closing, self._aborting = threading.Event(), threading.Event()

    def run_pass(self, control: Control, *, purge: bool) -> None:
        """Run all due maintenance in the calling thread, after waiting for the merge lock.

        With `purge`, also erase deleted references from every segment and from the full-text index.
        """
        with (
            translate_disk_errors(),
            wait_for_lock(self._storage.directory.merge_lock, control.cancel),
        ):
            self._execute_pass(lambda: self._run_next_merge(control, purge=purge) is not None)
        if purge:
            with self._storage.catalog.begin_write() as connection:
                full_text(connection).purge_deleted_terms()

    def request_pass(self, added_bytes: int = 0) -> None:
        """Request a background pass. `added_bytes` of new fingerprints raise the merge budget."""
        if not self._is_background_enabled:
            return
        with self._condition:
            if self._thread.ident is None and not self._closing.is_set():
                self._thread.start()
            self._is_requested = True
            self._budget_bytes += merge_policy.BUDGET_PER_ADDED_BYTE * added_bytes
            self._condition.notify()

    def close(self, *, wait: bool) -> None:
        """Stop the background thread. With `wait`, finish the requested passes first."""
        if not wait:
            self._aborting.set()
        with self._condition:
            self._closing.set()
            self._condition.notify()
        if self._thread.ident is not None:
            self._thread.join()

    def _run_loop(self) -> None:
        """Run a pass on each request or interval until closed, and log any failure."""
        interval_s, large_merges_from_s = IDLE_INTERVAL_S, time.monotonic() + LARGE_MERGE_UPTIME_S
        while self._wait_for_request(interval_s):
            interval_s = IDLE_INTERVAL_S
            try:
                if self._try_pass(allow_large_merges=time.monotonic() >= large_merges_from_s):
                    interval_s = BUSY_INTERVAL_S
            except CancelledError:
                continue
            except CliptraceError as error:
                _log.warning("Maintenance of the data directory was postponed. %s", error)
            except Exception:
                _log.exception("Maintenance of the data directory failed.")

    def _wait_for_request(self, interval_s: float) -> bool:
        """Wait up to `interval_s` for a request, and return False if the thread must exit."""
        with self._condition:
            self._condition.wait_for(
                lambda: self._is_requested or self._closing.is_set(), interval_s
            )
            is_requested, self._is_requested = self._is_requested, False
            return not self._aborting.is_set() and (is_requested or not self._closing.is_set())

    def _try_pass(self, *, allow_large_merges: bool) -> bool:
        """Run a pass unless the merge lock is held. Return whether any work remains blocked."""

        def try_merge() -> bool:
            return self._run_budgeted_merge() or (
                allow_large_merges and self._run_unbudgeted_merge()
            )

        with translate_disk_errors():
            if not (lock := try_lock(self._storage.directory.merge_lock)):
                return True
            with lock:
                return self._execute_pass(try_merge)

    def _run_budgeted_merge(self) -> bool:
        """Run the next merge that fits the byte budget, and return whether one ran.

        The bytes read are subtracted from the budget.
        """
        control = Control(cancel=self._aborting)
        spent_bytes = self._run_next_merge(control, self._budget_bytes)
        with self._condition:
            self._budget_bytes = max(0, self._budget_bytes - (spent_bytes or 0))
        return spent_bytes is not None

    def _run_unbudgeted_merge(self) -> bool:
        """Run the next merge regardless of the budget, and return whether one ran."""
        control = Control(cancel=self._closing)
        return self._run_next_merge(control) is not None

    def _execute_pass(self, try_merge: Callable[[], bool]) -> bool:
        """Expire runs, then collect garbage and call `try_merge` until it returns False.

        Return whether a reader still pins garbage. Garbage is collected first, since a merge may
        need the disk space.
        """
        if self._run_retention is not None:
            with self._storage.catalog.begin_write() as connection:
                runs.expire_runs(connection, get_utc_now() - self._run_retention)
        while True:
            has_pinned_garbage = collect_garbage(self._storage)
            if not try_merge():
                return has_pinned_garbage
