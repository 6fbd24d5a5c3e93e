"""Commits staged content to a collection: one new segment, its references and their proxies."""

from collections.abc import Iterable, Mapping

from sqlalchemy import Connection

from cliptrace.catalog import proxies, references, segments, state
from cliptrace.core.errors import ConflictError
from cliptrace.core.records import Added, Skipped
from cliptrace.operations.ingest.catalog_updates import (
    create_reference,
    is_skipped,
    record_inputs,
    record_skipped_inputs,
)
from cliptrace.operations.ingest.content import StagedContent
from cliptrace.operations.ingest.known_content import read_proxy_signature
from cliptrace.storage.collection_store import Storage
from cliptrace.storage.staged_files import StagedFile


def commit_segment(
    storage: Storage,
    segment: StagedFile,
    contents: Iterable[StagedContent],
    model_sha256: str,
    *,
    restore: bool,
) -> list[Added | Skipped]:
    """Commit `segment` and the `contents` in it atomically. Return an outcome for each input.

    Raise `ConflictError` if the collection no longer uses the model with `model_sha256`.
    """
    outcomes: list[Added | Skipped] = []
    new_proxies: dict[str, StagedFile] = {}
    with storage.begin_commit() as connection:
        if state.read_state(connection).model_sha256 != model_sha256:
            raise ConflictError(
                "The collection was reindexed with a new model during the ingest. "
                "Add the files again."
            )
        segment_id = storage.add_segment(connection, segment)
        for staged in sorted(contents, key=lambda staged: staged.content.name):
            content, info, digest = staged.content, staged.fingerprint.info, staged.content.digest
            reference_id = references.find_reference_id(connection, digest)
            if reference_id and content.has_damaged_proxy:
                segments.replace_fingerprints(connection, digest, segment_id)
                references.replace_media(connection, reference_id, info, staged.proxy.checksum)
                outcomes += record_inputs(connection, reference_id, content, info, repaired=True)
                new_proxies[digest] = staged.proxy
            elif reference_id:  # A concurrent ingest committed the same content first.
                segments.add_tombstone(connection, segment_id, digest)
                outcomes += record_inputs(connection, reference_id, content)
            elif is_skipped(connection, digest, restore=restore):  # Deleted during the decoding.
                segments.add_tombstone(connection, segment_id, digest)
                outcomes += record_skipped_inputs(connection, content)
            else:
                reference_id = create_reference(connection, staged, segment_id)
                outcomes += record_inputs(connection, reference_id, content, info)
                new_proxies[digest] = staged.proxy
        segments.update_totals(connection, segment_id)
        _install_proxies(storage, connection, new_proxies)
    return outcomes


def _install_proxies(
    storage: Storage, connection: Connection, by_digest: Mapping[str, StagedFile]
) -> None:
    """Move each staged proxy to its final path, and record it as verified.

    The move changes the stat signature, which is therefore read afterwards.
    """
    get_path = storage.directory.get_proxy_path
    moves = {proxy.path: get_path(digest) for digest, proxy in by_digest.items()}
    storage.install_files(connection, moves)
    for digest, proxy in by_digest.items():
        if signature := read_proxy_signature(storage, digest):
            proxies.mark_proxy_verified(connection, digest, proxy.checksum.sha256, signature)
