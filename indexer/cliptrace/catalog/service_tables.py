"""The tables of the HTTP service: keys, jobs and webhook deliveries."""

from sqlalchemy import JSON, Boolean, Column, Float, Index, Integer, String, Table, Text

from cliptrace.catalog.base import RowNumber, UtcDateTime, metadata

keys = Table(
    "keys",
    metadata,
    Column("id", String(32), primary_key=True),
    Column("name", Text, nullable=False),
    Column("role", String(16), nullable=False),
    Column("secret_hash", String(64), nullable=False, unique=True),
    Column("created_at", UtcDateTime, nullable=False),
    Column("revoked_at", UtcDateTime),
)

jobs = Table(
    "jobs",
    metadata,
    Column("number", RowNumber, primary_key=True),
    Column("id", String(32), nullable=False, unique=True),
    Column("kind", String(32), nullable=False),
    Column("owner", String(32), nullable=False, index=True),
    Column("parameters", JSON, nullable=False),
    Column("status", String(16), nullable=False),
    Column("progress", Float, nullable=False),
    Column("result", JSON(none_as_null=True)),
    Column("error", JSON(none_as_null=True)),
    Column("failures", Integer, nullable=False),
    Column("cancel_requested", Boolean, nullable=False),
    # Identifies the only attempt that may still write to this row.
    Column("lease", String(32)),
    # When a server may claim the job: a queued job's start time, or a running job's lease expiry.
    # Null once the job has finished.
    Column("due_at", UtcDateTime, index=True),
    Column("created_at", UtcDateTime, nullable=False),
    Column("finished_at", UtcDateTime),
    # The reference in `result`, if any. It is no foreign key: the job outlives the reference.
    Column("reference_id", String(32), index=True),
    Index(None, "finished_at", "owner"),
    sqlite_autoincrement=True,
)

deliveries = Table(
    "deliveries",
    metadata,
    Column("id", String(32), primary_key=True),
    # A hash of the webhook URL, which may contain a token.
    Column("endpoint", String(64), nullable=False),
    Column("body", Text, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("due_at", UtcDateTime, nullable=False, index=True),
)
