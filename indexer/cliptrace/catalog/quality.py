"""The quality measurement of each reference, as an opaque payload."""

from collections.abc import Collection

from sqlalchemy import Boolean, Column, Connection, ForeignKey, LargeBinary, Table, select

from cliptrace.catalog.base import iterate_parameter_batches, metadata
from cliptrace.catalog.tables import references

# `is_upload` distinguishes an upload from a reference whose paths all hold other content now.
quality = Table(
    "reference_quality",
    metadata,
    Column("digest", ForeignKey(references.c.digest, ondelete="CASCADE"), primary_key=True),
    Column("payload", LargeBinary, nullable=False),
    Column("is_upload", Boolean, nullable=False),
)


def store_quality(
    connection: Connection, digest: str, payload: bytes | None, *, is_upload: bool
) -> None:
    """Insert or replace the measurement. Do nothing if `payload` is None or `digest` is unknown."""
    is_live = connection.scalar(select(references.c.id).where(references.c.digest == digest))
    if payload is not None and is_live:
        connection.execute(quality.delete().where(quality.c.digest == digest))
        row = {"digest": digest, "payload": payload, "is_upload": is_upload}
        connection.execute(quality.insert(), row)


def mark_reference_uploaded(connection: Connection, digest: str) -> None:
    """Set `is_upload` on the measurement of `digest`, if it has one."""
    connection.execute(quality.update().where(quality.c.digest == digest).values(is_upload=True))


def read_payload(connection: Connection, digest: str) -> bytes | None:
    """Return the serialized measurement of `digest`, or None if it has none."""
    payload: bytes | None = connection.scalar(
        select(quality.c.payload).where(quality.c.digest == digest)
    )
    return payload


def read_upload_flags(connection: Connection, digests: Collection[str]) -> dict[str, bool]:
    """Return `is_upload` for each of `digests` that has a measurement."""
    flags: dict[str, bool] = {}
    for batch in iterate_parameter_batches(digests):
        query = select(quality.c.digest, quality.c.is_upload).where(quality.c.digest.in_(batch))
        flags |= {row.digest: row.is_upload for row in connection.execute(query)}
    return flags
