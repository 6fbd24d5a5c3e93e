"""Concept detectors, the keyframes that they score, and their detections."""

import secrets
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, bindparam, func, select

from cliptrace.catalog.content_tables import (
    concept_terms,
    concepts,
    detections,
    detectors,
    documents,
    keyframes,
)
from cliptrace.catalog.tables import references, tags
from cliptrace.concepts import ranking
from cliptrace.concepts.choices import Features
from cliptrace.concepts.ranking import ConceptDetection, KeyframeScores
from cliptrace.concepts.records import (
    Concept,
    Detection,
    Extractor,
    Keyframes,
    Scores,
    TrainedModel,
)

# The length of the prefix of a document's terms that represents its subject.
_SUBJECT_CHARS = 2000

_RELATED_CONCEPTS = select(concept_terms.c.concept, concept_terms.c.similarity).where(
    concept_terms.c.term.in_(bindparam("terms"))
)
_TOP_DETECTIONS = (
    select(detections.c.number, detections.c.score, detections.c.time_s)
    .where(detections.c.concept == bindparam("concept"))
    .order_by(detections.c.score.desc(), detections.c.number)
    .limit(bindparam("limit"))
)
_SCORES = (
    select(
        detections.c.number,
        keyframes.c.times,
        detections.c.concept,
        detections.c.scores,
        detections.c.score - detections.c.seen,
    )
    .join(keyframes, keyframes.c.number == detections.c.number)
    .where(detections.c.number.in_(bindparam("numbers")))
    .where(detections.c.concept.in_(bindparam("concepts")))
)


@dataclass(frozen=True)
class StoredDetectors:
    """The trained detectors, with `arrays` as the content of an .npz file.

    `smooths` is true if scores are smoothed over references with similar texts.
    """

    id: str
    extractor: Extractor
    smooths: bool
    arrays: bytes


@dataclass(frozen=True)
class VideoReference:
    """A reference that has a video stream."""

    number: int
    id: str
    name: str
    digest: str
    duration_s: float


def list_concepts(connection: Connection) -> list[Concept]:
    """Return the trained concepts, ordered by name."""
    return [Concept(*row) for row in connection.execute(select(concepts).order_by(concepts.c.name))]


def get_detectors(connection: Connection) -> StoredDetectors | None:
    """Return the stored detectors, or None if none have been trained."""
    if (row := connection.execute(select(detectors)).mappings().first()) is None:
        return None
    extractor = Extractor(Features(row["features"]), row["model"], row["vocabulary"])
    return StoredDetectors(row["id"], extractor, row["smooths"], row["arrays"])


def get_detectors_id(connection: Connection) -> str | None:
    """Return the id of the stored detectors, or None if none have been trained."""
    detectors_id: str | None = connection.scalar(select(detectors.c.id))
    return detectors_id


def replace_detectors(connection: Connection, model: TrainedModel) -> None:
    """Replace the detectors, the concepts and their related terms.

    A concept that is retained keeps its detections until they are recomputed.
    """
    for table in (detectors, concept_terms):
        connection.execute(table.delete())
    row = {
        "id": secrets.token_hex(16),
        "features": model.extractor.features,
        "model": model.extractor.model,
        "vocabulary": model.extractor.vocabulary,
        "smooths": model.is_smoothing_enabled,
        "arrays": model.arrays,
    }
    connection.execute(detectors.insert(), row)
    connection.execute(concepts.delete().where(concepts.c.name.not_in(model.terms)))
    for concept in model.concepts:
        _store_concept(connection, concept, model.terms[concept.name])


def _store_concept(connection: Connection, concept: Concept, terms: Mapping[str, float]) -> None:
    """Insert or update `concept`, and insert its related `terms` with their similarities."""
    row = {"name": concept.name, "examples": concept.examples, "keyframes": concept.keyframes}
    update = concepts.update().where(concepts.c.name == concept.name)
    if not connection.execute(update.values(row)).rowcount:
        connection.execute(concepts.insert(), row)
    term_rows = [
        {"concept": concept.name, "term": term, "similarity": similarity}
        for term, similarity in terms.items()
    ]
    if term_rows:
        connection.execute(concept_terms.insert(), term_rows)


def list_video_references(
    connection: Connection, *, unscored_by: str | None = None
) -> list[VideoReference]:
    """Return the references that have video, oldest first.

    With `unscored_by`, return only those that the detectors with this id have not scored.
    """
    columns = references.c["number", "id", "name", "digest", "duration_ms"]
    query = select(*columns).where(references.c.width > 0)
    if unscored_by:
        query = query.outerjoin(keyframes).where(
            keyframes.c.detectors_id.is_distinct_from(unscored_by)
        )
    rows = connection.execute(query.order_by(references.c.number))
    return [
        VideoReference(number, reference_id, name, digest, duration_ms / 1000)
        for number, reference_id, name, digest, duration_ms in rows
    ]


def list_reference_tags(connection: Connection) -> list[tuple[str, str]]:
    """Return a (reference id, tag) pair for each tag of each reference."""
    return [
        (reference_id, tag)
        for reference_id, tag in connection.execute(select(*tags.c["reference_id", "tag"]))
    ]


