"""The database's full-text index over documents: FTS5 in SQLite, tsvector in PostgreSQL.

Both receive normalized terms, so they find the same references in any locale.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Protocol

from sqlalchemy import Connection, text

from cliptrace.text.document import Document

# The name prefix of the index and its shadow tables, which SQLAlchemy's metadata does not declare.
TABLE_PREFIX = "document_index"

# PostgreSQL's bounds on a tsvector.
_MAX_VECTOR_BYTES = 1_000_000
_MAX_POSITION, _MAX_POSITIONS = 16_383, 255


class FullTextIndex(Protocol):
    """The operations of the full-text index, bound to one connection."""

    def create(self) -> None:
        """Create the index in a new, empty catalog. Migration 0001 calls it by this name."""

    def add_document(self, number: int, document: Document) -> None:
        """Index a row just inserted into `documents`. Deleting the row also deletes its entry."""

    def rank_documents(self, terms: Sequence[str], limit: int) -> list[tuple[int, float]]:
        """Return (number, positive score) for the `limit` best documents with any of `terms`."""

    def find_with_all_terms(self, terms: Sequence[str], limit: int) -> list[int]:
        """Return the numbers of at most `limit` documents that contain all of `terms`."""

    def purge_deleted_terms(self, max_pages: int | None = None) -> None:
        """Erase the terms of deleted documents from the index, as far as the database allows.

        With `max_pages`, stop after writing about that many pages of the index.
        """


def full_text(connection: Connection) -> FullTextIndex:
    """Return the full-text index for the connection's dialect. Migration 0001 imports this name."""
    return (
        _Fts5Index(connection)
        if connection.dialect.name == "sqlite"
        else _TsVectorIndex(connection)
    )


def is_declared(name: str | None, *_context: object) -> bool:
    """Return whether the SQLAlchemy metadata declares the table `name`.

    This function is Alembic's `include_name` hook, and excludes the full-text tables.
    """
    return not (name or "").startswith(TABLE_PREFIX)


class _Fts5Index:
    """SQLite's index. It ranks by Okapi BM25, with k1 = 1.2 and b = 0.75."""

    def __init__(self, connection: Connection) -> None:
        self._execute_sql = connection.exec_driver_sql

    def create(self) -> None:
        """Create the FTS5 table, and the trigger that removes deleted documents from it."""
        self._execute_sql(
            "CREATE VIRTUAL TABLE document_index USING fts5"
            "(heading, terms, content=documents, content_rowid=number, tokenize=ascii)"
        )
        self._execute_sql(
            "CREATE TRIGGER document_index_delete AFTER DELETE ON documents BEGIN "
            "INSERT INTO document_index (document_index, rowid, heading, terms) "
            "VALUES ('delete', old.number, old.heading, old.terms); END"
        )

    def add_document(self, number: int, document: Document) -> None:
        """Insert the document's heading and terms under the row id `number`."""
        self._execute_sql(
            "INSERT INTO document_index (rowid, heading, terms) VALUES (?, ?, ?)",
            (number, document.heading, document.terms),
        )

    def rank_documents(self, terms: Sequence[str], limit: int) -> list[tuple[int, float]]:
        """Return (number, BM25 score) for the `limit` best documents with any of `terms`."""
        rows = self._execute_sql(
            "SELECT rowid, -bm25(document_index) AS score FROM document_index "
            "WHERE document_index MATCH ? ORDER BY score DESC, rowid LIMIT ?",
            (" OR ".join(f'"{term}"' for term in terms), limit),
        )
        return [(number, score) for number, score in rows.all()]

    def find_with_all_terms(self, terms: Sequence[str], limit: int) -> list[int]:
        """Return the numbers of at most `limit` documents that contain all of `terms`."""
        rows = self._execute_sql(
            "SELECT rowid FROM document_index WHERE document_index MATCH ? LIMIT ?",
            (" AND ".join(f'"{term}"' for term in terms), limit),
        )
        return list(rows.scalars())

    def purge_deleted_terms(self, max_pages: int | None = None) -> None:
        """Merge the index's b-trees, which drops deleted terms. `max_pages` bounds the work."""
        if max_pages is None:
            self._execute_sql("INSERT INTO document_index (document_index) VALUES ('optimize')")
        else:  # A negative page count merges all levels, as 'optimize' does.
            statement = "INSERT INTO document_index (document_index, rank) VALUES ('merge', ?)"
            self._execute_sql(statement, (-max_pages,))


class _TsVectorIndex:
    """PostgreSQL's index. It ranks by `ts_rank`, divided by the log of the document's length."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def create(self) -> None:
        """Create the table of tsvectors and its GIN index."""
        self._connection.exec_driver_sql(
            "CREATE TABLE document_index ("
            "number bigint PRIMARY KEY REFERENCES documents ON DELETE CASCADE, "
            "vector tsvector NOT NULL)"
        )
        self._connection.exec_driver_sql("CREATE INDEX ON document_index USING gin (vector)")

    def add_document(self, number: int, document: Document) -> None:
        """Insert the document's tsvector under `number`."""
        self._connection.execute(
            text("INSERT INTO document_index VALUES (:number, CAST(:vector AS tsvector))"),
            {"number": number, "vector": _format_tsvector(document)},
        )

    def rank_documents(self, terms: Sequence[str], limit: int) -> list[tuple[int, float]]:
        """Return (number, `ts_rank`) for the `limit` best documents with any of `terms`."""
        rows = self._connection.execute(
            text(
                "SELECT number, ts_rank(vector, CAST(:query AS tsquery), 1) AS score "
                "FROM document_index WHERE vector @@ CAST(:query AS tsquery) "
                "ORDER BY score DESC, number LIMIT :limit"
            ),
            {"query": " | ".join(f"'{term}'" for term in terms), "limit": limit},
        )
        return [(number, score) for number, score in rows.all()]

    def find_with_all_terms(self, terms: Sequence[str], limit: int) -> list[int]:
        """Return the numbers of at most `limit` documents that contain all of `terms`."""
        numbers = self._connection.scalars(
            text(
                "SELECT number FROM document_index "
                "WHERE vector @@ CAST(:query AS tsquery) LIMIT :limit"
            ),
            {"query": " & ".join(f"'{term}'" for term in terms), "limit": limit},
        )
        return list(numbers)

    def purge_deleted_terms(self, max_pages: int | None = None) -> None:
        """Do nothing: PostgreSQL's autovacuum removes deleted entries."""


def _format_tsvector(document: Document) -> str:
    """Return `document` as a tsvector literal, truncated to `_MAX_VECTOR_BYTES`.

    Terms of the heading have weight C, and the others weight D.
    """
    heading = document.heading.split()
    term_positions: dict[str, list[str]] = defaultdict(list)
    remaining_bytes = _MAX_VECTOR_BYTES
    for position, term in enumerate(heading + document.terms.split()):
        if len(term_positions.get(term, ())) < _MAX_POSITIONS:
            remaining_bytes -= 2 if term in term_positions else len(term.encode()) + 5
            if remaining_bytes < 0:
                break
            term_positions[term].append(
                f"{position % _MAX_POSITION + 1}{'CD'[position >= len(heading)]}"
            )
    return " ".join(f"'{term}':{','.join(positions)}" for term, positions in term_positions.items())
