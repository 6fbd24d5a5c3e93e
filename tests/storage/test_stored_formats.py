"""The exact keys of the JSON documents in the catalog.

Most keys are the field names of records. If a rename fails a test here, it has changed the stored
format and needs a migration. Job results and webhook events are schemas of the OpenAPI document,
which pins them.
"""

import subprocess
import sys
from datetime import UTC, datetime

import pytest
from sqlalchemy import select

from cliptrace import Details, Exclusion, Modality, Profile, Verdict
from cliptrace.catalog import content_tables, overlaps, runs, state, tables, texts
from cliptrace.catalog.serialization import parse_document
from cliptrace.core.results import Match
from cliptrace.text.records import Kind, Passage, Text
from cliptrace_service.jobs.tasks import TASK_TYPES

CREATED_AT = datetime(2026, 1, 1, tzinfo=UTC)
LABEL = {"id": "0123", "name": "film.mp4", "duration": 12.0}
EVIDENCE = {
    "video": {
        "score": 0.9,
        "flipped": True,
        "rotation": 90.0,
        "region": [0.0, 0.1, 1.0, 0.9],
        "trace": [0.5, 0.75],
    },
    "audio": {"score": 0.8, "pitch_semitones": -1.0, "trace": [0.25]},
}
RUN_MATCH = EVIDENCE | {
    "reference": LABEL,
    "query_start": 1.0,
    "query_end": 5.0,
    "reference_start": 2.0,
    "reference_end": 6.0,
    "score": 0.95,
    "speed": 1.0,
    "query_share": 0.5,
    "reference_share": 0.25,
    "edits": ["mirrored"],
    "doubt": "Short.",
    "shared": True,
    "shared_by": [LABEL],
    "verdict": "confirmed",
}
RUN = {
    "id": "run",
    "profile": "nofa",
    "min_score": 0.1,
    "threshold": 0.1,
    "query": {
        "name": "query.mp4",
        "duration": 8.0,
        "width": 320,
        "height": 180,
        "has_sound": True,
        "digest": "d" * 64,
    },
    "matches": [RUN_MATCH],
    "warnings": ["Warning."],
    "timings": {"elapsed": 1.5},
    "owner": "key",
    "created_at": "2026-01-01T00:00:00+00:00",
    "tags": ["sea"],
    "modality": "video",
    "min_duration": 1.0,
    "coverage": "partial",
    "judges": {"0": {"key_id": "key", "is_admin": False}},
}
OVERLAP_MATCH = EVIDENCE | {
    "digest": "d" * 64,
    "query_start_s": 1.0,
    "query_end_s": 5.0,
    "reference_start_s": 2.0,
    "reference_end_s": 6.0,
    "score": 0.95,
    "speed": 1.0,
    "doubt": "Short.",
    "verified_video": [[1.0, 4.0]],
    "verified_audio": [[1.0, 3.0]],
    "differing_video": [[4.0, 5.0]],
    "differing_audio": [[3.0, 5.0]],
    "is_static": True,
}
JOB_PARAMETERS = {
    "add_reference": {
        "name": "film.mp4",
        "details": {"title": "Title", "description": "Description", "tags": ["sea"]},
    },
    "search": {
        "name": "query.mp4",
        "options": {
            "profile": "nofa",
            "min_score": 0.1,
            "tags": ["sea"],
            "modality": "audio",
            "min_duration": 1.0,
        },
    },
    "transcribe": {"references": ["0123"], "model": "tiny", "language": "en"},
    "train_concepts": {
        "labels": [{"reference": "film", "concept": "car", "start": 1.0, "end": 2.0}],
        "options": {
            "features": "pretrained",
            "random_walk": True,
            "agreement": True,
            "related_words": False,
            "rules": [{"concept": "car", "relation": "implies", "other": "vehicle"}],
        },
        "models": {"image": "image-model", "words": "word-model"},
    },
    "detect_concepts": {},
    "find_duplicates": {},
}
INDEX_AND_SEARCH = """
import sys
from cliptrace import Collection
with Collection(sys.argv[1]) as collection:
    collection.add_all([sys.argv[2]])
    assert collection.search(sys.argv[2]).matches
assert "pydantic" not in sys.modules
"""


