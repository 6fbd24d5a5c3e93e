"""A data directory written by the first release opens intact, and can be searched."""

import tarfile

import pytest

from cliptrace import Collection, Exclusion, Modality, SearchOptions, Verdict
from cliptrace.catalog import concepts, deletions, jobs, segments, texts, webhooks
from cliptrace.concepts import detectors
from support.collection_checks import (
    assert_intact_and_compacted,
    get_reference_by_name,
    list_reference_names,
    search_reference_names,
)
from support.footage import write_video
from support.server import Server, wait_until
from support.stored_directory import (
    ARCHIVE,
    FINISHED_JOB,
    QUEUED_JOB,
    SECRET,
    THRESHOLDS,
    write_query,
)


@pytest.fixture
def data_directory(tmp_path):
    with tarfile.open(ARCHIVE) as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)  # From Python 3.11.4.
        archive.extractall(tmp_path)
    return tmp_path / "data"


@pytest.fixture
def stored_collection(data_directory, executor):
    with Collection(data_directory, create=False, executor=executor, upkeep=False) as collection:
        yield collection


def test_all_stored_records_are_read(stored_collection):
    assert not stored_collection.check()
    assert list_reference_names(stored_collection) == ["corner.mp4", "harbour.mp4", "street.mp4"]
    assert (stored_collection.summary().segments, stored_collection.summary().thresholds) == (
        2,
        THRESHOLDS,
    )
    harbour = get_reference_by_name(stored_collection, "harbour.mp4")
    assert (harbour.title, harbour.tags) == ("Harbour days", ("sea", "港"))
    assert harbour.paths == ("/videos/harbour.mp4",)
    assert get_reference_by_name(stored_collection, "street.mp4").exclusions == (Exclusion(3, 6),)
    (match,) = stored_collection.run(FINISHED_JOB).matches
    assert (match.reference.id, match.verdict) == (harbour.id, Verdict.CONFIRMED)
    (pair,) = stored_collection.duplicates.known().pairs
    assert (pair.first.name, pair.second.name) == ("corner.mp4", "street.mp4")
    with stored_collection.catalog.begin_read() as connection:
        assert sum(len(segment.deleted) for segment in segments.list_live_segments(connection)) == 1
        assert jobs.get_job(connection, FINISHED_JOB).result["id"] == FINISHED_JOB
        assert webhooks.count_deliveries(connection) == 1


def test_text_and_concept_search_use_the_stored_data(stored_collection):
    for query, time_s in (("lighthouses", 4.5), ("boat", None), ("港", None), ("gulls", 3)):
        assert [(hit.name, hit.time) for hit in stored_collection.find(query).items] == [
            ("harbour.mp4", time_s)
        ]
    with stored_collection.catalog.begin_read() as connection:
        trained = concepts.get_detectors(connection)
        number = texts.get_reference_number(
            connection, get_reference_by_name(stored_collection, "harbour.mp4").id
        )
        keyframes = concepts.get_keyframes(connection, number, trained.extractor.key)
    assert detectors.load_detectors(trained.arrays).score_keyframes(keyframes)["gull"].time_s == 3


@pytest.mark.parametrize("modality", [Modality.VIDEO, Modality.AUDIO])
def test_each_index_returns_the_expected_reference_and_times(stored_collection, tmp_path, modality):
    options = SearchOptions(modality=modality)
    (match,) = stored_collection.search(write_query(tmp_path / "query.mp4"), options).matches
    assert match.reference.name == "harbour.mp4"
    times = match.query_start, match.query_end, match.reference_start, match.reference_end
    assert times == pytest.approx((1, 5, 2, 6), abs=0.3)


def test_deleted_and_excluded_content_is_not_matched_until_added_again(stored_collection, tmp_path):
    deleted = write_video(tmp_path / "gone.mp4", 3, 3)
    excluded = write_video(tmp_path / "excluded.mp4", 2, 2.8, start_s=3.2)
    assert (
        search_reference_names(stored_collection, deleted)
        == search_reference_names(stored_collection, excluded)
        == []
    )
    stored_collection.add(deleted)
    assert_intact_and_compacted(stored_collection)
    assert search_reference_names(stored_collection, deleted) == ["gone.mp4"]


def test_deleted_reference_has_a_deletion_record(stored_collection):
    with stored_collection.catalog.begin_read() as connection:
        (digest,) = [
            digest
            for segment in segments.list_live_segments(connection)
            for digest in segment.deleted
        ]
        assert deletions.is_deleted(connection, digest)


def test_server_accepts_the_stored_key_and_runs_the_queued_job(data_directory):
    def get_finished_job():
        job = client.get(f"/v1/jobs/{QUEUED_JOB}").raise_for_status().json()
        return job["finished_at"] and job

    with Server(data_directory) as server:
        client = server.create_client(SECRET)
        (match,) = wait_until(get_finished_job)["result"]["matches"]
    assert match["reference"]["name"] == "harbour.mp4"
