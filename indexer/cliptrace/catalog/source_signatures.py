"""The paths of references, with the stat signature that each had when it was last hashed."""

import os
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from sqlalchemy import Connection, select

from cliptrace.catalog.base import compute_path_key, iterate_parameter_batches
from cliptrace.catalog.tables import references, sources


def read_stat_signatures(
    connection: Connection, digests: Collection[str]
) -> dict[str, dict[Path, str]]:
    """Return each path's stat signature, by the digest of its reference, with paths in order."""
    signatures: dict[str, dict[Path, str]] = defaultdict(dict)
    query = select(references.c.digest, sources.c.path, sources.c.stamp).join(sources)
    for batch in iterate_parameter_batches(digests):
        batch_query = query.where(references.c.digest.in_(batch)).order_by(sources.c.path)
        for row in connection.execute(batch_query):
            signatures[row.digest][Path(os.fsdecode(row.path))] = row.stamp
    return dict(signatures)


def update_stat_signature(
    connection: Connection, path: Path, old_signature: str, new_signature: str
) -> None:
    """Replace the stat signature of `path`, unless it no longer equals `old_signature`."""
    is_same = (
        sources.c.path_sha256 == compute_path_key(path),
        sources.c.stamp == old_signature,
    )
    connection.execute(sources.update().where(*is_same).values(stamp=new_signature))
