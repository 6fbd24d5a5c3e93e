"""A reference's name and paths follow its files."""

import shutil
from pathlib import Path

import pytest

from cliptrace.catalog import references
from cliptrace.storage.inputs import inspect_input


@pytest.fixture
def original(empty_collection, short_clips, tmp_path):
    """The indexed file disk/harbor.mp4, alone in its directory."""
    (tmp_path / "disk").mkdir()
    path = shutil.copy(short_clips[0], tmp_path.resolve() / "disk" / "harbor.mp4")
    empty_collection.add(path)
    return path


def list_names_and_paths(collection):
    return [(each.name, [*map(Path, each.paths)]) for each in collection.references().items]


def find_names(collection, query):
    return [hit.name for hit in collection.find(query).items]


def test_a_renamed_or_moved_file_gives_its_reference_the_new_name(
    database_kind, empty_collection, original, tmp_path
):
    renamed = original.rename(original.with_name("lighthouse.mp4"))
    assert empty_collection.add_all(original.parent)[0].reference.name == "lighthouse.mp4"
    assert list_names_and_paths(empty_collection) == [("lighthouse.mp4", [renamed])]
    assert (find_names(empty_collection, "lighthouse"), find_names(empty_collection, "harbor")) == (
        [renamed.name],
        [],
    )
    assert (
        empty_collection.get_short_name(empty_collection.references().items[0].label)
        == "lighthouse"
    )

    moved = renamed.rename(tmp_path.resolve() / "beacon.mp4")
    original.parent.rmdir()
    empty_collection.add_all(moved)
    assert list_names_and_paths(empty_collection) == [("beacon.mp4", [moved])]


def test_two_files_can_swap_names(empty_collection, original, short_clips):
    other = shutil.copy(short_clips[1], original.with_name("street.mp4"))
    empty_collection.add(other)
    temporary = original.rename(original.with_name("temporary"))
    other.rename(original)
    temporary.rename(other)
    empty_collection.add_all(original.parent)
    assert list_names_and_paths(empty_collection) == [
        ("street.mp4", [other]),
        ("harbor.mp4", [original]),
    ]


def test_an_identical_file_is_searchable_by_name_and_replaces_a_deleted_path(
    empty_collection, original
):
    identical = shutil.copy(original, original.with_name("myHoliday2019.mp4"))
    empty_collection.add_all(original.parent)
    assert (
        find_names(empty_collection, "holiday")
        == find_names(empty_collection, "harbor")
        == ["harbor.mp4"]
    )
    original.unlink()
    empty_collection.add_all(original.parent)
    assert list_names_and_paths(empty_collection) == [(identical.name, [identical])]


def test_a_path_on_an_unmounted_disk_is_kept(empty_collection, original, tmp_path):
    backup = shutil.copy(original, tmp_path.resolve() / "spare.mp4")
    original.parent.rename(tmp_path / "unmounted")
    for _ in ("without a mount point", "with an empty one"):
        empty_collection.add(backup)
        assert list_names_and_paths(empty_collection) == [("harbor.mp4", [original, backup])]
        original.parent.mkdir(exist_ok=True)


def test_a_rename_that_left_both_paths_in_the_catalog_is_completed(empty_collection, original):
    renamed = original.rename(original.with_name("lighthouse.mp4"))
    (reference,) = empty_collection.references().items
    with empty_collection.catalog.begin_write() as connection:
        references.record_source(
            connection, reference.id, renamed, inspect_input(renamed).stat_signature
        )
    empty_collection.add_all(original.parent)
    assert list_names_and_paths(empty_collection) == [("lighthouse.mp4", [renamed])]
