"""Creates or migrates the schema. Alembic is imported only when a migration is pending."""

from pathlib import Path

from sqlalchemy import Column, Connection, MetaData, String, Table, inspect, select

from cliptrace.catalog import binding, content_tables, quality, service_tables, tables
from cliptrace.catalog.base import metadata
from cliptrace.catalog.fulltext import full_text
from cliptrace.core.errors import DataDirectoryError

# Importing these modules registers their tables in `metadata`.
TABLE_MODULES = (tables, content_tables, service_tables, binding, quality)
# Every migration, oldest first. A change to the format of segments or proxies needs one too.
REVISIONS = ("0001", "0002", "0003")
MIGRATIONS = Path(__file__).parent / "migrations"

_version = Table("alembic_version", MetaData(), Column("version_num", String(32), primary_key=True))


def get_revision(connection: Connection) -> str | None:
    """Return the schema revision, or None if the database is empty.

    Raise `DataDirectoryError` if the revision is not in `REVISIONS`.
    """
    if not inspect(connection).has_table(_version.name):
        return None
    revision: str | None = connection.scalar(select(_version.c.version_num))
    if revision not in REVISIONS:
        raise DataDirectoryError(
            f"This data directory was written by a newer version of cliptrace (schema {revision}). "
            "Upgrade cliptrace to use it. Nothing was changed."
        )
    return revision


def upgrade_schema(connection: Connection) -> None:
    """Create the schema in an empty database, or migrate it to the latest revision.

    `connection` must be in a write transaction, so that only the first of several concurrent
    processes changes the schema.
    """
    revision = get_revision(connection)
    if revision is None:
        metadata.create_all(connection)
        full_text(connection).create()
        _version.create(connection)
        connection.execute(_version.insert().values(version_num=REVISIONS[-1]))
        connection.execute(tables.state.insert().values(id=1, generation=0, thresholds={}))
    elif revision != REVISIONS[-1]:
        run_migrations(connection)


def run_migrations(connection: Connection) -> None:
    """Apply all pending Alembic migrations in the connection's transaction."""
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, "head")
