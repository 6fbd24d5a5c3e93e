import csv
from dataclasses import replace

from hypothesis import given, settings
from hypothesis import strategies as st

from cliptrace import Exclusion, Modality
from cliptrace.export.csv_tables import format_duplicates_csv
from cliptrace.postprocessing.duplicates.relations import compute_duplicates
from support.synthetic_matches import find_matches, make_content, make_match, make_reference

INTRO, FILM = make_content(100, 10), make_content(50, 60)
ARCHIVE = {f"ep{n}": INTRO + make_content(n, 25) for n in range(6)} | {
    "ep2 again": INTRO + make_content(2, 25),
    "film": FILM,
    "film small": FILM,
    "excerpt": FILM[10:25],
    "recap": INTRO + make_content(60, 20) + make_content(4, 25)[5:12],
}


def relate_files(files, changes=None, **evidence):
    """Return the duplicates among `files`, matching each file against all earlier files."""
    changes = changes or {}
    references = {
        name: make_reference(name, files[name], **changes.get(name, {})) for name in files
    }
    names = list(files)
    overlaps = {
        (later, earlier): matches
        for index, later in enumerate(names)
        for earlier in names[:index]
        if (matches := find_matches(files[later], {earlier: files[earlier]}, **evidence))
    }
    return compute_duplicates(references, overlaps, 0.85, lambda _digest: None)[0]


def relate_matches(matches, durations_s=(20, 20), outdated=()):
    """Return the duplicates computed from `matches` of query "a" with reference "b"."""
    references = {
        name: make_reference(name, "x" * s) for name, s in zip("ab", durations_s, strict=True)
    }
    return compute_duplicates(
        references, {("a", "b"): matches}, 0.85, lambda _digest: None, outdated
    )[0]


def list_pair_rows(duplicates):
    return [(pair.relation, pair.first.name, pair.second.name) for pair in duplicates.pairs]


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.permutations(list(ARCHIVE)))
def test_each_true_pair_is_listed_once_for_any_insertion_order(order):
    duplicates = relate_files({name: ARCHIVE[name] for name in order})
    assert list_pair_rows(duplicates) == [
        ("same_video", "ep2", "ep2 again"),
        ("same_video", "film", "film small"),
        ("contained_in", "excerpt", "film"),
        ("contained_in", "excerpt", "film small"),
        ("share_a_part", "ep4", "recap"),
    ]
    assert (duplicates.pairs[2].first_share, duplicates.pairs[2].second_share) == (1, 0.25)
    assert [(part.first_start, part.second_start) for part in duplicates.pairs[4].parts] == [
        (15, 30)
    ]
    assert [group.files[0].name for group in duplicates.groups] == ["ep2", "film"]
    (intro,) = duplicates.shared
    assert [(occurrence.start, occurrence.end) for occurrence in intro.places] == [(0, 10)] * 8


def test_ten_copies_are_one_group_and_no_shared_content():
    duplicates = relate_files({f"copy{n}": FILM for n in range(10)})
    assert (len(duplicates.pairs), len(duplicates.groups), duplicates.shared) == (45, 1, ())


def test_the_intro_alone_is_contained_in_every_episode():
    duplicates = relate_files({"intro": INTRO} | {f"ep{n}": ARCHIVE[f"ep{n}"] for n in range(5)})
    assert list_pair_rows(duplicates) == [("contained_in", "intro", f"ep{n}") for n in range(5)]


def test_a_partial_overlap_needs_a_higher_score_than_a_full_copy():
    files = {"film": FILM, "copy": FILM, "remix": FILM[:20] + make_content(1, 20)}
    assert len(relate_files(files).pairs) == 3
    assert list_pair_rows(relate_files(files, video=0.7, audio=None)) == [
        ("same_video", "copy", "film")
    ]


def test_videos_with_only_matching_audio_are_classified_as_share_a_part():
    duplicates = relate_files(
        {"a": FILM, "b": FILM, "song": FILM}, {"song": {"width": 0}}, video=None
    )
    assert list_pair_rows(duplicates) == [
        ("contained_in", "song", "a"),
        ("contained_in", "song", "b"),
        ("share_a_part", "a", "b"),
    ]
    assert (duplicates.pairs[2].modality, duplicates.groups) == (Modality.AUDIO, ())


