"""Recognizes files that need no fingerprinting, because they are indexed or were deleted."""

from collections.abc import Sequence

from cliptrace.catalog import deletions, proxies, references, source_paths
from cliptrace.core.errors import CliptraceError
from cliptrace.core.records import Added, Reference, Skipped
from cliptrace.operations.ingest.catalog_updates import (
    build_skipped_outcome,
    is_skipped,
    record_inputs,
    record_skipped_inputs,
)
from cliptrace.operations.ingest.content import Content, resolve_source_path
from cliptrace.operations.ingest.renames import find_stale_paths
from cliptrace.operations.maintenance.integrity import find_file_problem
from cliptrace.storage.collection_store import Storage
from cliptrace.storage.inputs import InputFile, inspect_input


class KnownContentResolver:
    """Looks up the files of one ingest in the catalog, by stat signature and then by hash.

    Content whose reference was deleted is skipped, unless `restore` is true.
    """

    def __init__(self, storage: Storage, *, restore: bool) -> None:
        self._storage, self._catalog, self._restore = storage, storage.catalog, restore
        self._up_to_date_ids: set[str] = set()

    def find_unchanged_source(self, source: InputFile) -> Reference | Skipped | None:
        """Return the reference that is recorded for the path and stat signature of `source`.

        Return `Skipped` if that reference was deleted, and None if the file is new or has changed.
        """
        path, signature = resolve_source_path(source), source.stat_signature
        with self._catalog.begin_read() as connection:
            if reference := references.find_by_unchanged_source(connection, path, signature):
                return reference
            if not self._restore and deletions.is_deleted_source(connection, path, signature):
                return build_skipped_outcome(source)
        return None

    def is_up_to_date(self, reference: Reference, source: InputFile) -> bool:
        """Return whether the proxy is unchanged since it was verified, and no path is stale."""
        if reference.id in self._up_to_date_ids:
            return True
        recorded = {}
        with self._catalog.begin_read() as connection:
            record = proxies.get_proxy_record(connection, reference.digest)
            if len(reference.paths) > 1:
                recorded = source_paths.get_stat_signatures(connection, reference.id)
        proxy_signature = read_proxy_signature(self._storage, reference.digest)
        if record is None or proxy_signature is None or proxy_signature != record.stat_signature:
            return False
        if recorded:
            current = {resolve_source_path(source): source.stat_signature}
            if find_stale_paths(recorded, current, source.size_bytes):
                return False
        self._up_to_date_ids.add(reference.id)
        return True

    def resolve_content(self, content: Content) -> Sequence[Added | Skipped]:
        """Record the inputs of deleted or intact indexed `content`, and return their outcomes.

        Return an empty list if `content` needs fingerprinting. For an existing reference, set
        `content.stale_paths` and `content.has_damaged_proxy`. Files are read before the write
        transaction begins, because disk latency may be high.
        """
        digest = content.digest
        with self._catalog.begin_read() as connection:
            record = proxies.get_proxy_record(connection, digest)
            if record is not None:
                recorded = source_paths.get_stat_signatures(connection, record.reference_id)
            elif not is_skipped(connection, digest, restore=self._restore):
                return []
        if record is None:
            return self._skip_deleted_content(content)
        if current := content.stat_signatures:
            content.stale_paths = find_stale_paths(recorded, current, content.checksum.size_bytes)
        proxy = self._storage.directory.get_proxy_path(digest)
        proxy_signature = read_proxy_signature(self._storage, digest)
        if proxy_signature is None or find_file_problem(proxy, record.sha256):
            content.has_damaged_proxy = True
            return []
        with self._catalog.begin_write() as connection:
            if (reference_id := references.find_reference_id(connection, digest)) is None:
                return []
            if proxy_signature != record.stat_signature:
                proxies.mark_proxy_verified(connection, digest, record.sha256, proxy_signature)
            return record_inputs(connection, reference_id, content)

    def _skip_deleted_content(self, content: Content) -> list[Skipped]:
        """Record the inputs of deleted `content` as skipped, and return their outcomes.

        Return an empty list if the reference was restored concurrently.
        """
        with self._catalog.begin_write() as connection:
            if is_skipped(connection, content.digest, restore=self._restore):
                return record_skipped_inputs(connection, content)
        return []


def read_proxy_signature(storage: Storage, digest: str) -> str | None:
    """Return the stat signature of the proxy of `digest`, or None if it cannot be read."""
    try:
        return inspect_input(storage.directory.get_proxy_path(digest)).stat_signature
    except CliptraceError:
        return None
