"""The matches between each reference and the references that were added before it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict

from sqlalchemy import Connection, func, select

from cliptrace.catalog.serialization import parse_document
from cliptrace.catalog.tables import overlaps, references
from cliptrace.core.results import Match


def list_comparison_states(connection: Connection) -> list[tuple[str, int, bool]]:
    """Return (digest, duration_ms, is_compared) for each reference, oldest first."""
    columns = references.c.digest, references.c.duration_ms, references.c.compared
    rows = connection.execute(select(*columns).order_by(references.c.number))
    return [(digest, duration_ms, compared) for digest, duration_ms, compared in rows]


def count_pending_references(connection: Connection) -> int:
    """Return the number of references that have not been compared."""
    return connection.execute(select(func.count()).where(~references.c.compared)).scalar_one()


def read_digests(connection: Connection) -> set[str]:
    """Return the digests of the references that have an overlap."""
    return set(connection.scalars(select(overlaps.c.later).union(select(overlaps.c.earlier))))


def read_outdated_digests(connection: Connection) -> set[str]:
    """Return the digests of the references whose stored overlaps await a new comparison."""
    query = select(overlaps.c.later).join(references, references.c.digest == overlaps.c.later)
    return set(connection.scalars(query.where(~references.c.compared)))


def record_overlaps(connection: Connection, digest: str, matches: Sequence[Match]) -> None:
    """Replace a reference's overlaps with `matches`, and mark it as compared.

    Do nothing if the reference is already marked, or has been removed.
    """
    change = references.update().where(references.c.digest == digest, ~references.c.compared)
    number = connection.scalar(change.values(compared=True).returning(references.c.number))
    if number is None:
        return
    connection.execute(overlaps.delete().where(overlaps.c.later == digest))
    is_matched = references.c.digest.in_({match.digest for match in matches})
    earlier_digests = select(references.c.digest).where(is_matched, references.c.number < number)
    for earlier in connection.scalars(earlier_digests).all():
        documents = [asdict(match) for match in matches if match.digest == earlier]
        row = {"later": digest, "earlier": earlier, "matches": documents}
        connection.execute(overlaps.insert(), row)


def read_overlaps(connection: Connection, min_score: float) -> dict[tuple[str, str], list[Match]]:
    """Return the matches that reach `min_score`, by (later digest, earlier digest)."""
    pair_matches = defaultdict(list)
    query = select(overlaps).order_by(overlaps.c.later, overlaps.c.earlier)
    for row in connection.execute(query).mappings():
        for document in row["matches"]:
            if document["score"] >= min_score:
                pair_matches[row["later"], row["earlier"]].append(parse_document(Match, document))
    return dict(pair_matches)
