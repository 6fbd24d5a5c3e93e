"""Keeps each reference's document and full-text index entry consistent with its texts."""

import os
from collections.abc import Collection, Sequence
from pathlib import PurePosixPath

from sqlalchemy import Connection, bindparam, select

from cliptrace.catalog.content_tables import documents, texts
from cliptrace.catalog.fulltext import full_text
from cliptrace.catalog.tables import references, sources, tags
from cliptrace.core.names import escape_for_storage
from cliptrace.text.document import build_document, find_best_passage
from cliptrace.text.records import Passage

_FIELDS = select(
    references.c.number, references.c.name, references.c.title, references.c.description
).where(references.c.id == bindparam("id"))
_TAGS = select(tags.c.tag).where(tags.c.reference_id == bindparam("id")).order_by(tags.c.position)
_PATHS = (
    select(sources.c.path).where(sources.c.reference_id == bindparam("id")).order_by(sources.c.path)
)
_PASSAGES = (
    select(texts.c.passages).where(texts.c.number == bindparam("number")).order_by(texts.c.source)
)
_DELETE = documents.delete().where(documents.c.number == bindparam("number"))
_CONTENTS = select(documents.c.number, documents.c.terms, documents.c.passages).where(
    documents.c.number.in_(bindparam("numbers"))
)


def rebuild_document(connection: Connection, reference_id: str) -> None:
    """Rebuild the search document of `reference_id`, and add it to the full-text index.

    `connection` must be in the transaction that changes the reference's name, details, paths or
    texts.
    """
    number, name, title, description = connection.execute(_FIELDS, {"id": reference_id}).one()
    tag_names = connection.scalars(_TAGS, {"id": reference_id}).all()
    by_source = connection.scalars(_PASSAGES, {"number": number}).all()
    passages = (Passage(*passage) for source in by_source for passage in source)
    paths = connection.scalars(_PATHS, {"id": reference_id})
    file_names = [escape_for_storage(PurePosixPath(os.fsdecode(path)).name) for path in paths]
    document = build_document(name, title, description, tag_names, passages, file_names)
    connection.execute(_DELETE, {"number": number})
    row = {"heading": document.heading, "terms": document.terms, "passages": document.passages}
    connection.execute(documents.insert(), row | {"number": number})
    full_text(connection).add_document(number, document)


def find_best_passages(
    connection: Connection, numbers: Collection[int], query_terms: Sequence[str]
) -> dict[int, Passage]:
    """Return the passage with the most `query_terms` for each of the references `numbers`.

    References that contain none of the terms are omitted.
    """
    return {
        number: passage
        for number, terms, passages in connection.execute(
            _CONTENTS, {"numbers": list(numbers)}
        ).all()
        if (passage := find_best_passage(terms, passages, query_terms))
    }
