"""Duplicate detection and shared content, on indexed synthetic videos."""

import os
import shutil

import pytest

from cliptrace import Collection, Control, Exclusion, Profile
from cliptrace.catalog.quality import quality
from cliptrace.core.errors import InvalidInputError
from support.footage import ClipSpec, render_frame, write_clips, write_video

INTRO = ClipSpec(30, 4)


@pytest.fixture(scope="module")
def series(tmp_path_factory, executor):
    """A data directory of five episodes that share an intro.

    The episodes' original files are deleted.
    """
    directory = tmp_path_factory.mktemp("series")
    paths = [write_clips(directory / f"ep{n}.mp4", [INTRO, ClipSpec(31 + n, 8)]) for n in range(5)]
    with Collection(directory / "data", executor=executor) as collection:
        collection.add_all(paths)
    for path in paths:
        path.unlink()
    return directory / "data"


@pytest.fixture
def episodes(series, tmp_path, executor):
    data = shutil.copytree(series, tmp_path / "series")
    with Collection(data, executor=executor, upkeep=False) as collection:
        yield collection


def list_pairs(duplicates):
    """Return (relation, first name, second name) for each pair in `duplicates`."""
    return [(pair.relation, pair.first.name, pair.second.name) for pair in duplicates.pairs]


def test_a_search_detects_an_intro_without_stored_overlaps(episodes, tmp_path):
    run = episodes.search(write_clips(tmp_path / "intro.mp4", [INTRO]))
    (match,) = run.matches
    assert match.shared
    assert [label.name for label in match.shared_by] == [f"ep{n}.mp4" for n in range(5)]
    assert episodes.run(run.id) == run
    (match,) = episodes.search(
        write_clips(tmp_path / "start.mp4", [INTRO, ClipSpec(33, 4)])
    ).matches
    assert (match.reference.name, match.shared) == ("ep2.mp4", False)
    assert (match.query_share, match.reference_share) == pytest.approx((1, 0.67), abs=0.05)


def test_search_returns_one_match_for_each_of_five_copies(empty_collection, tmp_path):
    empty_collection.add_all(
        [write_video(tmp_path / f"{n}.mp4", 40, 7, rate_hz=8 + n) for n in range(5)]
    )
    matches = empty_collection.search(write_video(tmp_path / "scene.mp4", 40, 3, start_s=2)).matches
    assert sorted(match.reference.name for match in matches) == [f"{n}.mp4" for n in range(5)]


def test_duplicate_search_needs_no_original_files_and_reuses_stored_results(episodes, tmp_path):
    assert episodes.duplicates.known().pending == 5
    duplicates = episodes.duplicates.find(Profile.NOFA)
    assert (
        duplicates.pairs,
        duplicates.pending,
        [len(each.places) for each in duplicates.shared],
    ) == ((), 0, [5])

    small = write_clips(tmp_path / "small.mp4", [INTRO, ClipSpec(31, 8)], size=(240, 136))
    cut = write_video(tmp_path / "cut.mp4", 32, 4, start_s=1)
    episodes.add_all([small, cut, shutil.copy(cut, tmp_path / "twin.mp4")])
    for path in small, cut, tmp_path / "twin.mp4":
        path.unlink()
    assert episodes.duplicates.known().pending == 2
    duplicates = episodes.duplicates.find(Profile.NOFA)
    assert list_pairs(duplicates) == [
        ("same_video", "ep0.mp4", "small.mp4"),
        ("contained_in", "cut.mp4", "ep1.mp4"),
    ]
    assert duplicates.pairs[1].parts[0].second_start == pytest.approx(5, abs=0.3)
    progress = []
    assert (
        episodes.duplicates.find(Profile.NOFA, control=Control(progress=progress.append))
        == duplicates
    )
    assert progress == []

    assert duplicates.groups[0].best.name == "ep0.mp4"
    assert {file.state for file in duplicates.unavailable} == {"unreachable"}
    assert "cannot be reached" in duplicates.warnings[0]

    episodes.remove(duplicates.pairs[0].first.id)
    assert [row[0] for row in list_pairs(episodes.duplicates.known(Profile.NOFA))] == [
        "contained_in"
    ]
    assert not episodes.check()


def test_a_deleted_or_overwritten_file_is_not_listed(empty_collection, short_clips, tmp_path):
    best = write_video(tmp_path / "best.mp4", 40, 5)
    small = write_video(tmp_path / "small.mp4", 40, 5, size=(240, 136))
    empty_collection.add_all([best, small])
    assert list_pairs(empty_collection.duplicates.find()) == [
        ("same_video", "best.mp4", "small.mp4")
    ]
    best.unlink()
    assert list_pairs(empty_collection.duplicates.find()) == []
    shutil.copy(short_clips[0], best)
    assert list_pairs(empty_collection.duplicates.find()) == []
    empty_collection.add(best)
    assert list_pairs(empty_collection.duplicates.find()) == []


