"""Indexing a reference's original again rebuilds a missing or damaged proxy."""

import shutil

import pytest

from cliptrace import Details
from cliptrace.catalog.tables import references
from cliptrace.operations.ingest import ingester, known_content
from cliptrace.storage.inputs import inspect_input
from support.collection_checks import assert_intact_and_compacted, search_reference_names
from support.corruption import flip_bit


@pytest.fixture
def original(short_clips, tmp_path):
    (tmp_path / "videos").mkdir()
    return shutil.copy(short_clips[0], tmp_path / "videos" / "film.mp4")


def test_indexing_an_unchanged_directory_repairs_a_proxy(database_kind, empty_collection, original):
    reference = empty_collection.add(original, Details("Title", tags=("tag",))).reference
    for damage in (flip_bit, lambda path: path.unlink()):
        damage(empty_collection.proxy(reference.id))
        (added,) = empty_collection.add_all(original.parent)
        assert not empty_collection.check()
        assert (added.reference, added.created, added.repaired) == (reference, False, True)
        assert "rebuilt" in added.warnings[0]
    assert empty_collection.summary().references == 1
    assert search_reference_names(empty_collection, original) == ["film.mp4"]
    assert_intact_and_compacted(empty_collection)


@pytest.mark.parametrize("method", ["upload", "named file", "check, then directory"])
def test_damage_that_keeps_the_stat_signature_is_repaired(empty_collection, original, method):
    proxy = empty_collection.proxy(empty_collection.add(original).reference.id)
    flip_bit(proxy)
    with empty_collection.catalog.begin_write() as connection:
        connection.execute(
            references.update().values(proxy_stamp=inspect_input(proxy).stat_signature)
        )
    if method == "upload":
        empty_collection.add(original, name="upload.mp4")
    elif method == "named file":
        empty_collection.add_all(original)
    else:
        assert empty_collection.check()
        empty_collection.add_all(original.parent)
    assert not empty_collection.check()


def test_a_proxy_is_hashed_only_after_its_stat_signature_changes(
    empty_collection, original, monkeypatch
):
    proxy = empty_collection.proxy(empty_collection.add(original).reference.id)
    verified, find_file_problem = [], known_content.find_file_problem

    def record_verification(path, sha256):
        verified.append(path)
        return find_file_problem(path, sha256)

    monkeypatch.setattr(known_content, "find_file_problem", record_verification)
    monkeypatch.setattr(
        ingester, "compute_input_checksum", lambda *_: pytest.fail("hashed the original")
    )
    empty_collection.add_all(original.parent)
    assert verified == []
    proxy.touch()
    assert [empty_collection.add_all(original.parent)[0].repaired for _ in range(2)] == [
        False,
        False,
    ]
    assert verified == [proxy]
