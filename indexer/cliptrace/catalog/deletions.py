"""The content hashes of deleted references, which batch indexing skips until they are restored."""

from pathlib import Path

from sqlalchemy import Connection, bindparam, literal, select

from cliptrace.catalog.base import compute_path_key, get_utc_now
from cliptrace.catalog.tables import deleted_sources, deletions, sources
from cliptrace.core.records import Reference

# Built once, since building costs more than executing, and these run for every file of a batch.
_BY_DIGEST = select(deletions.c.digest).where(deletions.c.digest == bindparam("digest"))
_BY_SOURCE = select(deleted_sources.c.digest).where(
    deleted_sources.c.path_sha256 == bindparam("key"), deleted_sources.c.stamp == bindparam("stamp")
)


def record_deletion(connection: Connection, reference: Reference) -> None:
    """Record the reference's digest and its files' stat signatures, before its rows are deleted."""
    connection.execute(
        deletions.insert(), {"digest": reference.digest, "deleted_at": get_utc_now()}
    )
    is_own = sources.c.reference_id == reference.id
    keys = select(sources.c.path_sha256).where(is_own)
    connection.execute(deleted_sources.delete().where(deleted_sources.c.path_sha256.in_(keys)))
    rows = select(sources.c.path_sha256, literal(reference.digest), sources.c.stamp).where(is_own)
    connection.execute(
        deleted_sources.insert().from_select(["path_sha256", "digest", "stamp"], rows)
    )


def clear_deletion(connection: Connection, digest: str) -> None:
    """Delete the deletion record of `digest`, so that batch indexing accepts its content again."""
    connection.execute(deletions.delete().where(deletions.c.digest == digest))


def is_deleted(connection: Connection, digest: str) -> bool:
    """Return whether the content with `digest` is recorded as deleted."""
    return connection.scalar(_BY_DIGEST, {"digest": digest}) is not None


def record_deleted_source(
    connection: Connection, digest: str, path: Path, stat_signature: str
) -> None:
    """Record that `path` holds the deleted content `digest`, so that it is not hashed again."""
    key = compute_path_key(path)
    connection.execute(deleted_sources.delete().where(deleted_sources.c.path_sha256 == key))
    row = {"path_sha256": key, "digest": digest, "stamp": stat_signature}
    connection.execute(deleted_sources.insert(), row)


def is_deleted_source(connection: Connection, path: Path, stat_signature: str) -> bool:
    """Return whether `path` held deleted content when it last had this `stat_signature`."""
    parameters = {"key": compute_path_key(path), "stamp": stat_signature}
    return connection.scalar(_BY_SOURCE, parameters) is not None
