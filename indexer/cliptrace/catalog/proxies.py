"""The checksum of each reference's proxy, and the stat signature at which it was last verified."""

from collections.abc import Iterable
from dataclasses import dataclass

from sqlalchemy import Connection, bindparam, select

from cliptrace.catalog.tables import references

# Built once, since building costs more than executing, and this runs for every file of a batch.
_BY_DIGEST = select(references.c.id, references.c.proxy_sha256, references.c.proxy_stamp).where(
    references.c.digest == bindparam("digest")
)


@dataclass(frozen=True)
class ProxyRecord:
    """A proxy's checksum. `stat_signature` is None if the proxy is unverified or damaged."""

    reference_id: str
    sha256: str
    stat_signature: str | None


def get_proxy_record(connection: Connection, digest: str) -> ProxyRecord | None:
    """Return the proxy record of the reference with `digest`, or None if there is none."""
    row = connection.execute(_BY_DIGEST, {"digest": digest}).first()
    return ProxyRecord(*row) if row else None


def mark_proxy_verified(
    connection: Connection, digest: str, sha256: str, stat_signature: str
) -> None:
    """Record that the proxy of `digest` matched `sha256` at `stat_signature`.

    Do nothing if the stored proxy checksum no longer equals `sha256`, because the proxy has been
    replaced.
    """
    change = references.update().where(
        references.c.digest == digest, references.c.proxy_sha256 == sha256
    )
    connection.execute(change.values(proxy_stamp=stat_signature))


def mark_proxy_unverified(connection: Connection, digests: Iterable[str]) -> None:
    """Clear the proxies' stat signatures, so that the next indexing verifies them.

    Corruption by the storage device leaves a file's stat signature unchanged.
    """
    for digest in digests:
        change = references.update().where(references.c.digest == digest)
        connection.execute(change.values(proxy_stamp=None))
