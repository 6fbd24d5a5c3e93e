"""The id of the data directory to which an external catalog is bound."""

from sqlalchemy import Column, Connection, String, Table, select

from cliptrace.catalog.base import metadata

# At most one row. The data directory stores the same id in its `catalog-id` file.
pairing = Table("pairing", metadata, Column("folder_id", String(32), primary_key=True))


def get_directory_id(connection: Connection) -> str | None:
    """Return the id of the bound data directory, or None if the catalog is unbound."""
    directory_id: str | None = connection.scalar(select(pairing.c.folder_id))
    return directory_id


def bind_directory(connection: Connection, directory_id: str) -> None:
    """Bind the catalog to `directory_id`. Do nothing if it is already bound."""
    if get_directory_id(connection) is None:
        connection.execute(pairing.insert().values(folder_id=directory_id))
