"""Writes the catalog rows of one ingested content, within the caller's transaction."""

from sqlalchemy import Connection

from cliptrace.catalog import deletions, quality, references, source_paths, texts
from cliptrace.core.errors import ConflictError
from cliptrace.core.records import Added, Skipped
from cliptrace.core.results import MediaInfo
from cliptrace.operations.ingest.content import Content, StagedContent
from cliptrace.operations.ingest.details import merge_details
from cliptrace.storage.inputs import InputFile


def create_reference(connection: Connection, staged: StagedContent, segment_id: str) -> str:
    """Insert the reference of `staged` with its texts and details, and return its id."""
    content, info = staged.content, staged.fingerprint.info
    deletions.clear_deletion(connection, content.digest)
    reference_id = references.insert_reference(
        connection,
        name=content.name,
        file=content.checksum,
        info=info,
        proxy=staged.proxy.checksum,
        segment_id=segment_id,
    )
    texts.store_embedded_texts(connection, reference_id, info)
    references.update_details(connection, reference_id, content.details)
    return reference_id


def record_inputs(
    connection: Connection,
    reference_id: str,
    content: Content,
    info: MediaInfo | None = None,
    *,
    repaired: bool = False,
) -> list[Added]:
    """Record the paths and details of `content` on a reference. Return an outcome for each input.

    `info` is given if the content was decoded, which means the reference is new or `repaired`.
    """
    if signatures := content.stat_signatures:
        source_paths.update_paths(connection, reference_id, signatures, content.stale_paths)
    digest = content.digest
    if info:
        was_uploaded = quality.read_upload_flags(connection, [digest]).get(digest, False)
        quality.store_quality(connection, digest, info.quality, is_upload=was_uploaded)
    if content.upload_name is not None:
        quality.mark_reference_uploaded(connection, digest)
    reference = references.get_reference(connection, reference_id)
    merge = merge_details(reference, content.details)
    if merge.updated_fields:
        references.update_details(connection, reference_id, merge.changes)
        reference = references.get_reference(connection, reference_id)
    warnings = [*(info.warnings if info else ()), *merge.warnings]
    if repaired:
        warnings.append("The reference's proxy was missing or damaged, and has been rebuilt.")
    first_input, *identical_inputs = content.inputs
    return [
        Added(
            first_input.path,
            reference,
            created=info is not None and not repaired,
            warnings=tuple(warnings),
            updated_fields=merge.updated_fields,
            kept_fields=merge.kept_fields,
            repaired=repaired,
        ),
        *(Added(source.path, reference, created=False) for source in identical_inputs),
    ]


def is_skipped(connection: Connection, digest: str, *, restore: bool) -> bool:
    """Return whether the reference with `digest` was deleted and is not to be restored."""
    return not restore and deletions.is_deleted(connection, digest)


def record_skipped_inputs(connection: Connection, content: Content) -> list[Skipped]:
    """Record that the files of `content` belong to a deleted reference. Return their outcomes."""
    signatures = content.stat_signatures
    source_paths.remove_paths(connection, signatures)
    for path, signature in signatures.items():
        deletions.record_deleted_source(connection, content.digest, path, signature)
    return [build_skipped_outcome(source) for source in content.inputs]


def build_skipped_outcome(source: InputFile) -> Skipped:
    """Return the outcome of a file whose reference was deleted."""
    message = "The reference with this content was deleted. Pass restore=True to add it again."
    return Skipped(source.path, ConflictError(message))
