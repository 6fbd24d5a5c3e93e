"""A deleted reference stays deleted until it is restored or added explicitly."""

import shutil

import pytest

import cliptrace
from cliptrace import Added, Control, Details, Failure
from cliptrace.operations import references
from cliptrace.operations.ingest import ingester
from support.collection_checks import (
    assert_intact_and_compacted,
    get_reference_by_name,
    list_reference_names,
    search_reference_names,
)


def test_deleted_content_is_skipped_until_it_is_restored(
    database_kind, empty_collection, short_clips, tmp_path, monkeypatch
):
    original = shutil.copy(short_clips[0], tmp_path / "original.mp4")
    empty_collection.remove(empty_collection.add(original).reference.id)
    empty_collection.maintain(purge=True)
    copy = shutil.copy(original, tmp_path / "copy.mp4")
    results = empty_collection.add_all([original, copy])
    assert list_reference_names(empty_collection) == []
    assert [type(result) for result in results] == [cliptrace.Skipped] * 2
    assert all(isinstance(result, Failure) for result in results)
    with monkeypatch.context() as patch:
        patch.setattr(ingester, "compute_input_checksum", lambda *_: pytest.fail("hashed again"))
        assert [result.path for result in empty_collection.add_all([original, copy])] == [
            original,
            copy,
        ]

    assert empty_collection.add_all(original, restore=True)[0].created
    assert [type(result) for result in empty_collection.add_all([original, copy])] == [Added] * 2
    assert_intact_and_compacted(empty_collection)


def test_a_deleted_path_is_indexed_when_it_has_new_content(empty_collection, short_clips, tmp_path):
    path = shutil.copy(short_clips[0], tmp_path / "film.mp4")
    empty_collection.remove(empty_collection.add(path).reference.id)
    shutil.copy(short_clips[1], path)
    assert empty_collection.add_all(path)[0].created
    shutil.copy(short_clips[0], path)
    empty_collection.add_all(path)
    assert [reference.paths for reference in empty_collection.references().items] == [()]


def test_an_explicit_add_clears_the_deletion(empty_collection, short_clips):
    empty_collection.remove(empty_collection.add(short_clips[0]).reference.id)
    assert empty_collection.add(short_clips[0], name="upload.mp4").created
    assert empty_collection.add_all(short_clips[0])[0].reference.name == "upload.mp4"
    assert search_reference_names(empty_collection, short_clips[0]) == ["upload.mp4"]


def test_a_reference_deleted_while_its_file_is_decoded_stays_deleted(empty_collection, short_clips):
    reference = empty_collection.add(short_clips[0]).reference
    empty_collection.proxy(reference.id).unlink()

    def delete_reference(_progress):
        if list_reference_names(empty_collection):
            empty_collection.remove(get_reference_by_name(empty_collection, reference.name).id)

    empty_collection.add_all(short_clips[0], control=Control(progress=delete_reference))
    assert list_reference_names(empty_collection) == []
    assert_intact_and_compacted(empty_collection)


def test_a_deleted_title_is_erased_from_the_catalog_file_and_backups(
    collection, tmp_path, monkeypatch
):
    first, second, *_ = collection.references().items
    collection.edit(first.id, Details("Quagga"))
    collection.remove(first.id)
    collection.catalog.close()  # This checkpoints the write-ahead log.
    assert b"uagga" not in collection.directory.catalog.read_bytes()

    monkeypatch.setattr(references, "MAX_PURGED_PAGES", 0)  # As for an index beyond the limit.
    collection.edit(second.id, Details("Quagga"))
    collection.remove(second.id)
    collection.backup(tmp_path / "backup")
    assert b"uagga" not in (tmp_path / "backup" / "catalog.sqlite").read_bytes()
