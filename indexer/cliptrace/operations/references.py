"""Reads, edits and deletes references."""

from collections.abc import Sequence
from pathlib import Path

from cliptrace.catalog import deletions, erasure, references, segments
from cliptrace.catalog.database import Catalog
from cliptrace.catalog.fulltext import full_text
from cliptrace.core.records import Details, Exclusion, Page, Reference, ReferenceLabel
from cliptrace.operations.maintenance.garbage_collection import collect_garbage
from cliptrace.operations.maintenance.scheduler import MaintenanceScheduler
from cliptrace.storage.collection_store import Storage

# The full-text index pages, of 4 kB, that a deletion rewrites. More hold the write lock longer.
MAX_PURGED_PAGES = 1000


def get_reference(catalog: Catalog, reference_id: str) -> Reference:
    """Return the reference with `reference_id`, or raise `NotFoundError`."""
    with catalog.begin_read() as connection:
        return references.get_reference(connection, reference_id)


def list_references(catalog: Catalog, cursor: str | None, limit: int) -> Page[Reference]:
    """Return up to `limit` references after `cursor`, oldest first."""
    with catalog.begin_read() as connection:
        return references.list_references(connection, cursor, limit)


def get_short_name(catalog: Catalog, reference: ReferenceLabel) -> str:
    """Return the stem of the reference's name, or its path if another has the same stem."""
    with catalog.begin_read() as connection:
        return references.get_short_name(connection, reference)


def get_proxy_path(storage: Storage, reference_id: str) -> Path:
    """Return the path of the reference's proxy, or raise `NotFoundError`."""
    return storage.directory.get_proxy_path(get_reference(storage.catalog, reference_id).digest)


def edit_reference(catalog: Catalog, reference_id: str, details: Details) -> Reference:
    """Store the fields of `details` that are not None, and return the updated reference."""
    with catalog.begin_write() as connection:
        reference = references.get_reference(connection, reference_id)
        references.update_details(connection, reference.id, details)
        return references.get_reference(connection, reference_id)


def set_exclusions(
    catalog: Catalog, reference_id: str, exclusions: Sequence[Exclusion]
) -> Reference:
    """Replace the reference's excluded intervals, and return the updated reference."""
    with catalog.begin_write() as connection:
        reference = references.get_reference(connection, reference_id)
        references.set_exclusions(connection, reference, exclusions)
        return references.get_reference(connection, reference_id)


def remove_reference(
    storage: Storage, maintenance: MaintenanceScheduler, reference_id: str
) -> Reference:
    """Delete a reference, erase its details from the catalog, and return it.

    Its proxy is deleted once no earlier search uses it, and its fingerprints by a later merge.
    """
    with storage.catalog.begin_write() as connection:
        reference = references.get_reference(connection, reference_id)
        deletions.record_deletion(connection, reference)
        erasure.erase_copies(connection, reference.id)
        segments.remove_reference(connection, reference.id)
        storage.retire_files(connection, [storage.directory.get_proxy_path(reference.digest)])
    collect_garbage(storage)
    maintenance.request_pass()
    with storage.catalog.begin_write() as connection:
        full_text(connection).purge_deleted_terms(MAX_PURGED_PAGES)
    return reference
