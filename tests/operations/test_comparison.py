"""`compare` explains a missing match, and names the file that caused an error."""

import shutil

import pytest

from cliptrace import SearchOptions, compare
from cliptrace.core.errors import UnreadableMediaError
from support.footage import render_frame, write_video


def test_compare_explains_a_score_below_the_threshold(
    executor, excerpt, reference_directory, tmp_path, monkeypatch
):
    monkeypatch.setenv("CLIPTRACE_DATABASE_URL", f"sqlite:///{tmp_path}/real.db")
    result = compare(
        excerpt, reference_directory / "film1.mp4", SearchOptions(min_score=1), executor=executor
    )
    assert result.run.matches == ()
    assert result.nearest.reference_start == pytest.approx(4, abs=0.3)
    assert result.explanation.endswith("short of 1.")
    assert not (tmp_path / "real.db").exists()


def test_compare_explains_a_static_background_with_different_motion(executor, tmp_path):
    def add_static_background(rgb, _time_s):
        scene = render_frame(30, 0).copy()
        scene[50:130, 100:220] = rgb[50:130, 100:220]
        return scene

    pair = [
        write_video(tmp_path / f"{n}.mp4", n, 5, edit=add_static_background, audio=False)
        for n in (20, 21)
    ]
    result = compare(*pair, executor=executor)
    assert result.run.matches == ()
    assert result.explanation.endswith("The pictures look alike, but do not move alike.")


def test_compare_error_identifies_the_unreadable_file(executor, excerpt, tmp_path):
    unreadable = shutil.copy(__file__, tmp_path / "bad.mp4")
    for pair in [(unreadable, excerpt), (excerpt, unreadable)]:
        with pytest.raises(UnreadableMediaError, match=r"bad\.mp4: "):
            compare(*pair, executor=executor)
