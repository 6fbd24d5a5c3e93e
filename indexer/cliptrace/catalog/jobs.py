"""The durable job queue, with leases.

A server claims a job under a short lease and keeps renewing it. If the server dies, the lease
expires and the job is due again, with no failure counted. Every later write is conditional on the
lease, so an attempt that has lost it changes nothing. Functions that write need a write
transaction.
"""

import uuid
from dataclasses import dataclass, fields
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    RowMapping,
    Select,
    delete,
    func,
    insert,
    select,
    true,
    update,
)

from cliptrace.catalog.base import get_utc_now
from cliptrace.catalog.erasure import erase_details, get_reference_id
from cliptrace.catalog.paging import fetch_page
from cliptrace.catalog.service_tables import jobs
from cliptrace.catalog.tables import references
from cliptrace.core.errors import NotFoundError
from cliptrace.core.names import escape_for_storage
from cliptrace.core.records import Page

Json = dict[str, Any]


class JobStatus(StrEnum):
    """The state of a job. The values are stored, and shown by the HTTP API."""

    QUEUED = "queued"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"


@dataclass(frozen=True)
class StoredJob:
    """A row of `jobs`. Field names are column names. `lease` identifies the running attempt."""

    id: str
    kind: str
    owner: str
    parameters: Json
    status: JobStatus
    progress: float
    result: Json | None
    error: Json | None
    failures: int
    cancel_requested: bool
    lease: str | None
    created_at: datetime
    finished_at: datetime | None


def add_job(
    connection: Connection, job_id: str, kind: str, owner: str, parameters: Json
) -> StoredJob:
    """Insert a queued job that is due now, and return it."""
    statement = insert(jobs).values(
        id=job_id,
        kind=kind,
        owner=owner,
        parameters=parameters,
        status=JobStatus.QUEUED,
        progress=0,
        failures=0,
        cancel_requested=False,
        due_at=get_utc_now(),
        created_at=get_utc_now(),
    )
    return _build_job(connection.execute(statement.returning(jobs)).mappings().one())


def get_job(connection: Connection, job_id: str, owner: str | None = None) -> StoredJob:
    """Return the job, or raise `NotFoundError`. With `owner`, only that owner's jobs are found."""
    statement = select(jobs).where(jobs.c.id == escape_for_storage(job_id), _is_owned_by(owner))
    if row := connection.execute(statement).mappings().first():
        return _build_job(row)
    raise NotFoundError("There is no such job.")


def list_jobs(
    connection: Connection, owner: str | None, cursor: str | None, limit: int
) -> Page[StoredJob]:
    """Return one page of the jobs of `owner`, or of all jobs if it is None, newest first."""
    query = select(jobs).where(_is_owned_by(owner))
    rows, next_cursor = fetch_page(
        connection, query, jobs.c.number, cursor=cursor, limit=limit, newest_first=True
    )
    return Page(tuple(map(_build_job, rows)), next_cursor)


def count_unfinished_jobs(connection: Connection, owner: str | None = None) -> int:
    """Return the number of queued and running jobs, of `owner` if given."""
    unfinished = select(func.count()).where(jobs.c.finished_at.is_(None), _is_owned_by(owner))
    return connection.execute(unfinished).scalar_one()


def is_unfinished(connection: Connection, job_id: str) -> bool:
    """Return whether the job exists and is queued or running."""
    return (
        connection.scalar(select(jobs.c.due_at).where(jobs.c.id == escape_for_storage(job_id)))
        is not None
    )


def list_due_owners(connection: Connection, kind: str) -> list[str]:
    """Return the owners that have a due job of `kind`, ordered by their earliest `due_at`."""
    due = select(jobs.c.owner).where(jobs.c.due_at <= get_utc_now(), jobs.c.kind == kind)
    return list(connection.scalars(due.group_by(jobs.c.owner).order_by(func.min(jobs.c.due_at))))


def claim_job(
    connection: Connection, kind: str, lease: timedelta, owner: str | None = None
) -> StoredJob | None:
    """Lease the next due job of `kind`, and of `owner` if given. Return None if none is due."""
    job_id = connection.scalar(_select_next_due_job(kind).where(_is_owned_by(owner)))
    running = {
        "status": JobStatus.RUNNING,
        "lease": uuid.uuid4().hex,
        "due_at": get_utc_now() + lease,
    }
    return _update_job(connection, jobs.c.id == job_id, **running, progress=0) if job_id else None


def renew_lease(connection: Connection, job: StoredJob, progress: float, lease: timedelta) -> bool:
    """Store `progress`, and set the lease of `job` to expire after `lease`.

    Return False if the lease is no longer held or cancellation has been requested.
    """
    renewed = _update_job(
        connection, _is_lease_held(job), progress=progress, due_at=get_utc_now() + lease
    )
    return renewed is not None and not renewed.cancel_requested


