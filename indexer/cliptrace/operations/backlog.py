"""Counting and expiring the rows of the job queue and the webhook delivery queue."""

from dataclasses import dataclass
from datetime import timedelta

from cliptrace.catalog import jobs, webhooks
from cliptrace.catalog.base import get_utc_now
from cliptrace.catalog.database import Catalog


@dataclass(frozen=True)
class Backlog:
    """The lengths of both queues at one commit."""

    unfinished_job_count: int
    pending_delivery_count: int


def count_backlog(catalog: Catalog) -> Backlog:
    """Return the numbers of unfinished jobs and of undelivered webhook events."""
    with catalog.begin_read() as connection:
        return Backlog(
            jobs.count_unfinished_jobs(connection), webhooks.count_deliveries(connection)
        )


def remove_expired_rows(
    catalog: Catalog, *, delivery_retention: timedelta, job_retention: timedelta | None
) -> None:
    """Remove the deliveries overdue by `delivery_retention`, and the expired jobs.

    A job expires `job_retention` after it finished, or never if that is None.
    """
    with catalog.begin_write() as connection:
        webhooks.remove_overdue_deliveries(connection, get_utc_now() - delivery_retention)
        if job_retention is not None:
            jobs.remove_finished_jobs(connection, get_utc_now() - job_retention)