def test_an_exclusion_on_either_side_removes_a_partial_overlap_but_not_a_full_copy():
    files = {name: ARCHIVE[name] for name in ("ep1", "ep2", "ep2 again")}
    excluded = {"exclusions": (Exclusion(0, 10),)}
    assert list_pair_rows(relate_files(files, {"ep1": excluded})) == [
        ("same_video", "ep2", "ep2 again")
    ]
    assert list_pair_rows(relate_files(files, {"ep2": excluded})) == [
        ("same_video", "ep2", "ep2 again"),
        ("share_a_part", "ep1", "ep2 again"),
    ]


def test_without_measurements_the_csv_names_no_best_file_and_contains_no_formula():
    duplicates = relate_files(
        {"a": FILM, "=b": FILM}, {"a": {"paths": ("/x/a", "/y/a"), "height": 720}}
    )
    table = csv.DictReader(format_duplicates_csv(duplicates).splitlines())
    assert [(row["relation"], row["first"], row["second"], row["best"]) for row in table] == [
        ("identical_file", "/x/a", "/y/a", ""),
        ("same_video", "/x/a", "./=b", ""),
    ]
    assert duplicates.groups[0].reason == "No quality measurement exists for a, =b."


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.integers(3, 40), st.integers(2, 15), st.integers(0, 15))
def test_a_replaced_or_removed_interval_makes_a_variant(start_s, removed_s, inserted_s):
    edited = FILM[:start_s] + make_content(1, inserted_s) + FILM[start_s + removed_s :]
    duplicates = relate_files({"a": FILM, "b": edited})
    assert (list_pair_rows(duplicates), duplicates.groups) == ([("variant", "a", "b")], ())
    assert duplicates.pairs[0].first_share == round(1 - removed_s / len(FILM), 3)


def test_a_different_ending_is_a_variant_and_a_truncated_copy_is_the_same_video():
    assert list_pair_rows(relate_files({"a": FILM, "b": FILM[:57] + make_content(1, 3)})) == [
        ("variant", "a", "b")
    ]
    assert list_pair_rows(relate_files({"a": FILM, "b": FILM[:57]})) == [("same_video", "a", "b")]


def test_a_dub_is_a_variant_and_a_silent_copy_does_not_group_it_with_its_original():
    references = {
        name: make_reference(name, FILM, has_sound=name != "silent")
        for name in ("a", "dub", "silent")
    }
    overlaps = {
        ("dub", "a"): [replace(make_match("a", 0, 0, 60, audio=None), differing_audio=((0, 60),))],
        ("silent", "a"): [make_match("a", 0, 0, 60, audio=None)],
        ("silent", "dub"): [make_match("dub", 0, 0, 60, audio=None)],
    }
    duplicates, _ = compute_duplicates(references, overlaps, 0.85, lambda _digest: None)
    assert list_pair_rows(duplicates)[-1] == ("variant", "a", "dub")
    assert [[file.name for file in group.files] for group in duplicates.groups] == [["a", "silent"]]


def test_static_videos_are_the_same_video_only_if_their_audio_matches():
    cover = replace(make_match("b", 0, 0, 20, audio=None), is_static=True)
    assert list_pair_rows(relate_matches([cover])) == [("share_a_part", "a", "b")]
    assert list_pair_rows(relate_matches([cover], (20, 60))) == [("share_a_part", "a", "b")]
    same = replace(make_match("b", 0, 0, 20), is_static=True)
    assert list_pair_rows(relate_matches([same])) == [("same_video", "a", "b")]


def test_an_outdated_overlap_is_classified_as_share_a_part():
    whole = replace(make_match("b", 0, 0, 20), verified_video=(), verified_audio=())
    duplicates = relate_matches([whole], outdated={"a"})
    assert (list_pair_rows(duplicates), duplicates.groups) == ([("share_a_part", "a", "b")], ())
