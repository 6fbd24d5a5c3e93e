"""Updates the paths that references were indexed from, and the names that derive from them."""

import os
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from sqlalchemy import Connection, bindparam, select

from cliptrace.catalog import passages, references, tables
from cliptrace.catalog.base import compute_path_key
from cliptrace.catalog.tables import sources
from cliptrace.core.names import escape_for_storage

# Built once, since building costs more than executing, and these run for every file of a batch.
_STAT_SIGNATURES = (
    select(sources.c.path, sources.c.stamp)
    .where(sources.c.reference_id == bindparam("id"))
    .order_by(sources.c.path)
)
_DELETE = (
    sources.delete()
    .where(sources.c.path_sha256 == bindparam("key"))
    .returning(sources.c.reference_id)
)
_NAME = select(*tables.references.c["name", "is_named_by_path"]).where(
    tables.references.c.id == bindparam("id")
)


def get_stat_signatures(connection: Connection, reference_id: str) -> dict[Path, str]:
    """Return each path of the reference, with its stat signature when it was indexed."""
    rows = connection.execute(_STAT_SIGNATURES, {"id": reference_id})
    return {Path(os.fsdecode(path)): signature for path, signature in rows}


def update_paths(
    connection: Connection,
    reference_id: str,
    current: Mapping[Path, str],
    stale: Collection[Path],
) -> None:
    """Record the reference's `current` paths and stat signatures, and remove its `stale` paths."""
    recorded = get_stat_signatures(connection, reference_id)
    changed = {
        path: signature for path, signature in current.items() if recorded.get(path) != signature
    }
    former_owners = _delete_paths(connection, [*changed, *(recorded.keys() & stale)])
    for path, signature in changed.items():
        references.record_source(connection, reference_id, path, signature)
    for owner_id in former_owners - {reference_id}:
        _update_name(connection, owner_id, has_lost_paths=True)
    _update_name(connection, reference_id, current, has_lost_paths=bool(stale))


def remove_paths(connection: Connection, paths: Iterable[Path]) -> None:
    """Remove `paths` from the references that have them."""
    for reference_id in _delete_paths(connection, paths):
        _update_name(connection, reference_id, has_lost_paths=True)


def _delete_paths(connection: Connection, paths: Iterable[Path]) -> set[str]:
    """Delete the rows of `paths`, and return the ids of the references that had them."""
    keys = (compute_path_key(path) for path in paths)
    return {owner_id for key in keys for owner_id in connection.scalars(_DELETE, {"key": key})}


def _update_name(
    connection: Connection,
    reference_id: str,
    preferred: Iterable[Path] = (),
    *,
    has_lost_paths: bool,
) -> None:
    """Update the name and search document of `reference_id` after its paths change.

    If the path that provided the name was removed, use the file name of the first `preferred` path,
    or else of the first remaining path. Rebuild the document if `has_lost_paths` is true or a file
    name differs from the previous name.
    """
    name, is_named_by_path = connection.execute(_NAME, {"id": reference_id}).one()
    paths = (*preferred, *get_stat_signatures(connection, reference_id))
    file_names = [escape_for_storage(path.name) for path in paths]
    if name in file_names and not is_named_by_path:
        references.set_name_from_path(connection, reference_id, name)
    elif file_names and name not in file_names and is_named_by_path:
        references.set_name_from_path(connection, reference_id, file_names[0])
    if has_lost_paths or set(file_names) - {name}:
        passages.rebuild_document(connection, reference_id)
