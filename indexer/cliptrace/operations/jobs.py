"""The durable job queue, which any number of servers may share.

A claimed `StoredJob` carries its lease token. The methods that end an attempt write only while
that token is current. They return the updated job, or None if the lease was lost.
"""

from collections.abc import Callable, Iterable, Sequence
from datetime import timedelta

from sqlalchemy import Connection

from cliptrace.catalog import jobs, webhooks
from cliptrace.catalog.database import Catalog
from cliptrace.catalog.jobs import JobStatus, Json, StoredJob
from cliptrace.core.errors import CliptraceError
from cliptrace.core.records import Page
from cliptrace.operations.webhook_deliveries import WebhookMessage

__all__ = ["JobLimitError", "JobQueue", "JobStatus", "StoredJob"]


class JobLimitError(CliptraceError):
    """The owner already has the maximum number of unfinished jobs."""

    code = "overloaded"


class JobQueue:
    """Operations on the jobs. Each method is one transaction.

    `build_messages` returns the webhook messages for a finished job. They are stored in the
    transaction that finishes it, so a crash can neither lose nor duplicate them.
    """

    def __init__(
        self,
        catalog: Catalog,
        *,
        max_jobs_per_owner: int,
        lease_duration: timedelta,
        build_messages: Callable[[StoredJob], Iterable[WebhookMessage]],
    ) -> None:
        self._catalog = catalog
        self._max_jobs_per_owner = max_jobs_per_owner
        self._lease_duration = lease_duration
        self._build_messages = build_messages

    def get_job(self, job_id: str, owner: str | None) -> StoredJob:
        """Return the job with `job_id`.

        Raise `NotFoundError` if the job does not exist, or if `owner` is not None and the job has a
        different owner.
        """
        with self._catalog.begin_read() as connection:
            return jobs.get_job(connection, job_id, owner)

    def list_jobs(self, owner: str | None, cursor: str | None, limit: int) -> Page[StoredJob]:
        """Return a page of the jobs of `owner`, or of all owners if None, newest first."""
        with self._catalog.begin_read() as connection:
            return jobs.list_jobs(connection, owner, cursor, limit)

    def list_due_owners(self, kind: str) -> list[str]:
        """Return the owners that have a due job of `kind`, ordered by earliest due time."""
        with self._catalog.begin_read() as connection:
            return jobs.list_due_owners(connection, kind)

    def is_unfinished(self, job_id: str) -> bool:
        """Return whether a queued or running job has `job_id`."""
        with self._catalog.begin_read() as connection:
            return jobs.is_unfinished(connection, job_id)

    def require_capacity(self, owner: str) -> None:
        """Raise `JobLimitError` if `add_job` would currently reject a job of `owner`."""
        with self._catalog.begin_read() as connection:
            self._enforce_job_limit(connection, owner)

    def add_job(self, job_id: str, kind: str, owner: str, parameters: Json) -> StoredJob:
        """Queue a job and return it. Raise `JobLimitError` if `owner` is at its limit."""
        with self._catalog.begin_write() as connection:
            self._enforce_job_limit(connection, owner)
            return jobs.add_job(connection, job_id, kind, owner, parameters)

    def claim_job(self, kind: str, owner: str) -> StoredJob | None:
        """Lease and return the next due job of `kind` and `owner`, or None if none is due."""
        with self._catalog.begin_write() as connection:
            return jobs.claim_job(connection, kind, self._lease_duration, owner)

    def renew_leases(self, heartbeats: Sequence[tuple[StoredJob, float]]) -> list[bool]:
        """Extend the lease and store the progress of each (job, progress) in `heartbeats`.

        Return a flag for each job, which is False if its lease was lost or it is to be cancelled.
        """
        with self._catalog.begin_write() as connection:
            return [
                jobs.renew_lease(connection, job, progress, self._lease_duration)
                for job, progress in heartbeats
            ]

    def complete_job(self, job: StoredJob, result: Json) -> StoredJob | None:
        """Finish `job` as succeeded, with `result`."""
        return self._commit_transition(
            lambda connection: jobs.complete_job(connection, job, result)
        )

    def fail_job(self, job: StoredJob, error: Json) -> StoredJob | None:
        """Finish `job` as failed, with the problem document `error`."""
        return self._commit_transition(lambda connection: jobs.fail_job(connection, job, error))

    def retry_job(self, job: StoredJob, delay: timedelta) -> StoredJob | None:
        """Count a failure and requeue `job` after `delay`, or cancel it if that was requested."""
        return self._commit_transition(lambda connection: jobs.retry_job(connection, job, delay))

    def release_job(self, job: StoredJob) -> StoredJob | None:
        """Requeue `job` without counting a failure, or cancel it if that was requested."""
        return self._commit_transition(lambda connection: jobs.release_job(connection, job))

    def cancel_job(self, job_id: str, owner: str | None) -> StoredJob | None:
        """Cancel job `job_id` if it is queued, or request its cancellation if it is running.

        Return the updated job, or None if the job had already finished.
        """
        return self._commit_transition(
            lambda connection: jobs.cancel_job(connection, jobs.get_job(connection, job_id, owner))
        )

    def _enforce_job_limit(self, connection: Connection, owner: str) -> None:
        limit = self._max_jobs_per_owner
        if jobs.count_unfinished_jobs(connection, owner) >= limit:
            raise JobLimitError(f"This key already has the limit of {limit} unfinished jobs.")

    def _commit_transition(
        self, transition: Callable[[Connection], StoredJob | None]
    ) -> StoredJob | None:
        """Apply `transition` and return its job. If that has finished, store its messages too."""
        with self._catalog.begin_write() as connection:
            job = transition(connection)
            if job is not None and job.finished_at is not None:
                for message in self._build_messages(job):
                    webhooks.add_delivery(connection, message.endpoint, message.body)
        return job