def test_run_document_round_trips(database_kind, empty_collection):
    run, judges = runs.parse_run(RUN, CREATED_AT), runs.parse_judges(RUN)
    assert run.matches[0].verdict is Verdict.CONFIRMED
    assert run.matches[0].video.region == (0.0, 0.1, 1.0, 0.9)
    with empty_collection.catalog.begin_write() as connection:
        runs.insert_run(connection, run)
        runs.update_verdicts(connection, run, judges)
        assert connection.scalar(select(tables.runs.c.document)) == RUN
        assert runs.get_run_with_judges(connection, run.id, None) == runs.JudgedRun(run, judges)


def test_overlap_document_round_trips(collection):
    earlier, later, *_ = (reference.digest for reference in collection.references().items)
    document = OVERLAP_MATCH | {"digest": earlier}
    match = parse_document(Match, document)
    assert match.verified_video == ((1.0, 4.0),)
    with collection.catalog.begin_write() as connection:
        overlaps.record_overlaps(connection, later, [match])
        assert connection.scalar(select(tables.overlaps.c.matches)) == [document]
        assert overlaps.read_overlaps(connection, 0) == {(later, earlier): [match]}


@pytest.mark.parametrize(
    "match",
    [
        RUN_MATCH | {"unknown": 1},
        RUN_MATCH | {"audio": EVIDENCE["audio"] | {"unknown": 1}},
        RUN_MATCH | {"score": "high"},
        {key: value for key, value in RUN_MATCH.items() if key != "score"},
    ],
)
def test_unknown_key_missing_key_or_wrong_type_is_rejected(match):
    with pytest.raises(ValueError, match=r"unknown|score"):
        runs.parse_run(RUN | {"matches": [match]}, CREATED_AT)


def test_exclusions_are_stored_as_triples(collection):
    reference = collection.references().items[0]
    collection.exclude(reference.id, [Exclusion(1, 2, Modality.AUDIO)])
    query = select(tables.references.c.exclusions).filter_by(id=reference.id)
    with collection.catalog.begin_read() as connection:
        assert connection.scalar(query) == [[1.0, 2.0, "audio"]]


def test_thresholds_are_stored_by_profile_name(empty_collection):
    with empty_collection.catalog.begin_write() as connection:
        state.set_thresholds(connection, {Profile.BALANCED: 0.6, Profile.NOFA: 0.9})
        stored = connection.scalar(select(tables.state.c.thresholds))
    assert stored == {"balanced": 0.6, "nofa": 0.9}


def test_text_columns_hold_details_and_passage_pairs(collection):
    reference = collection.references().items[0]
    text = Text(Kind.NOTES, (Passage(1.5, "Words"),), Details("Title", "Description", ("sea",)))
    query = select(*content_tables.texts.c["kind", "details", "passages"]).filter_by(source="note")
    with collection.catalog.begin_write() as connection:
        texts.store_texts(connection, reference.id, {"note": text})
        kind, details, passages = connection.execute(query).one()
    assert (kind, passages) == ("notes", [[1.5, "Words"]])
    assert details == {"title": "Title", "description": "Description", "tags": ["sea"]}


@pytest.mark.parametrize("kind", sorted(TASK_TYPES.keys() | JOB_PARAMETERS.keys()))
def test_job_parameters_round_trip(kind):
    task = TASK_TYPES[kind].model_validate(JOB_PARAMETERS[kind])
    assert task.model_dump(mode="json") == JOB_PARAMETERS[kind]


def test_indexing_and_searching_do_not_import_pydantic(data_directory, short_clips):
    subprocess.run(
        [sys.executable, "-c", INDEX_AND_SEARCH, data_directory, short_clips[0]], check=True
    )
