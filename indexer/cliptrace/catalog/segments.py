"""The live segments, the references in each, and the tombstones of deleted references."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection, bindparam, func, select

from cliptrace.catalog.base import get_utc_now
from cliptrace.catalog.tables import references, segments, tombstones
from cliptrace.storage.files import FileChecksum

# Built once, since building costs more than executing, and every search runs these.
_TOMBSTONES = select(tombstones)
_SEGMENTS = select(segments).order_by(segments.c.id)

_SEGMENT_ID = select(references.c.segment_id).where(references.c.digest == bindparam("digest"))


@dataclass(frozen=True)
class LiveSegment:
    """A segment that the catalog lists, with the count and duration of its live references.

    `deleted` holds the digests of its tombstones, and `deleted_since` the time of the oldest.
    """

    id: str
    checksum: FileChecksum
    live_count: int
    live_ms: int
    deleted: frozenset[str]
    deleted_since: datetime | None


def list_live_segments(connection: Connection) -> list[LiveSegment]:
    """Return every segment with its tombstones, ordered by id."""
    deleted: dict[str, dict[str, datetime]] = defaultdict(dict)
    for tombstone in connection.execute(_TOMBSTONES).mappings():
        deleted[tombstone["segment_id"]][tombstone["digest"]] = tombstone["deleted_at"]
    return [
        LiveSegment(
            id=row["id"],
            checksum=FileChecksum(row["size_bytes"], row["sha256"]),
            live_count=row["live_count"],
            live_ms=row["live_ms"],
            deleted=frozenset(deleted[row["id"]]),
            deleted_since=min(deleted[row["id"]].values(), default=None),
        )
        for row in connection.execute(_SEGMENTS).mappings().all()
    ]


def find_segment(connection: Connection, digest: str) -> LiveSegment | None:
    """Return the segment of the reference with `digest`, or None if there is no such reference."""
    segment_id = connection.scalar(_SEGMENT_ID, {"digest": digest})
    live_segments = list_live_segments(connection)
    return next((segment for segment in live_segments if segment.id == segment_id), None)


def read_segment_ids(connection: Connection) -> dict[str, str]:
    """Return the id of each reference's segment, by digest."""
    return dict(connection.execute(select(references.c.digest, references.c.segment_id)).all())


def sum_live_hours(live_segments: Sequence[LiveSegment]) -> float:
    """Return the total duration of the segments' live references, in hours."""
    return sum(segment.live_ms for segment in live_segments) / 3_600_000


def insert_segment(connection: Connection, segment_id: str, checksum: FileChecksum) -> None:
    """Insert a segment with zero totals. Assign its references, then call `update_totals`."""
    row = {"id": segment_id, "size_bytes": checksum.size_bytes, "sha256": checksum.sha256}
    connection.execute(segments.insert(), row | {"live_count": 0, "live_ms": 0})


def compute_totals(connection: Connection, segment_id: str) -> tuple[int, int]:
    """Return the count and total milliseconds of a segment's references, from their rows."""
    query = select(func.count(), func.coalesce(func.sum(references.c.duration_ms), 0))
    count, total_ms = connection.execute(query.where(references.c.segment_id == segment_id)).one()
    return count, int(total_ms)


def update_totals(connection: Connection, segment_id: str) -> None:
    """Recompute and store the segment's `live_count` and `live_ms`."""
    count, total_ms = compute_totals(connection, segment_id)
    change = segments.update().where(segments.c.id == segment_id)
    connection.execute(change.values(live_count=count, live_ms=total_ms))


def add_tombstone(connection: Connection, segment_id: str, digest: str) -> None:
    """Mark the fingerprints of `digest` in the segment as deleted."""
    row = {"segment_id": segment_id, "digest": digest, "deleted_at": get_utc_now()}
    connection.execute(tombstones.insert(), row)


def remove_reference(connection: Connection, reference_id: str) -> None:
    """Delete the rows of `reference_id`, and add a tombstone to its segment.

    The tombstone excludes the fingerprints from searches until a merge removes them.
    """
    removal = references.delete().where(references.c.id == reference_id)
    segment_id, digest, duration_ms = connection.execute(
        removal.returning(references.c.segment_id, references.c.digest, references.c.duration_ms)
    ).one()
    add_tombstone(connection, segment_id, digest)
    connection.execute(
        segments.update()
        .where(segments.c.id == segment_id)
        .values(live_count=segments.c.live_count - 1, live_ms=segments.c.live_ms - duration_ms)
    )


def move_reference(connection: Connection, digest: str, segment_id: str) -> bool:
    """Assign the reference to `segment_id`. Return False if the reference has been removed."""
    change = references.update().where(references.c.digest == digest)
    return connection.execute(change.values(segment_id=segment_id)).rowcount > 0


def replace_fingerprints(connection: Connection, digest: str, segment_id: str) -> None:
    """Move a live reference to `segment_id`, and add a tombstone to its previous segment."""
    previous_id = connection.execute(_SEGMENT_ID, {"digest": digest}).scalar_one()
    add_tombstone(connection, previous_id, digest)
    move_reference(connection, digest, segment_id)
    update_totals(connection, previous_id)


def reassign_references(
    connection: Connection, input_segments: Sequence[LiveSegment], output_segment_id: str
) -> None:
    """Move the references of `input_segments` to the output segment of their merge.

    Tombstones that were added since `input_segments` was read are copied to the output segment.
    """
    input_ids = [segment.id for segment in input_segments]
    change = references.update().where(references.c.segment_id.in_(input_ids))
    connection.execute(change.values(segment_id=output_segment_id))
    current_tombstones = {segment.id: segment.deleted for segment in list_live_segments(connection)}
    for segment in input_segments:
        for digest in current_tombstones[segment.id] - segment.deleted:
            add_tombstone(connection, output_segment_id, digest)
    update_totals(connection, output_segment_id)


def delete_segments(connection: Connection, segment_ids: Collection[str]) -> None:
    """Delete the rows and tombstones of segments that have no live reference."""
    connection.execute(segments.delete().where(segments.c.id.in_(segment_ids)))
