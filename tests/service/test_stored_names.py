"""Jobs and webhook events are stored as JSON, so an upgrade must still read these names."""

from typing import get_args

import pytest

from cliptrace.operations.jobs import JobStatus
from cliptrace_service.jobs.schemas import Event, Job
from cliptrace_service.jobs.tasks import TASK_TYPES, AddedReference
from cliptrace_service.problems import Problem

PARAMETERS_BY_KIND = {
    "add_reference": {
        "name": "film.mp4",
        "details": {"title": "Title", "description": "Description", "tags": ["news"]},
    },
    "search": {
        "name": "clip.mp4",
        "options": {
            "profile": "nofa",
            "min_score": 0.5,
            "tags": ["news"],
            "modality": "audio",
            "min_duration": 2.0,
        },
    },
    "transcribe": {"references": ["film"], "model": "speech-model", "language": "en"},
    "train_concepts": {
        "labels": [{"reference": "film", "concept": "sunset", "start": 1.0, "end": 2.0}],
        "options": {
            "features": "pretrained",
            "random_walk": False,
            "agreement": None,
            "related_words": True,
            "rules": [{"concept": "sunset", "relation": "implies", "other": "outdoor"}],
        },
        "models": {"image": "image-model", "words": "word-model"},
    },
    "detect_concepts": {},
    "find_duplicates": {},
}


def test_every_job_kind_has_pinned_parameters():
    assert TASK_TYPES.keys() == PARAMETERS_BY_KIND.keys()


@pytest.mark.parametrize(("kind", "parameters"), PARAMETERS_BY_KIND.items())
def test_stored_job_parameters_round_trip(kind, parameters):
    assert TASK_TYPES[kind].model_validate(parameters).model_dump(mode="json") == parameters


def test_job_statuses_are_unchanged():
    assert list(JobStatus) == ["queued", "running", "succeeded", "failed", "cancelled"]


def test_event_types_are_unchanged():
    assert get_args(Event.model_fields["type"].annotation) == ("job.finished", "run.matched")


@pytest.mark.parametrize(
    ("record_type", "expected_fields"),
    [
        (Event, "type timestamp data"),
        (Job, "id kind status progress result error failures owner created_at finished_at"),
        (Problem, "type title status code detail"),
        (AddedReference, "reference created warnings updated_fields kept_fields repaired"),
    ],
)
def test_stored_record_fields_are_unchanged(record_type, expected_fields):
    assert list(record_type.__annotations__) == expected_fields.split()
