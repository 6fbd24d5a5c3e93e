"""Moves a data directory's SQLite catalog to PostgreSQL."""

from contextlib import closing
from pathlib import Path

from cliptrace.catalog import schema
from cliptrace.catalog.binding import bind_directory
from cliptrace.catalog.database import Catalog, build_sqlite_url
from cliptrace.catalog.transfer import copy_catalog
from cliptrace.catalog.validation import find_catalog_faults
from cliptrace.core.errors import DataDirectoryError, InvalidInputError, translate_disk_errors
from cliptrace.storage import catalog_binding, host_lock
from cliptrace.storage.collection_store import open_storage
from cliptrace.storage.data_directory import DataDirectory

MOVED_NAME = "catalog.moved.sqlite"


def move_catalog(root: Path, database_url: str) -> Path:
    """Move the catalog of `root` to `database_url`, and return the old file's new path.

    No other process may be using the directory. The SQLite catalog remains authoritative until the
    directory's id is written, after the copy is committed.
    """
    directory, directory_id = (
        DataDirectory(root.absolute()),
        catalog_binding.generate_directory_id(),
    )
    with translate_disk_errors(), closing(Catalog(database_url)) as target:
        if target.is_sqlite:
            raise InvalidInputError("The catalog can only be moved to PostgreSQL.")
        _require_internal_catalog(directory)
        open_storage(root, create=False, database_url=None).catalog.close()  # Upgrades it.
        with host_lock.acquire_host_lock(directory, exclusive=True):
            _require_internal_catalog(directory)
            with closing(Catalog(build_sqlite_url(directory.catalog))) as source:
                _copy_and_bind_catalog(source, target, directory_id)
            catalog_binding.ensure_directory_id(directory, directory_id)
            directory.install_files({directory.catalog: directory.root / MOVED_NAME})
    return directory.root / MOVED_NAME


def _require_internal_catalog(directory: DataDirectory) -> None:
    """Raise `DataDirectoryError` if the directory is already bound to an external catalog."""
    if directory.catalog_id.exists():
        raise DataDirectoryError("The catalog is in a database already.")


def _copy_and_bind_catalog(source: Catalog, target: Catalog, directory_id: str) -> None:
    """Validate `source`, and copy its contents into the empty `target`.

    Then bind `target` to `directory_id`.
    """
    if find_catalog_faults(source):
        raise DataDirectoryError("The catalog is damaged. Run `cliptrace check`.")
    with source.begin_read() as source_connection, target.begin_write() as target_connection:
        if schema.get_revision(target_connection) is not None:
            raise InvalidInputError("That database holds a catalog already. Specify an empty one.")
        copy_catalog(source_connection, target_connection)
        bind_directory(target_connection, directory_id)
