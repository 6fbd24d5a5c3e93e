"""Record deletions, key paths by their hash, and link each upload's job to its reference."""

import hashlib
import json
import os
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import PurePosixPath
from typing import Any

import sqlalchemy as sa
from alembic import op

from cliptrace.core.names import escape_for_storage

revision = "0002"
down_revision = "0001"

_ERASED_FIELDS = {"title": "", "description": "", "tags": [], "paths": []}

_references = sa.table(
    "reference_files", *map(sa.column, ("id", "digest", "name", "is_named_by_path"))
)


def upgrade() -> None:
    """Migrate a catalog from revision 0001."""
    # None of these rebuilds a SQLite table, which would reset its AUTOINCREMENT counter.
    op.add_column("reference_files", sa.Column("proxy_stamp", sa.Text()))
    op.add_column(
        "reference_files",
        sa.Column("is_named_by_path", sa.Boolean(), nullable=False, server_default=sa.false()),
    )
    op.add_column("jobs", sa.Column("reference_id", sa.String(32)))
    op.create_index(op.f("ix_jobs_reference_id"), "jobs", ["reference_id"])
    _replace_key_with_hash("sources", "path", [])
    _replace_key_with_hash("texts", "source", ["number"])
    _mark_references_named_by_path()
    _create_deletions(_migrate_jobs() | _read_removed_digests())
    _erase_deliveries()


def _replace_key_with_hash(table_name: str, column_name: str, key_prefix: Sequence[str]) -> None:
    """Replace `column_name` in the table's primary key with a new column of its SHA-256."""
    connection, hash_name = op.get_bind(), f"{column_name}_sha256"
    op.add_column(table_name, sa.Column(hash_name, sa.String(64)))
    key_names = [*key_prefix, column_name]
    table = sa.table(table_name, *map(sa.column, [*key_names, hash_name]))
    rows = [
        {f"old_{name}": value for name, value in zip(key_names, key, strict=True)}
        | {hash_name: _hash_value(key[-1])}
        for key in connection.execute(sa.select(*(table.c[name] for name in key_names)))
    ]
    if rows:
        conditions = (table.c[name] == sa.bindparam(f"old_{name}") for name in key_names)
        connection.execute(table.update().where(*conditions), rows)
    with op.batch_alter_table(table_name) as batch:
        batch.drop_constraint(op.f(f"pk_{table_name}"), type_="primary")
        batch.alter_column(hash_name, existing_type=sa.String(64), nullable=False)
        batch.create_primary_key(op.f(f"pk_{table_name}"), [*key_prefix, hash_name])


def _hash_value(value: str | bytes) -> str:
    return hashlib.sha256(value.encode() if isinstance(value, str) else value).hexdigest()


def _mark_references_named_by_path() -> None:
    """Set `is_named_by_path` where a reference's name is the file name of one of its paths."""
    connection = op.get_bind()
    sources = sa.table("sources", sa.column("path"), sa.column("reference_id"))
    query = sa.select(_references.c.id, _references.c.name, sources.c.path).where(
        sources.c.reference_id == _references.c.id
    )
    rows = [
        {"reference_id": reference_id, "is_named_by_path": True}
        for reference_id, name, path in connection.execute(query)
        if escape_for_storage(PurePosixPath(os.fsdecode(path)).name) == name
    ]
    if rows:
        update = _references.update().where(_references.c.id == sa.bindparam("reference_id"))
        connection.execute(update, rows)


def _migrate_jobs() -> set[str]:
    """Migrate the job rows, and return the digests of their deleted references.

    Clear the `parameters` of finished jobs. Set `reference_id` on `add_reference` jobs, and erase
    the details of deleted references from their `result`.
    """
    connection = op.get_bind()
    jobs = sa.table(
        "jobs",
        *map(sa.column, ("id", "kind", "finished_at", "reference_id")),
        sa.column("parameters", sa.JSON()),
        sa.column("result", sa.JSON()),
    )
    connection.execute(jobs.update().where(jobs.c.finished_at.is_not(None)).values(parameters={}))
    live_ids = set(connection.scalars(sa.select(_references.c.id)))
    uploads = sa.select(jobs.c.id, sa.cast(jobs.c.result, sa.Text())).where(
        jobs.c.kind == "add_reference", jobs.c.result.is_not(None)
    )
    deleted_digests = set()
    for job_id, document in connection.execute(uploads).all():
        result = _parse_object(document)
        if reference := result.get("reference"):
            values = {"reference_id": reference["id"]}
            if reference["id"] not in live_ids:
                deleted_digests.add(reference["digest"])
                values["result"] = result | {"reference": reference | _ERASED_FIELDS}
            connection.execute(jobs.update().where(jobs.c.id == job_id).values(values))
    return deleted_digests


def _erase_deliveries() -> None:
    """Erase the details of deleted references from queued webhook events."""
    connection = op.get_bind()
    deliveries = sa.table("deliveries", sa.column("id"), sa.column("body", sa.Text()))
    live_ids = set(connection.scalars(sa.select(_references.c.id)))
    query = sa.select(deliveries).where(deliveries.c.body.contains("add_reference"))
    for delivery_id, body in connection.execute(query).all():
        event = _parse_object(body)
        reference = (event.get("data", {}).get("result") or {}).get("reference")
        if reference and reference["id"] not in live_ids:
            reference.update(_ERASED_FIELDS)
            update = deliveries.update().where(deliveries.c.id == delivery_id)
            connection.execute(update.values(body=json.dumps(event)))


def _parse_object(document: str) -> dict[str, Any]:
    """Return the JSON object in `document`, or an empty dict if `document` is corrupt.

    A corrupt value does not block the upgrade, and is left for `check` to report.
    """
    try:
        return dict(json.loads(document))
    except (TypeError, ValueError):
        return {}


def _read_removed_digests() -> set[str]:
    """Return the digests of fingerprints and proxies that await a merge or garbage collection."""
    connection = op.get_bind()
    digests = connection.scalars(sa.text("SELECT digest FROM tombstones")).all()
    paths = connection.scalars(sa.text("SELECT path FROM retired_files")).all()
    return {*digests, *(PurePosixPath(path).stem for path in paths if path.startswith("proxies/"))}


def _create_deletions(candidate_digests: set[str]) -> None:
    """Create the deletion tables, and insert the `candidate_digests` that are not live.

    A live reference can be a candidate: it has a tombstone if it was added again, or by two
    processes concurrently.
    """
    deletions = op.create_table(
        "deletions",
        sa.Column("digest", sa.String(64), nullable=False),
        sa.Column("deleted_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("digest", name=op.f("pk_deletions")),
    )
    op.create_table(
        "deleted_sources",
        sa.Column("path_sha256", sa.String(64), nullable=False),
        sa.Column("digest", sa.String(64), nullable=False),
        sa.Column("stamp", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["digest"],
            ["deletions.digest"],
            name=op.f("fk_deleted_sources_digest"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("path_sha256", name=op.f("pk_deleted_sources")),
    )
    op.create_index(op.f("ix_deleted_sources_digest"), "deleted_sources", ["digest"])
    digests = candidate_digests - set(op.get_bind().scalars(sa.select(_references.c.digest)))
    migrated_at = datetime.now(UTC).replace(tzinfo=None)
    op.bulk_insert(deletions, [{"digest": digest, "deleted_at": migrated_at} for digest in digests])
