"""Periodic removal of orphaned uploads, expired jobs and undeliverable webhook events."""

from datetime import timedelta

from cliptrace import Collection
from cliptrace.operations.backlog import remove_expired_rows
from cliptrace.operations.jobs import JobQueue
from cliptrace_service.spool import Spool

_CLEANUP_INTERVAL_S = 600.0
# How long an event is kept for a URL that no server delivers to, in case it is configured again.
_DELIVERY_RETENTION = timedelta(days=30)


def run_cleanup(
    collection: Collection, job_queue: JobQueue, spool: Spool, run_retention: timedelta | None
) -> float:
    """Run one cleanup pass, and return the delay in seconds until the next."""
    spool.remove_orphans(has_job=job_queue.is_unfinished)
    # A search job holds a copy of its run, so both have the same retention.
    remove_expired_rows(
        collection.catalog, delivery_retention=_DELIVERY_RETENTION, job_retention=run_retention
    )
    return _CLEANUP_INTERVAL_S
