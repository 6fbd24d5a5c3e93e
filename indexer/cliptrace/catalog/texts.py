"""A reference's texts, by source: embedded metadata, sidecar files, uploads and speech."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, bindparam, exists, select

from cliptrace.catalog import passages, references, tables
from cliptrace.catalog.content_tables import texts
from cliptrace.core.names import escape_for_storage, normalize_tags
from cliptrace.core.records import Details
from cliptrace.core.results import MediaInfo
from cliptrace.text import metadata, subtitles
from cliptrace.text.records import Cue, Kind, Text, Transcript

# The stored names of sources that are not files. A file's source name is its absolute path.
EMBEDDED_TAGS, EMBEDDED_SUBTITLES, SPEECH, UPLOAD = "tags", "tracks", "speech", "upload/"

_references = tables.references
# Built once, since building costs more than executing, and this runs for every file of a batch.
_ORIGINS = (
    select(*texts.c["source", "beside", "stamp"])
    .join(_references)
    .where(_references.c.id == bindparam("id"), texts.c.stamp.is_not(None))
)


@dataclass(frozen=True)
class SidecarOrigin:
    """The path of a sidecar file's video, and the sidecar's stat signature when it was read."""

    video_path: bytes
    stat_signature: str


def store_embedded_texts(connection: Connection, reference_id: str, info: MediaInfo) -> None:
    """Store a new reference's embedded tags and subtitles, and build its document."""
    embedded = {
        EMBEDDED_TAGS: metadata.parse_tags(info.tags),
        EMBEDDED_SUBTITLES: subtitles.convert_cues(info.cues),
    }
    if non_empty := {source: text for source, text in embedded.items() if text != Text(text.kind)}:
        store_texts(connection, reference_id, non_empty)
    else:
        passages.rebuild_document(connection, reference_id)


def store_texts(
    connection: Connection,
    reference_id: str,
    changes: Mapping[str, Text | None],
    origins: Mapping[str, SidecarOrigin] | None = None,
) -> None:
    """Replace the text of each source in `changes`. A value of None deletes that source's text.

    The reference's title, description and tags follow the sources, unless a user has edited them.
    `origins` holds the origin of each source that is a sidecar file.
    """
    reference = references.get_reference(connection, reference_id)
    number = get_reference_number(connection, reference.id)
    previous_details = _read_merged_details(connection, number)
    connection.execute(texts.delete().where(texts.c.number == number, texts.c.source.in_(changes)))
    for source, text in changes.items():
        if text is not None:
            row = {"number": number, "source": source} | _build_text_columns(text)
            if origin := (origins or {}).get(source):
                row |= {"beside": origin.video_path, "stamp": origin.stat_signature}
            connection.execute(texts.insert(), row)
    derived_details = {
        name: value
        for name, value in _read_merged_details(connection, number).items()
        if value != previous_details[name]
        and getattr(reference, name) in (previous_details[name], "", ())
    }
    if derived_details:
        references.update_details(connection, reference.id, Details(**derived_details))
    else:
        passages.rebuild_document(connection, reference.id)


def get_reference_number(connection: Connection, reference_id: str) -> int:
    """Return the row number of the existing reference `reference_id`."""
    number: int = connection.execute(
        select(_references.c.number).where(_references.c.id == reference_id)
    ).scalar_one()
    return number


def read_sidecar_origins(connection: Connection, reference_id: str) -> dict[str, SidecarOrigin]:
    """Return the origin of each sidecar file that was read for the reference, by source."""
    rows = connection.execute(_ORIGINS, {"id": reference_id})
    return {source: SidecarOrigin(video_path, signature) for source, video_path, signature in rows}


def list_transcripts(connection: Connection, reference_id: str) -> list[Transcript]:
    """Return the reference's subtitles and speech transcripts, ordered by source."""
    query = (
        select(texts.c.source, texts.c.kind, texts.c.passages)
        .join(_references)
        .where(_references.c.id == reference_id, texts.c.kind != Kind.NOTES)
        .order_by(texts.c.source)
    )
    return [
        Transcript(source, Kind(kind), tuple(Cue(*passage) for passage in cues))
        for source, kind, cues in connection.execute(query)
    ]


def list_untranscribed_ids(connection: Connection) -> list[str]:
    """Return the ids of the references with audio but no subtitles or transcript, oldest first."""
    has_transcript = exists().where(
        texts.c.number == _references.c.number, texts.c.kind != Kind.NOTES
    )
    query = (
        select(_references.c.id)
        .where(_references.c.has_sound, ~has_transcript)
        .order_by(_references.c.number)
    )
    return list(connection.scalars(query))


def _build_text_columns(text: Text) -> dict[str, object]:
    """Return the `kind`, `passages` and `details` columns for `text`."""
    details = text.details
    return {
        "kind": text.kind,
        "passages": [(time_s, escape_for_storage(words)) for time_s, words in text.passages],
        "details": {
            "title": escape_for_storage(details.title or ""),
            "description": escape_for_storage(details.description or ""),
            "tags": normalize_tags(details.tags or ()),
        },
    }


def _read_merged_details(connection: Connection, number: int) -> dict[str, Any]:
    """Return the first non-empty title, description and tags among the reference's sources.

    Sidecar files take precedence over embedded tags.
    """
    query = select(texts.c.details).where(texts.c.number == number, texts.c.kind == Kind.NOTES)
    source_details = connection.scalars(
        query.order_by(texts.c.stamp.is_(None), texts.c.source)
    ).all()

    def get_first_value(name: str) -> Any:
        return next((details[name] for details in source_details if details[name]), "")

    return {
        "title": get_first_value("title"),
        "description": get_first_value("description"),
        "tags": (*get_first_value("tags"),),
    }