def complete_job(connection: Connection, job: StoredJob, result: Json) -> StoredJob | None:
    """Mark the job as succeeded with `result`. Return it, or None if the lease is lost."""
    reference_id = get_reference_id(result)
    live = select(references.c.id).where(references.c.id == reference_id)
    if reference_id and connection.scalar(live) is None:  # Deleted since the task returned.
        result = erase_details(result)
    outcome = {"result": result, "reference_id": reference_id, "progress": 1}
    return _update_job(
        connection, _is_lease_held(job), **_build_finished_columns(JobStatus.SUCCEEDED), **outcome
    )


def fail_job(connection: Connection, job: StoredJob, error: Json) -> StoredJob | None:
    """Mark the job as failed with `error`. Return it, or None if the lease is lost."""
    columns = _build_finished_columns(JobStatus.FAILED)
    return _update_job(
        connection, _is_lease_held(job), **columns, error=error, failures=job.failures + 1
    )


def retry_job(connection: Connection, job: StoredJob, delay: timedelta) -> StoredJob | None:
    """Count a failure and requeue the job after `delay`. Return None if the lease is lost."""
    return _requeue_job(connection, job, get_utc_now() + delay, job.failures + 1)


def release_job(connection: Connection, job: StoredJob) -> StoredJob | None:
    """Requeue an interrupted job at its original position, without counting a failure.

    Return it, or None if the lease is lost.
    """
    return _requeue_job(connection, job, job.created_at, job.failures)


def cancel_job(connection: Connection, job: StoredJob) -> StoredJob | None:
    """Cancel `job` if it is queued, or set `cancel_requested` if it is running.

    Only the lease holder can determine whether a running job stopped before completion. Return the
    updated job, or None if `job` has already finished.
    """
    if job.status is JobStatus.QUEUED:
        return _update_job(
            connection, jobs.c.id == job.id, **_build_finished_columns(JobStatus.CANCELLED)
        )
    if job.status is JobStatus.RUNNING:
        return _update_job(connection, jobs.c.id == job.id, cancel_requested=True)
    return None


def remove_finished_jobs(connection: Connection, before: datetime) -> None:
    """Delete the jobs that finished earlier than `before`."""
    connection.execute(delete(jobs).where(jobs.c.finished_at < before))


def _requeue_job(
    connection: Connection, job: StoredJob, due_at: datetime, failures: int
) -> StoredJob | None:
    """Queue the job for `due_at`, or cancel it if a cancel was requested."""
    queued = {"status": JobStatus.QUEUED, "lease": None, "progress": 0}
    changed = _update_job(
        connection, _is_lease_held(job), **queued, due_at=due_at, failures=failures
    )
    return cancel_job(connection, changed) if changed and changed.cancel_requested else changed


def _select_next_due_job(kind: str) -> Select[str]:
    """Return a query for the id of the next due job of `kind`."""
    due = select(jobs.c.id).where(jobs.c.due_at <= get_utc_now(), jobs.c.kind == kind)
    # Jobs with an expired lease come first, because they have already waited in the queue.
    return due.order_by(jobs.c.lease.is_(None), jobs.c.due_at).limit(1)


def _is_owned_by(owner: str | None) -> ColumnElement[bool]:
    """Return the SQL condition that a job belongs to `owner`. None matches every job."""
    return true() if owner is None else jobs.c.owner == owner


def _is_lease_held(job: StoredJob) -> ColumnElement[bool]:
    """Return the SQL condition that the job's row still has `job.lease`."""
    return (jobs.c.id == job.id) & (jobs.c.lease == job.lease)


def _build_finished_columns(status: JobStatus) -> Json:
    """Return the column values of a job that finished with `status`.

    `parameters` is cleared because it may contain a reference's title.
    """
    return {
        "status": status,
        "lease": None,
        "due_at": None,
        "finished_at": get_utc_now(),
        "parameters": {},
    }


def _update_job(
    connection: Connection, where: ColumnElement[bool], **values: Any
) -> StoredJob | None:
    """Set `values` on the job that matches `where`. Return it, or None if no job matches."""
    statement = update(jobs).where(where).values(**values).returning(jobs)
    row = connection.execute(statement).mappings().first()
    return _build_job(row) if row else None


def _build_job(row: RowMapping) -> StoredJob:
    values = {field.name: row[field.name] for field in fields(StoredJob)}
    values["status"] = JobStatus(row["status"])
    return StoredJob(**values)
