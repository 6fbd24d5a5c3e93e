"""Binds a data directory to an external catalog, by an id that both store.

With the wrong catalog, garbage collection would delete the directory's files.
"""

import secrets

from cliptrace.catalog import binding
from cliptrace.catalog.database import Catalog
from cliptrace.core.errors import DataDirectoryError
from cliptrace.storage.data_directory import DataDirectory
from cliptrace.storage.staged_files import generate_staging_path, stage_file


def is_external(directory: DataDirectory, catalog: Catalog) -> bool:
    """Return whether `catalog` is not the directory's own SQLite file."""
    return catalog.file != directory.catalog


def validate_catalog_location(directory: DataDirectory, catalog: Catalog) -> None:
    """Raise `DataDirectoryError` if `directory` expects its catalog in the other location.

    A catalog is either internal (the directory's SQLite file) or external (a database).
    """
    if is_external(directory, catalog):
        if directory.catalog.exists() and not directory.catalog_id.exists():
            raise DataDirectoryError(
                "This data directory has its own SQLite catalog. Unset CLIPTRACE_DATABASE_URL, or "
                "move the catalog to that database with `cliptrace move-catalog`."
            )
    elif directory.catalog_id.exists():
        raise DataDirectoryError(
            "This data directory's catalog is in a database. Set CLIPTRACE_DATABASE_URL to its URL."
        )


def validate_binding(directory: DataDirectory, catalog: Catalog) -> None:
    """Raise `DataDirectoryError` if an initialized external catalog is not bound to `directory`."""
    if is_external(directory, catalog):
        with catalog.begin_read() as connection:
            bound_id = binding.get_directory_id(connection)
        if bound_id is None or bound_id != _read_directory_id(directory):
            raise DataDirectoryError(
                "The database in CLIPTRACE_DATABASE_URL is the catalog of another data directory."
            )


def generate_directory_id() -> str:
    """Return a random id of 32 hexadecimal digits."""
    return secrets.token_hex(16)


def ensure_directory_id(directory: DataDirectory, directory_id: str) -> str:
    """Store `directory_id` durably unless the directory has an id, and return the stored id."""
    if not directory.catalog_id.exists():
        temporary_path = generate_staging_path(directory.staging, ".id")
        temporary_path.write_text(directory_id)
        directory.install_files({stage_file(temporary_path).path: directory.catalog_id})
    return directory.catalog_id.read_text()


def _read_directory_id(directory: DataDirectory) -> str | None:
    """Return the id in the directory's `catalog-id` file, or None if there is none."""
    return directory.catalog_id.read_text() if directory.catalog_id.exists() else None
