"""Searches of files: stored runs, thresholds, filters and concurrent deletion."""

import json
from datetime import timedelta

import pytest

from cliptrace import Collection, Control, Details, Modality, Profile, SearchOptions
from cliptrace.catalog import state
from cliptrace.core.errors import InvalidInputError, NotFoundError
from cliptrace.core.search_options import DEFAULT_THRESHOLDS
from support.collection_checks import (
    assert_intact_and_compacted,
    get_reference_by_name,
    search_reference_names,
)


def test_a_run_identifies_the_copy_and_is_stored_unchanged(collection, excerpt):
    run = collection.search(excerpt, name="upload.mp4", owner="ann")
    (match,) = run.matches
    assert (run.query.name, match.reference.id) == (
        "upload.mp4",
        get_reference_by_name(collection, "film1.mp4").id,
    )
    boundaries = match.query_start, match.query_end, match.reference_start, match.reference_end
    assert boundaries == pytest.approx((2, 7, 4, 9), abs=0.3)
    assert collection.run(run.id) == run
    assert json.loads(json.dumps(run.to_json()))["profile"] == "balanced"


def test_runs_are_filtered_by_owner_and_a_retry_stores_no_duplicate(empty_collection, short_clips):
    first = empty_collection.search(short_clips[0], owner="ann", run_id="job")
    assert "no references" in first.warnings[0]
    assert empty_collection.search(short_clips[0], owner="ann", run_id="job") == first
    second = empty_collection.search(short_clips[0], owner="bob")
    assert empty_collection.runs(owner="ann").items == (first,)
    page = empty_collection.runs(limit=1)
    assert page.items + empty_collection.runs(cursor=page.next_cursor).items == (second, first)
    with pytest.raises(NotFoundError):
        empty_collection.run(first.id, owner="bob")


def test_runs_expire_only_with_a_retention(empty_collection, short_clips):
    empty_collection.search(short_clips[0])
    for retention, expected_count in ((None, 1), (timedelta(days=1), 1), (timedelta(0), 0)):
        with Collection(empty_collection.directory.root, run_retention=retention) as other:
            other.maintain()
        assert len(empty_collection.runs().items) == expected_count


def test_the_profile_sets_the_threshold_and_min_score_replaces_it(collection, excerpt):
    with collection.catalog.begin_write() as connection:
        state.set_thresholds(connection, {Profile.NOFA: 1.5})
    assert collection.search(excerpt, SearchOptions(Profile.NOFA)).matches == ()
    assert collection.search(excerpt, SearchOptions(Profile.NOFA, min_score=0)).matches
    collection.reset_thresholds()
    assert collection.summary().thresholds == DEFAULT_THRESHOLDS


@pytest.mark.parametrize(
    "options", [{"min_score": 1.1}, {"min_score": float("nan")}, {"profile": "x"}]
)
def test_invalid_options_are_rejected(options):
    with pytest.raises(InvalidInputError):
        SearchOptions(**options)


def test_a_search_keeps_its_files_while_another_process_deletes_them(collection, excerpt):
    film = get_reference_by_name(collection, "film1.mp4")
    before = set(collection.directory.iterate_stored_files())

    def delete_reference(_fraction):
        with Collection(collection.directory.root, executor=collection.executor) as other:
            if other.summary().references == 4:
                other.remove(film.id)
                other.maintain(purge=True)
        assert before < set(collection.directory.iterate_stored_files())

    assert collection.search(excerpt, control=Control(progress=delete_reference)).matches == ()
    assert collection.summary().references == 3
    assert_intact_and_compacted(collection)


def test_a_deleted_reference_is_erased_and_can_be_added_again(
    data_directory, executor, reference_directory, excerpt
):
    with Collection(data_directory, executor=executor) as collection:
        film = collection.remove(get_reference_by_name(collection, "film1.mp4").id)
        assert not list(data_directory.rglob(f"{film.digest}*"))
        assert search_reference_names(collection, excerpt) == []
    with Collection(data_directory, executor=executor, upkeep=False) as collection:
        collection.maintain()
        stored = [
            path
            for path in data_directory.rglob("*")
            if path.is_file() and "catalog" not in path.name
        ]
        assert not any(film.digest.encode() in path.read_bytes() for path in stored)
        collection.add(reference_directory / "film1.mp4")
        assert search_reference_names(collection, excerpt) == ["film1.mp4"]


def test_tag_modality_and_duration_filters_restrict_matches(collection, excerpt):
    def search_with_filters(**filters):
        return collection.search(excerpt, SearchOptions(**filters))

    for film, tag in zip(collection.references().items, ["news", "sport"], strict=False):
        collection.edit(film.id, Details(tags=(tag,)))
    assert search_with_filters(tags=("news",)).matches == ()
    run = search_with_filters(tags=("sport", "spotr"), modality=Modality.AUDIO, min_duration=4)
    assert [(each.video, each.edits) for each in run.matches] == [(None, ())]
    assert run.warnings == ("No reference has the tag 'spotr'.",)
    assert collection.run(run.id) == run
    assert search_with_filters(modality=Modality.VIDEO).matches[0].audio is None
    assert search_with_filters(min_duration=6).matches == ()
