"""References, their tags, and the paths that they were indexed from."""

import os
import secrets
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path, PurePosixPath

from sqlalchemy import Connection, Executable, RowMapping, bindparam, exists, func, select

from cliptrace.catalog import passages
from cliptrace.catalog.base import (
    compute_path_key,
    get_utc_now,
    iterate_parameter_batches,
)
from cliptrace.catalog.paging import fetch_page
from cliptrace.catalog.tables import references, sources, tags
from cliptrace.core.errors import InvalidInputError, NotFoundError
from cliptrace.core.names import MAX_NAME_CHARS, escape_for_storage, normalize_tags
from cliptrace.core.records import Details, Exclusion, Page, Reference, ReferenceLabel
from cliptrace.core.results import MediaInfo
from cliptrace.core.search_options import Modality
from cliptrace.storage.files import FileChecksum

MAX_EXCLUSIONS = 1000

# Built once, since building costs more than executing, and these run for every file of a batch.
_BY_ID = select(references).where(references.c.id == bindparam("id"))
_ID_BY_DIGEST = select(references.c.id).where(references.c.digest == bindparam("digest"))
_BY_NUMBERS = select(references).where(references.c.number.in_(bindparam("numbers")))
_BY_DIGESTS = select(references).where(references.c.digest.in_(bindparam("digests")))
_BY_SOURCE = (
    select(references)
    .join(sources)
    .where(sources.c.path_sha256 == bindparam("key"), sources.c.stamp == bindparam("stamp"))
)
_TAGS = select(tags).where(tags.c.reference_id.in_(bindparam("ids"))).order_by(tags.c.position)
_SOURCES = (
    select(sources).where(sources.c.reference_id.in_(bindparam("ids"))).order_by(sources.c.path)
)


def insert_reference(
    connection: Connection,
    *,
    name: str,
    file: FileChecksum,
    info: MediaInfo,
    proxy: FileChecksum,
    segment_id: str,
) -> str:
    """Insert a reference into segment `segment_id`, and return its new id.

    `file` and `proxy` are the checksums of the original file and of its proxy.
    """
    reference_id = secrets.token_hex(8)
    name = escape_for_storage(name)
    row = {
        "id": reference_id,
        "digest": file.sha256,
        "segment_id": segment_id,
        "name": name,
        "stem": _compute_stem(name),
        "size_bytes": file.size_bytes,
        "added_at": get_utc_now(),
    }
    connection.execute(references.insert(), row | _build_media_columns(info, proxy))
    return reference_id


def replace_media(
    connection: Connection, reference_id: str, info: MediaInfo, proxy: FileChecksum
) -> None:
    """Replace the reference's media properties and proxy checksum with those of a new decode."""
    change = references.update().where(references.c.id == reference_id)
    connection.execute(change.values(_build_media_columns(info, proxy)))


def _build_media_columns(info: MediaInfo, proxy: FileChecksum) -> dict[str, object]:
    """Return the column values that come from decoding: media properties and proxy checksum."""
    return {
        "duration_ms": round(1000 * info.duration_s),
        "width": info.width,
        "height": info.height,
        "has_sound": info.has_sound,
        "proxy_bytes": proxy.size_bytes,
        "proxy_sha256": proxy.sha256,
    }


def set_name_from_path(connection: Connection, reference_id: str, name: str) -> None:
    """Set the reference's name to the file name `name`. The caller rebuilds its document."""
    change = references.update().where(references.c.id == reference_id)
    connection.execute(change.values(name=name, stem=_compute_stem(name), is_named_by_path=True))


def update_details(connection: Connection, reference_id: str, details: Details) -> None:
    """Replace the fields of `details` that are not None, and rebuild the reference's document."""
    texts = {"title": details.title, "description": details.description}
    if given := {
        field: escape_for_storage(text) for field, text in texts.items() if text is not None
    }:
        connection.execute(references.update().where(references.c.id == reference_id), given)
    if details.tags is not None:
        connection.execute(tags.delete().where(tags.c.reference_id == reference_id))
        for position, tag in enumerate(normalize_tags(details.tags)):
            row = {"reference_id": reference_id, "tag": tag, "position": position}
            connection.execute(tags.insert(), row)
    if details != Details():
        passages.rebuild_document(connection, reference_id)


def set_exclusions(
    connection: Connection, reference: Reference, exclusions: Sequence[Exclusion]
) -> None:
    """Replace the reference's exclusions, sorted and without duplicates.

    Raise `InvalidInputError` if there are more than `MAX_EXCLUSIONS`, or if one starts at or after
    the reference's end.
    """
    intervals = sorted(
        {
            (float(exclusion.start), float(exclusion.end), exclusion.modality)
            for exclusion in exclusions
        }
    )
    if len(intervals) > MAX_EXCLUSIONS:
        raise InvalidInputError(
            f"A reference may have at most {MAX_EXCLUSIONS} exclusions, not {len(intervals)}."
        )
    if any(exclusion.start >= reference.duration for exclusion in exclusions):
        raise InvalidInputError(
            f"An exclusion must start before the reference ends, at {reference.duration:g} s."
        )
    change = references.update().where(references.c.id == reference.id)
    connection.execute(change.values(exclusions=intervals))


def record_source(
    connection: Connection, reference_id: str, path: Path, stat_signature: str
) -> None:
    """Record that `path` holds the reference's content at `stat_signature`.

    A reference that previously had this path loses the path, but is not removed.
    """
    connection.execute(sources.delete().where(sources.c.path_sha256 == compute_path_key(path)))
    connection.execute(
        sources.insert(),
        {"path": os.fsencode(path), "reference_id": reference_id, "stamp": stat_signature},
    )


