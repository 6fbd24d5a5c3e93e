"""Copies a catalog row by row, between SQLite and PostgreSQL in either direction."""

from sqlalchemy import Connection, Table, func, select

from cliptrace.catalog import schema
from cliptrace.catalog.base import SCAN_BATCH_ROWS, metadata
from cliptrace.catalog.binding import pairing
from cliptrace.catalog.content_tables import documents
from cliptrace.catalog.fulltext import full_text
from cliptrace.catalog.tables import state
from cliptrace.text.document import Document


def copy_catalog(source: Connection, target: Connection) -> None:
    """Copy `source` into the empty database `target`, within its write transaction.

    The copy is not bound to a data directory.
    """
    schema.upgrade_schema(target)
    target.execute(state.delete())
    for table in metadata.sorted_tables:
        if table is not pairing:
            _copy_rows(table, source, target)


def _copy_rows(table: Table, source: Connection, target: Connection) -> None:
    """Copy the rows of `table`, index them if they are documents, and advance its sequence."""
    result = source.execute(select(table).execution_options(yield_per=SCAN_BATCH_ROWS))
    for rows in result.mappings().partitions(SCAN_BATCH_ROWS):
        target.execute(table.insert(), [dict(row) for row in rows])
        for row in rows if table is documents else ():
            document = Document(row["heading"], row["terms"], row["passages"])
            full_text(target).add_document(row["number"], document)
    # SQLite continues from the highest number without a sequence.
    if target.dialect.name != "sqlite" and (number := table.autoincrement_column) is not None:
        sequence = func.pg_get_serial_sequence(table.name, number.name)
        target.execute(select(func.setval(sequence, func.max(number))))
