"""Adding files: batches, identical content, failures, cancellation and details."""

import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from cliptrace import Added, Collection, Control, Details, Failure, Limits
from cliptrace.core.errors import (
    CancelledError,
    ConflictError,
    InvalidInputError,
    LimitError,
    NotFoundError,
)
from cliptrace.operations.ingest import ingester
from support.collection_checks import (
    assert_intact_and_compacted,
    get_reference_by_name,
    list_reference_names,
    search_reference_names,
)


def test_a_batch_is_one_segment_and_a_second_run_reads_nothing(
    collection, reference_directory, monkeypatch
):
    summary = collection.summary()
    assert (summary.references, summary.segments) == (4, 1)
    assert summary.hours * 3600 == pytest.approx(48, abs=0.5)
    monkeypatch.setattr(ingester, "compute_input_checksum", lambda *_: pytest.fail("hashed again"))
    assert [added.created for added in collection.add_all(reference_directory)] == [False] * 4


def test_identical_files_are_one_reference_with_all_their_paths(
    empty_collection, short_clips, tmp_path
):
    a, b, c = (shutil.copy(short_clips[0], tmp_path / f"{name}.mp4") for name in "abc")
    assert [added.created for added in empty_collection.add_all([a, b])] == [True, False]
    later = empty_collection.add(c)
    assert (later.created, later.reference.name) == (False, "a.mp4")
    assert later.reference.paths == tuple(str(path.resolve()) for path in (a, b, c))
    assert_intact_and_compacted(empty_collection)


def test_overwritten_file_is_added_and_the_previous_reference_is_kept(
    empty_collection, short_clips, tmp_path
):
    path = shutil.copy(short_clips[0], tmp_path / "film.mp4")
    empty_collection.add_all(path)
    shutil.copy(short_clips[1], path)
    assert empty_collection.add_all(path)[0].created
    assert [len(reference.paths) for reference in empty_collection.references().items] == [0, 1]


def test_a_file_that_grows_while_it_is_read_is_rejected(empty_collection, short_clips, tmp_path):
    path = shutil.copy(short_clips[0], tmp_path / "film.mp4")

    def append_byte(_fraction):
        os.truncate(path, path.stat().st_size + 1)

    with pytest.raises(ConflictError, match="changed"):
        empty_collection.add(path, control=Control(progress=append_byte))
    assert list_reference_names(empty_collection) == []


def test_unreadable_files_are_reported_and_the_others_are_added(
    empty_collection, short_clips, tmp_path
):
    directory = tmp_path / "mixed"
    directory.mkdir()
    shutil.copy(short_clips[0], directory / "recording")
    for name in ("broken.mp4", "twin.mp4", "LICENSE", "film.srt"):
        (directory / name).write_text("Not media.")
    results = {result.path.name: type(result) for result in empty_collection.add_all(directory)}
    assert results == {"recording": Added, "broken.mp4": Failure, "twin.mp4": Failure}
    assert_intact_and_compacted(empty_collection)


def test_a_file_that_exceeds_a_limit_stores_nothing(tmp_path, executor, reference_directory):
    with Collection(tmp_path, executor=executor, limits=Limits(max_duration_s=5)) as collection:
        with pytest.raises(LimitError):
            collection.add(reference_directory / "film0.mp4")
        assert list_reference_names(collection) == []
    assert not list(tmp_path.rglob("*.mp4"))


def test_concurrent_identical_uploads_create_one_reference(empty_collection, short_clips):
    with ThreadPoolExecutor(2) as threads:
        results = list(
            threads.map(lambda _: empty_collection.add(short_clips[0], name="up.mp4"), range(2))
        )
    assert sorted(added.created for added in results) == [False, True]
    assert get_reference_by_name(empty_collection, "up.mp4").paths == ()
    assert search_reference_names(empty_collection, short_clips[0]) == ["up.mp4"]
    assert_intact_and_compacted(empty_collection)


def test_an_interrupted_batch_commits_the_finished_files(
    empty_collection, short_clips, monkeypatch
):
    cancel, handle_items = threading.Event(), ingester.Ingester._handle_completed_items

    def cancel_after_first_item(self, completed):
        if completed:
            cancel.set()
        return handle_items(self, completed)

    monkeypatch.setattr(ingester.Ingester, "_handle_completed_items", cancel_after_first_item)
    reported = []
    with pytest.raises(CancelledError):
        empty_collection.add_all(
            short_clips, on_result=reported.append, control=Control(cancel=cancel)
        )
    assert 0 < len(reported) < len(short_clips)
    assert list_reference_names(empty_collection) == sorted(added.path.name for added in reported)
    assert_intact_and_compacted(empty_collection)


def test_details_are_kept_and_edited_field_by_field(empty_collection, short_clips):
    details = Details("Title\0", "Words", (" b ", "a", "b", ""))
    reference = empty_collection.add(short_clips[0], details).reference
    assert (reference.title, reference.tags) == ("Title\\x00", ("b", "a"))
    assert (reference.width, reference.height, reference.has_sound) == (320, 180, True)
    edited = empty_collection.edit(reference.id, Details(title="", tags=("c",)))
    assert (edited.title, edited.description, edited.tags) == ("", "Words", ("c",))
    with pytest.raises(InvalidInputError):
        empty_collection.edit(reference.id, Details(title="Lost", tags=("x" * 501,)))
    assert empty_collection.reference(reference.id) == edited
    with pytest.raises(NotFoundError):
        empty_collection.edit("\udc80", details)


def test_pagination_is_stable_under_deletion(collection):
    first = collection.references(limit=2)
    collection.remove(first.items[1].id)
    second = collection.references(cursor=first.next_cursor, limit=2)
    listed = [each.name for each in first.items + second.items]
    assert listed == [f"film{seed}.mp4" for seed in range(4)]
    assert second.next_cursor is None
    for arguments in ({"cursor": "-1"}, {"cursor": "9" * 30}, {"limit": 0}):
        with pytest.raises(InvalidInputError):
            collection.references(**arguments)


def test_adding_indexed_content_does_not_overwrite_its_details(collection, reference_directory):
    path = reference_directory / "film0.mp4"
    first = collection.add(path, Details("First", "Words", ("a",)))
    again = collection.add(path, Details("Second", "", ()))
    assert again.reference == first.reference
    assert (again.updated_fields, again.kept_fields) == ((), ("title",))
    assert collection.add(path, Details("First", tags=(" a ",))).warnings == ()