def test_best_version_can_be_an_upload_and_missing_quality_is_recomputed(
    empty_collection, tmp_path
):
    upload = write_video(tmp_path / "upload.mp4", 40, 5)
    small = write_video(tmp_path / "small.mp4", 40, 5, size=(160, 90))
    empty_collection.add(upload, name="original.mp4")
    empty_collection.add(small)
    (group,) = empty_collection.duplicates.find().groups
    assert (group.best.name, group.best.path) == ("original.mp4", None)

    with empty_collection.catalog.begin_write() as connection:
        connection.execute(quality.delete().where(~quality.c.is_upload))
    assert empty_collection.duplicates.known().groups[0].best is None
    assert empty_collection.duplicates.find().groups == (group,)

    with empty_collection.catalog.begin_write() as connection:
        connection.execute(quality.update().where(~quality.c.is_upload).values(payload=b"PK\3\4"))
    assert empty_collection.duplicates.known().groups[0].best is None
    assert empty_collection.duplicates.find().groups == (group,)

    with empty_collection.catalog.begin_write() as connection:
        connection.execute(quality.delete().where(~quality.c.is_upload))
    small.unlink()
    assert empty_collection.duplicates.find().groups[0].best is None


def test_identical_files_are_distinct_and_verified_unchanged(
    empty_collection, short_clips, tmp_path
):
    first, second = (shutil.copy(short_clips[0], tmp_path / name) for name in ("a.mp4", "b.mp4"))
    (tmp_path / "hard.mp4").hardlink_to(first)
    empty_collection.add_all([first, second, tmp_path / "hard.mp4"])
    assert list_pairs(empty_collection.duplicates.find()) == [("identical_file", "a.mp4", "b.mp4")]

    os.utime(second, (0, 0))
    duplicates = empty_collection.duplicates.known()
    assert (duplicates.pairs, duplicates.unavailable[0].state) == ((), "unverified")
    assert (
        list_pairs(empty_collection.duplicates.find())
        == list_pairs(empty_collection.duplicates.known())
        != []
    )

    second.write_bytes(bytes(second.stat().st_size))
    assert empty_collection.duplicates.known().pairs == ()
    duplicates = empty_collection.duplicates.find()
    assert (duplicates.pairs, duplicates.unavailable[0].state) == ((), "changed")


def test_a_dub_and_an_edit_are_variants_and_a_still_cover_is_a_shared_part(
    empty_collection, tmp_path
):
    def show_cover(_rgb, _time_s):
        return render_frame(44, 0)

    edit = [ClipSpec(40, 3), ClipSpec(42, 3), ClipSpec(40, 3, start_s=6)]
    empty_collection.add_all(
        [
            write_video(tmp_path / "film.mp4", 40, 9),
            write_video(tmp_path / "dub.mp4", 40, 9, audio_seed=41),
            write_clips(tmp_path / "edit.mp4", edit),
            write_video(tmp_path / "song1.mp4", 45, 5, edit=show_cover),
            write_video(tmp_path / "song2.mp4", 46, 5, edit=show_cover),
        ]
    )
    duplicates = empty_collection.duplicates.find()
    assert [row for row in list_pairs(duplicates) if row[0] != "share_a_part"] == [
        ("variant", "dub.mp4", "edit.mp4"),
        ("variant", "dub.mp4", "film.mp4"),
        ("variant", "edit.mp4", "film.mp4"),
    ]
    assert duplicates.pairs[2].first_share == pytest.approx(2 / 3, abs=0.06)
    assert duplicates.groups == ()


def test_a_moved_file_or_a_link_is_not_a_duplicate(empty_collection, short_clips, tmp_path):
    first = shutil.copy(short_clips[0], tmp_path / "first.mp4")
    empty_collection.add(first)
    moved = first.rename(tmp_path / "moved.mp4")
    (tmp_path / "link.mp4").symlink_to(moved)
    empty_collection.add_all([moved, tmp_path / "link.mp4"])
    assert empty_collection.duplicates.find().pairs == ()


def test_reference_with_a_damaged_proxy_is_reported_and_remains_pending(collection):
    last = collection.references().items[-1]
    collection.proxy(last.id).write_bytes(b"")
    duplicates = collection.duplicates.find()
    assert (duplicates.pending, len(duplicates.warnings)) == (1, 1)
    assert last.name in duplicates.warnings[0]


def test_an_excluded_interval_yields_no_match(collection, excerpt):
    film = collection.search(excerpt).matches[0].reference
    assert collection.exclude(film.id, [Exclusion(0, 6.5)]).exclusions == (Exclusion(0, 6.5),)
    (match,) = collection.search(excerpt).matches
    assert (match.query_start, match.reference_start) == pytest.approx((4.5, 6.5), abs=0.2)
    collection.exclude(film.id, [Exclusion(3, 10)])
    assert collection.search(excerpt).matches == ()
    with pytest.raises(InvalidInputError, match="before the reference ends"):
        collection.exclude(film.id, [Exclusion(13, 14)])