def find_by_unchanged_source(
    connection: Connection, path: Path, stat_signature: str
) -> Reference | None:
    """Return the reference indexed from `path` at this `stat_signature`, or None."""
    return _fetch_reference(
        connection, _BY_SOURCE, key=compute_path_key(path), stamp=stat_signature
    )


def find_reference_id(connection: Connection, digest: str) -> str | None:
    """Return the id of the reference with `digest`, or None."""
    reference_id: str | None = connection.scalar(_ID_BY_DIGEST, {"digest": digest})
    return reference_id


def get_reference(connection: Connection, reference_id: str) -> Reference:
    """Return the reference with `reference_id`, or raise `NotFoundError`."""
    if reference := _fetch_reference(connection, _BY_ID, id=escape_for_storage(reference_id)):
        return reference
    raise NotFoundError("No reference has this id.")


def list_references(connection: Connection, cursor: str | None, limit: int) -> Page[Reference]:
    """Return one page of references, oldest first."""
    rows, next_cursor = fetch_page(
        connection, select(references), references.c.number, cursor=cursor, limit=limit
    )
    return Page(_build_references(connection, rows), next_cursor)


def find_by_numbers(connection: Connection, numbers: Sequence[int]) -> dict[int, Reference]:
    """Return the references by row number. `numbers` must be no longer than one page."""
    rows = connection.execute(_BY_NUMBERS, {"numbers": numbers}).mappings().all()
    return dict(
        zip((row["number"] for row in rows), _build_references(connection, rows), strict=True)
    )


def find_by_digests(connection: Connection, digests: Collection[str]) -> dict[str, Reference]:
    """Return the references by digest. Unknown `digests` are omitted."""
    by_digest: dict[str, Reference] = {}
    for batch in iterate_parameter_batches(digests):
        rows = connection.execute(_BY_DIGESTS, {"digests": batch})
        by_digest |= {
            reference.digest: reference
            for reference in _build_references(connection, rows.mappings().all())
        }
    return by_digest


def find_digests_without_tags(connection: Connection, tag_names: Collection[str]) -> frozenset[str]:
    """Return the digests of the references that have none of `tag_names`."""
    # With NOT IN, PostgreSQL takes quadratic time once the tagged rows exceed `work_mem`.
    tagged = exists().where(tags.c.reference_id == references.c.id, tags.c.tag.in_(tag_names))
    return frozenset(connection.scalars(select(references.c.digest).where(~tagged)).all())


def find_unused_tags(connection: Connection, tag_names: Sequence[str]) -> list[str]:
    """Return those of `tag_names` that no reference has."""
    return [
        tag
        for tag in tag_names
        if not connection.scalar(exists().where(tags.c.tag == tag).select())
    ]


def find_digests_with_multiple_paths(connection: Connection) -> set[str]:
    """Return the digests of the references that were indexed from more than one path."""
    query = select(references.c.digest).join(sources).group_by(references.c.digest)
    return set(connection.scalars(query.having(func.count() > 1)))


def get_short_name(connection: Connection, label: ReferenceLabel) -> str:
    """Return a unique name for the reference: its stem if that is unique, otherwise its path.

    A reference without a matching path, such as an upload, gets "ID/NAME".
    """
    same_stem_ids = select(references.c.id).where(
        references.c.stem == _compute_stem(label.name), references.c.id != label.id
    )
    if connection.scalar(same_stem_ids.limit(1)) is None:
        return PurePosixPath(label.name).stem
    reference = _fetch_reference(connection, _BY_ID, id=label.id)
    paths = reference.paths if reference else ()
    matching_paths = (path for path in paths if PurePosixPath(path).name == label.name)
    return next(matching_paths, f"{label.id}/{label.name}")


def iterate_proxy_checksums(connection: Connection) -> Iterator[tuple[str, FileChecksum]]:
    """Yield (digest, expected checksum of the proxy) for each reference."""
    columns = references.c.digest, references.c.proxy_bytes, references.c.proxy_sha256
    for digest, size_bytes, sha256 in connection.execute(select(*columns)):
        yield digest, FileChecksum(size_bytes, sha256)


def _compute_stem(name: str) -> str:
    """Return `name` without its suffix, truncated to `MAX_NAME_CHARS`."""
    return PurePosixPath(name).stem[:MAX_NAME_CHARS]


def _fetch_reference(
    connection: Connection, query: Executable, **parameters: object
) -> Reference | None:
    """Return the first reference that `query` selects, or None."""
    rows = connection.execute(query, parameters).mappings().all()
    return _build_references(connection, rows)[0] if rows else None


def _build_references(connection: Connection, rows: Sequence[RowMapping]) -> tuple[Reference, ...]:
    """Return a `Reference` for each row, with its tags and paths loaded."""
    ids = [row["id"] for row in rows]
    tags_by_id, paths_by_id = defaultdict(list), defaultdict(list)
    for tag in connection.execute(_TAGS, {"ids": ids}).mappings():
        tags_by_id[tag["reference_id"]].append(tag["tag"])
    for source in connection.execute(_SOURCES, {"ids": ids}).mappings():
        paths_by_id[source["reference_id"]].append(escape_for_storage(os.fsdecode(source["path"])))
    return tuple(
        Reference(
            id=row["id"],
            name=row["name"],
            duration=row["duration_ms"] / 1000,
            digest=row["digest"],
            width=row["width"],
            height=row["height"],
            has_sound=row["has_sound"],
            size_bytes=row["size_bytes"],
            title=row["title"],
            description=row["description"],
            tags=tuple(tags_by_id[row["id"]]),
            paths=tuple(paths_by_id[row["id"]]),
            added_at=row["added_at"],
            exclusions=tuple(
                Exclusion(start, end, Modality(modality))
                for start, end, modality in row["exclusions"]
            ),
        )
        for row in rows
    )
