"""Connections and transactions, which hide the differences between SQLite and PostgreSQL."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from sqlalchemy import URL, Connection, create_engine, event, func, make_url, select
from sqlalchemy.exc import ArgumentError, DatabaseError, OperationalError

from cliptrace.catalog import binding, schema
from cliptrace.catalog.fulltext import full_text
from cliptrace.core.errors import (
    CatalogError,
    DamagedDataError,
    DiskFullError,
    InvalidInputError,
    translate_disk_errors,
)

# How long a writer waits for another process's transaction.
LOCK_TIMEOUT_S = 60
CONNECT_TIMEOUT_S = 5
# The first version with RETURNING. Python uses the system's SQLite, which may be older.
MIN_SQLITE = (3, 35)
# Client and server drop an unresponsive peer after 60 s, since it may hold the global write lock.
_KEEPALIVES = {"keepalives_idle": 30, "keepalives_interval": 10, "keepalives_count": 3}
_POSTGRESQL_DISK_FULL = "53100"
# The SQLSTATEs of insufficient privilege and of a read-only server.
_POSTGRESQL_WRITE_DENIED = ("42501", "25006")
_ADVISORY_LOCK = int.from_bytes(b"cliptrac")
_INVALID_URL_MESSAGE = (
    "A database URL must have the form postgresql://USER:PASSWORD@HOST:PORT/NAME."
)


def build_sqlite_url(path: Path) -> URL:
    """Return the SQLAlchemy URL of the SQLite file at `path`."""
    return URL.create("sqlite", database=str(path))


class Catalog:
    """A thread-safe handle on the database. The constructor opens no connection.

    `file` is the path of a SQLite catalog. `host_lock` is released when the catalog is closed.
    """

    def __init__(self, url: URL | str) -> None:
        url = _parse_url(url)
        self.is_sqlite = url.get_backend_name() == "sqlite"
        if self.is_sqlite and sqlite3.sqlite_version_info < MIN_SQLITE:
            raise CatalogError(
                f"This Python has SQLite {sqlite3.sqlite_version}, and cliptrace needs "
                f"{MIN_SQLITE[0]}.{MIN_SQLITE[1]} or later. Use another Python, or PostgreSQL."
            )
        self.file = Path(url.database or "") if self.is_sqlite else None
        self.host_lock: BinaryIO | None = None
        postgresql = {"connect_timeout": CONNECT_TIMEOUT_S, "client_encoding": "utf8"} | _KEEPALIVES
        try:
            self._engine = create_engine(
                url,
                connect_args={"timeout": LOCK_TIMEOUT_S} if self.is_sqlite else postgresql,
                max_overflow=-1,
                pool_pre_ping=not self.is_sqlite,
                hide_parameters=True,
            )
        except ImportError as error:
            message = "PostgreSQL needs the extra: pip install 'cliptrace[postgres]'."
            raise InvalidInputError(message) from error
        except ArgumentError as error:
            raise InvalidInputError(_INVALID_URL_MESSAGE) from error
        configure = _configure_sqlite if self.is_sqlite else _configure_postgresql
        event.listen(self._engine, "connect", configure)
        # Threads block on this lock. On SQLite's own lock they would sleep and poll.
        self._writer_lock = threading.Lock()

    def get_revision(self) -> str | None:
        """Return the schema revision, or None if the database is empty."""
        with self.begin_read() as connection:
            return schema.get_revision(connection)

    def upgrade_schema(self, directory_id: str | None = None) -> None:
        """Create or migrate the schema, and bind an unbound catalog to `directory_id` if given."""
        with self._writer_lock, self._open_connection() as connection:
            if self.is_sqlite:
                # Alembic alters a table by recreating it, and dropping the old one would cascade.
                connection.detach()
                for setting in ("journal_mode=WAL", "foreign_keys=OFF"):
                    connection.exec_driver_sql(f"PRAGMA {setting}")
            self._acquire_write_lock(connection)
            schema.upgrade_schema(connection)
            if directory_id:
                binding.bind_directory(connection, directory_id)
            connection.commit()

    @contextmanager
    def begin_read(self) -> Iterator[Connection]:
        """Yield a connection in a read transaction with a consistent snapshot.

        The transaction neither waits for writers nor blocks them.
        """
        with self._open_connection() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield connection

    @contextmanager
    def begin_write(self) -> Iterator[Connection]:
        """Yield a connection in an exclusive write transaction, and commit on success.

        The commit is durable. The transaction blocks all other writers, so it must be short. Write
        transactions cannot be nested.
        """
        with self._writer_lock, self._open_connection() as connection:
            self._acquire_write_lock(connection)
            yield connection
            connection.commit()

    def find_structural_faults(self) -> list[str]:
        """Return a description of each fault that SQLite's page and foreign key checks find.

        PostgreSQL enforces its own integrity, so the list is empty there.
        """
        if not self.is_sqlite:
            return []
        with self.begin_read() as connection:
            pages = connection.exec_driver_sql("PRAGMA integrity_check").scalars().all()
            orphans = connection.exec_driver_sql("PRAGMA foreign_key_check").scalars().all()
        return [fault for fault in pages if fault != "ok"] + [
            f"a row of {table} refers to a missing row" for table in sorted(set(orphans))
        ]

    def copy_to_file(self, target: Path) -> None:
        """Write a snapshot of the catalog to the SQLite file `target`, without blocking writers."""
        if self.is_sqlite:
            with self._open_connection() as connection:
                connection.exec_driver_sql("VACUUM INTO ?", (str(target),))
            with (
                closing(Catalog(build_sqlite_url(target))) as file,
                file.begin_write() as destination,
            ):
                full_text(
                    destination
                    # The full-text index may still hold the terms of deleted references.
                ).purge_deleted_terms()
        else:
            from cliptrace.catalog.transfer import copy_catalog

            with (
                closing(Catalog(build_sqlite_url(target))) as file,
                self.begin_read() as source,
                file.begin_write() as destination,
            ):
                copy_catalog(source, destination)
        with closing(sqlite3.connect(target)) as copy:
            copy.execute("PRAGMA journal_mode=WAL")

    def close(self) -> None:
        """Close the pooled connections and release the host lock."""
        self._engine.dispose()
        if self.host_lock:
            self.host_lock.close()

    def _acquire_write_lock(self, connection: Connection) -> None:
        """Begin a transaction that holds the database's write lock."""
        if self.is_sqlite:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        else:
            # A stricter isolation level would hide what was committed during the wait.
            connection.execution_options(isolation_level="READ COMMITTED")
            connection.execute(select(func.pg_advisory_xact_lock(_ADVISORY_LOCK)))

    @contextmanager
    def _open_connection(self) -> Iterator[Connection]:
        """Yield a pooled connection, and translate database errors to `CliptraceError`s."""
        try:
            with translate_disk_errors(), self._engine.connect() as connection:
                yield connection
        except DatabaseError as error:
            reason = getattr(error.orig, "sqlite_errorname", "")
            code = getattr(error.orig, "sqlstate", None) or ""
            if reason in ("SQLITE_FULL", "SQLITE_IOERR_SHMSIZE") or code == _POSTGRESQL_DISK_FULL:
                raise DiskFullError from error
            if reason.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
                raise DamagedDataError("The catalog is damaged. Restore a backup.") from error
            if isinstance(error, OperationalError) or code in _POSTGRESQL_WRITE_DENIED:
                raise CatalogError(f"The catalog cannot be used: {error.orig}") from error
            raise


