"""A match claims only what was verified, and a run says what could not be compared."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cliptrace import Modality, SearchOptions
from cliptrace.core.intervals import Interval
from cliptrace.verification.segmentation import MAX_UNVERIFIED_S, split_intervals
from support.collection_checks import get_reference_by_name
from support.footage import ClipSpec, render_frame, write_clips, write_video


def list_times(run):
    ends = ((m.query_start, m.query_end, m.reference_start, m.reference_end) for m in run.matches)
    return np.array(sorted(ends))


@pytest.mark.parametrize("resumed_s", [5.5, 4], ids=["cutaway", "insert"])
@pytest.mark.parametrize("omitted", [{}, {"audio": False}, {"video": False}])
def test_unrelated_footage_splits_a_match(collection, tmp_path, resumed_s, omitted):
    clips = [ClipSpec(1, 3, 1), ClipSpec(80, 1.5), ClipSpec(1, 3, resumed_s)]
    run = collection.search(write_clips(tmp_path / "query.mp4", clips, **omitted))
    expected = [(0, 3, 1, 4), (4.5, 7.5, resumed_s, resumed_s + 3)]
    assert list_times(run) == pytest.approx(np.array(expected), abs=0.2)


def test_a_short_gap_counts_in_the_match_duration_but_not_in_its_shares(collection, tmp_path):
    clips = [ClipSpec(1, 3, 1), ClipSpec(80, 2 / 3), ClipSpec(1, 3, 14 / 3)]
    (match,) = collection.search(write_clips(tmp_path / "query.mp4", clips, audio=False)).matches
    assert match.duration == pytest.approx(20 / 3, abs=0.1)
    assert (match.query_share, match.reference_share) == pytest.approx((0.9, 0.5), abs=0.02)


def test_a_video_gap_does_not_split_a_match_with_continuous_audio(collection, tmp_path):
    clips = [ClipSpec(1, 3, 1), ClipSpec(80, 3, 4, audio_seed=1), ClipSpec(1, 3, 7)]
    run = collection.search(write_clips(tmp_path / "query.mp4", clips))
    assert list_times(run) == pytest.approx(np.array([(0, 9, 1, 10)]), abs=0.2)


def test_silence_on_both_sides_does_not_verify_a_cutaway(empty_collection, tmp_path):
    def write_advert(name, middle_seed):
        middle = ClipSpec(middle_seed, 2, 3, edit_audio=np.zeros_like)
        return write_clips(tmp_path / name, [ClipSpec(20, 3), middle, ClipSpec(20, 3, 5)])

    empty_collection.add(write_advert("reference.mp4", 20))
    times = list_times(empty_collection.search(write_advert("query.mp4", 80)))
    assert times[:, :2] == pytest.approx(np.array([(0, 3), (5, 8)]), abs=0.45)


@settings(derandomize=True, max_examples=60)
@given(st.lists(st.tuples(st.floats(0.01, 2), st.floats(0.4, 5)), max_size=12))
def test_split_intervals_preserves_intervals_and_limits_the_unverified_duration(gaps_and_lengths_s):
    intervals = [Interval(*pair) for pair in np.cumsum(gaps_and_lengths_s).reshape(-1, 2).tolist()]
    parts = split_intervals(intervals)
    assert [interval for part in parts for interval in part] == intervals
    for part in parts:
        hull = part[0] | part[-1]
        assert hull.duration_s - hull.measure_coverage_s(part) <= MAX_UNVERIFIED_S + 1e-9


@pytest.mark.parametrize(
    ("clip", "expected_edits"),
    [
        (ClipSpec(1, 1.25, 4), ()),
        (ClipSpec(1, 4, 4, audio_seed=80), ("sound replaced",)),
        (ClipSpec(1, 4, 4, edit_audio=np.zeros_like), ("sound removed",)),
        (ClipSpec(80, 4, 4, audio_seed=1), ("picture replaced",)),
    ],
    ids=["short-excerpt", "dubbed", "muted", "other-video"],
)
def test_a_modality_is_replaced_only_if_it_differs(collection, tmp_path, clip, expected_edits):
    (match,) = collection.search(write_clips(tmp_path / "query.mp4", [clip])).matches
    assert not (match.video and match.audio)
    assert match.edits == expected_edits


def test_blank_video_in_both_files_is_not_replaced(empty_collection, tmp_path):
    options = {"edit": lambda rgb, _time_s: np.zeros_like(rgb)}
    empty_collection.add(write_video(tmp_path / "reference.mp4", 20, 5, **options))
    (match,) = empty_collection.search(
        write_video(tmp_path / "query.mp4", 20, 3, **options)
    ).matches
    assert (match.video, match.edits) == (None, ())


@pytest.mark.parametrize(
    ("modality", "options", "cause"),
    [
        (Modality.AUDIO, {"audio": False}, "the query has no audio"),
        (Modality.AUDIO, {"edit_audio": np.zeros_like}, "its audio is silent"),
        (Modality.VIDEO, {"video": False}, "the query has no video"),
        (Modality.BOTH, {"video": False, "duration_s": 1}, "a match needs 1.5 s"),
    ],
)
def test_a_run_without_comparisons_reports_coverage_none_and_a_warning(
    collection, tmp_path, modality, options, cause
):
    query = write_video(tmp_path / "query.mp4", 1, **{"duration_s": 2} | options)
    run = collection.search(query, SearchOptions(modality=modality))
    assert (run.matches, run.coverage) == ((), "none")
    assert cause in run.warnings[0]
    assert collection.run(run.id).coverage == "none"


def test_a_truncated_query_is_partly_searched(collection, tmp_path):
    query = write_video(tmp_path / "query.mkv", 80, 6)
    assert collection.search(query).coverage == "full"
    query.write_bytes(query.read_bytes()[: query.stat().st_size // 2])
    assert collection.search(query).coverage == "partial"


def test_a_damaged_proxy_causes_a_warning_and_other_references_are_found(collection, tmp_path):
    collection.proxy(get_reference_by_name(collection, "film1.mp4").id).write_bytes(b"damaged")
    run = collection.search(write_clips(tmp_path / "query.mp4", [ClipSpec(1, 3), ClipSpec(2, 3)]))
    assert [match.reference.name for match in run.matches] == ["film2.mp4"]
    assert run.coverage == "partial"
    assert "film1.mp4" in run.warnings[0]


def test_a_still_scene_after_a_cutaway_is_aligned_by_its_audio(empty_collection, tmp_path):
    def create_still(duration_s, start_s):
        return ClipSpec(20, duration_s, start_s, edit=lambda _rgb, _time_s: render_frame(30, 0))

    empty_collection.add(
        write_clips(tmp_path / "reference.mp4", [ClipSpec(20, 4), create_still(8, 4)])
    )
    query = write_clips(
        tmp_path / "query.mp4", [ClipSpec(20, 3), ClipSpec(80, 2), create_still(3, 8)]
    )
    expected = np.array([(0, 3, 0, 3), (5, 8, 8, 11)])
    assert list_times(empty_collection.search(query)) == pytest.approx(expected, abs=0.2)
