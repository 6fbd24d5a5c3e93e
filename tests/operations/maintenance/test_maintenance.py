import zipfile

import pytest

from cliptrace import Collection, Control
from cliptrace.core.errors import ConflictError, DamagedDataError, InvalidInputError
from cliptrace.index.shipped_model import SHIPPED_MODEL
from support.collection_checks import (
    assert_intact_and_compacted,
    get_reference_by_name,
    list_reference_names,
    search_reference_names,
)
from support.corruption import flip_bit


def create_one_shot_control(action):
    """Return a `Control` that calls `action` once, at the first progress report."""
    pending = [action]
    return Control(progress=lambda _fraction: pending and pending.pop()())


@pytest.fixture
def other_model(tmp_path):
    """The path of a model with the shipped model's codebooks but a different checksum."""
    path = tmp_path / "other.npz"
    path.write_bytes(SHIPPED_MODEL.read_bytes())
    with zipfile.ZipFile(path, "a") as archive:
        archive.comment = b"other"
    return path


def test_check_finds_a_damaged_segment_and_reindex_repairs_it(collection, excerpt):
    flip_bit(next(collection.directory.segments.iterdir()))
    (fault,) = collection.check()
    assert "checksum" in fault.problem
    assert "reindex" in fault.remedy
    collection.reindex()
    assert_intact_and_compacted(collection)
    assert search_reference_names(collection, excerpt) == ["film1.mp4"]


def test_check_reports_the_reference_of_a_missing_proxy(collection):
    film = get_reference_by_name(collection, "film2.mp4")
    collection.proxy(film.id).unlink()
    (fault,) = collection.check()
    assert "film2.mp4" in fault.subject
    assert f"remove {film.id}" in fault.remedy
    collection.remove(film.id)
    assert_intact_and_compacted(collection)


def test_a_damaged_model_is_replaced(collection):
    flip_bit(next(collection.directory.models.iterdir()))
    assert "--shipped-model" in collection.check()[0].remedy
    with pytest.raises(DamagedDataError):
        collection.reindex()
    collection.reindex(SHIPPED_MODEL)
    assert_intact_and_compacted(collection)


def test_reindex_includes_concurrent_changes(collection, other_model, short_clips, excerpt):
    def add_and_remove():
        collection.add(short_clips[0])
        collection.remove(get_reference_by_name(collection, "film1.mp4").id)

    collection.reindex(other_model, control=create_one_shot_control(add_and_remove))
    assert [search_reference_names(collection, query) for query in (short_clips[0], excerpt)] == [
        ["short0.mp4"],
        [],
    ]
    assert_intact_and_compacted(collection)
    (model,) = collection.directory.models.iterdir()
    assert model.read_bytes() == other_model.read_bytes()


def test_fingerprints_of_an_old_model_are_never_committed(
    empty_collection, other_model, short_clips
):
    with pytest.raises(ConflictError):
        empty_collection.add(
            short_clips[0],
            control=create_one_shot_control(lambda: empty_collection.reindex(other_model)),
        )
    assert list_reference_names(empty_collection) == []
    assert_intact_and_compacted(empty_collection)


def test_reindex_rejects_a_file_that_is_not_a_model(empty_collection, excerpt):
    with pytest.raises(InvalidInputError, match="not a cliptrace model"):
        empty_collection.reindex(excerpt)
    assert_intact_and_compacted(empty_collection)


def test_backup_is_a_snapshot_of_one_commit(collection, executor, excerpt, tmp_path):
    def delete_and_purge():
        collection.remove(get_reference_by_name(collection, "film1.mp4").id)
        collection.maintain(purge=True)

    collection.directory.uploads.mkdir()
    (collection.directory.uploads / "queued").write_text("upload")
    collection.backup(tmp_path / "copy", control=create_one_shot_control(delete_and_purge))
    assert search_reference_names(collection, excerpt) == []
    with Collection(tmp_path / "copy", executor=executor, create=False, upkeep=False) as copy:
        assert search_reference_names(copy, excerpt) == ["film1.mp4"]
        assert (copy.directory.uploads / "queued").read_text() == "upload"
        assert_intact_and_compacted(copy)


def test_backup_rejects_a_non_empty_or_nested_target(empty_collection, tmp_path):
    (tmp_path / "used" / "models").mkdir(parents=True)
    for target in (tmp_path / "used", empty_collection.directory.root / "inside"):
        with pytest.raises(InvalidInputError):
            empty_collection.backup(target)
    assert (tmp_path / "used" / "models").exists()