def _parse_url(address: URL | str) -> URL:
    """Return `address` as a SQLite or psycopg URL, or raise `InvalidInputError`.

    The error omits `address`, which may contain a password.
    """
    try:
        url = make_url(address)
    except (ArgumentError, ValueError):
        raise InvalidInputError(_INVALID_URL_MESSAGE) from None
    if url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.drivername != "sqlite":
        raise InvalidInputError(_INVALID_URL_MESSAGE)
    return url


def _configure_postgresql(connection: Any, _record: object) -> None:
    """Set a new connection's timeouts. Raise `CatalogError` unless the database is UTF-8."""
    if (encoding := connection.info.parameter_status("server_encoding")) != "UTF8":
        connection.close()
        raise CatalogError(
            f"The PostgreSQL database has the encoding {encoding}, and cliptrace requires UTF-8. "
            "Create one with `createdb --encoding=UTF8 --template=template0 NAME`, and copy any "
            "existing catalog into it with `pg_dump --encoding=UTF8` and `psql`."
        )
    connection.execute(f"SET lock_timeout = '{LOCK_TIMEOUT_S}s'")
    for name, value in _KEEPALIVES.items():
        connection.execute(f"SET tcp_{name} = {value}")
    connection.commit()


def _configure_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    """Enable foreign keys, durable commits and secure deletion on a new connection."""
    # `Catalog` issues BEGIN itself, because the driver would defer it to the first write.
    connection.isolation_level = None
    # On macOS, fsync does not flush the drive's cache. `fullfsync` has no effect elsewhere.
    for setting in ("foreign_keys=ON", "synchronous=FULL", "fullfsync=ON", "secure_delete=ON"):
        connection.execute(f"PRAGMA {setting}")