def read_subjects(connection: Connection) -> dict[int, str]:
    """Return the first `_SUBJECT_CHARS` characters of each document's terms, by its number."""
    query = select(documents.c.number, func.substr(documents.c.terms, 1, _SUBJECT_CHARS))
    return dict(connection.execute(query).all())


def get_keyframes(connection: Connection, number: int, extractor_key: str) -> Keyframes | None:
    """Return the keyframes of reference `number`, or None if `extractor_key` produced none."""
    query = select(*keyframes.c["times", "vectors"]).filter_by(
        number=number, extractor=extractor_key
    )
    row = connection.execute(query).first()
    return Keyframes(*row) if row else None


def store_keyframes(
    connection: Connection, number: int, extractor_key: str, extracted: Keyframes
) -> None:
    """Replace the keyframes of reference `number`. Delete its detections if the times differ."""
    stored_times = select(keyframes.c.times).where(keyframes.c.number == number)
    # A detection holds one score per keyframe.
    if connection.scalar(stored_times) != extracted.times:
        connection.execute(detections.delete().where(detections.c.number == number))
    connection.execute(keyframes.delete().where(keyframes.c.number == number))
    row = {"extractor": extractor_key, "times": extracted.times, "vectors": extracted.vectors}
    connection.execute(keyframes.insert(), row | {"number": number})


def store_scores(
    connection: Connection, number: int, detectors_id: str, scores: Mapping[str, Scores]
) -> bool:
    """Replace the detections of reference `number` with `scores`, which is keyed by concept.

    Return False, and store nothing, if the reference has been removed.
    """
    mark_scored = (
        keyframes.update().where(keyframes.c.number == number).values(detectors_id=detectors_id)
    )
    if not connection.execute(mark_scored).rowcount:
        return False
    connection.execute(detections.delete().where(detections.c.number == number))
    rows = [
        {
            "concept": name,
            "score": score.max_score,
            "seen": score.max_score,
            "time_s": score.time_s,
            "scores": score.keyframe_scores,
        }
        for name, score in scores.items()
    ]
    if rows:
        connection.execute(detections.insert().values(number=number), rows)
    return True


def read_unsmoothed_scores(connection: Connection) -> dict[int, dict[str, float]]:
    """Return each detection's score before smoothing, by reference number and concept."""
    scores: dict[int, dict[str, float]] = defaultdict(dict)
    for number, concept, score in connection.execute(
        select(*detections.c["number", "concept", "seen"])
    ):
        scores[number][concept] = score
    return dict(scores)


def store_smoothed_scores(
    connection: Connection, scores: Mapping[int, Mapping[str, float]]
) -> None:
    """Update the detections with smoothed `scores`, keyed by reference number and concept."""
    # A bound parameter of an UPDATE may not have the name of a column.
    update = detections.update().filter_by(
        number=bindparam("reference_number"), concept=bindparam("concept_name")
    )
    rows = [
        {"reference_number": number, "concept_name": concept, "score": score}
        for number, concept_scores in scores.items()
        for concept, score in concept_scores.items()
    ]
    if rows:
        connection.execute(update, rows)


def list_detections(connection: Connection, reference_id: str) -> list[Detection]:
    """Return the reference's detections, highest score first."""
    query = (
        select(*detections.c["concept", "score", "time_s"])
        .join(references)
        .where(references.c.id == reference_id)
        .order_by(detections.c.score.desc(), detections.c.concept)
    )
    return [Detection(*row) for row in connection.execute(query)]


def rank_references(
    connection: Connection, concept: str, limit: int
) -> list[tuple[int, float, float]]:
    """Return (reference number, score, time_s) for the `limit` highest scores of `concept`."""
    rows = connection.execute(_TOP_DETECTIONS, {"concept": concept, "limit": limit})
    return [(number, score, time_s) for number, score, time_s in rows.all()]


def find_related_concepts(connection: Connection, terms: Sequence[str]) -> list[tuple[str, float]]:
    """Return (concept, similarity) for each relation between one of `terms` and a concept."""
    rows = connection.execute(_RELATED_CONCEPTS, {"terms": terms})
    return [(concept, similarity) for concept, similarity in rows]


def find_best_keyframes(
    connection: Connection, numbers: Collection[int], weights: Mapping[str, float]
) -> dict[int, ConceptDetection]:
    """Return each reference's best keyframe by number, fusing concepts' scores with `weights`."""
    keyframe_scores: dict[int, KeyframeScores] = {}
    rows = connection.execute(_SCORES, {"numbers": list(numbers), "concepts": list(weights)})
    for number, times, concept, scores, smoothing_offset in rows.all():
        if number not in keyframe_scores:
            keyframe_scores[number] = KeyframeScores(times, {})
        keyframe_scores[number].scores[concept] = scores, smoothing_offset
    best_keyframes = ranking.find_best_keyframes(list(keyframe_scores.values()), weights)
    return dict(zip(keyframe_scores, best_keyframes, strict=True))
