import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cliptrace.core.errors import LimitError, UnreadableMediaError
from cliptrace.core.names import escape_for_storage, escape_for_terminal
from cliptrace.storage.inputs import gather_inputs


def create_files(directory, *names):
    """Create an empty file for each relative path in `names`."""
    for name in names:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).touch()


def test_directory_walk_yields_each_media_file_once(tmp_path):
    create_files(
        tmp_path, "b.MP4", "a/film.mkv", "a/film.en.srt", "a/._film.mkv", "cover.JPG", "README"
    )
    create_files(tmp_path, ".git/x.mp4", "data/segments/x.seg", "data/proxies/ab/x.mp4")
    create_files(
        tmp_path, "$RECYCLE.BIN/S-1/$R1.mp4", "#recycle/b.mp4", "a/@eaDir/film.mkv/preview.mp4"
    )
    (tmp_path / "a" / "loop").symlink_to(tmp_path)
    inputs, failures = gather_inputs([tmp_path, tmp_path / "a", tmp_path / "b.MP4"])
    listed = [
        (str(result.path.relative_to(tmp_path)), result.has_unknown_suffix) for result in inputs
    ]
    assert listed == [("README", True), ("a/film.mkv", False), ("b.MP4", False)]
    assert failures == []


def test_explicit_file_is_an_input_regardless_of_suffix(tmp_path):
    create_files(tmp_path, "notes.txt")
    (source,), _ = gather_inputs(str(tmp_path / "notes.txt"))
    assert source.list_failures(UnreadableMediaError())


def test_file_with_unknown_suffix_fails_only_if_it_is_media(tmp_path):
    create_files(tmp_path, "recording")
    (source,), _ = gather_inputs(tmp_path)
    assert not source.list_failures(UnreadableMediaError())
    assert source.list_failures(LimitError())


def test_unreadable_paths_are_reported_without_blocking(tmp_path):
    os.mkfifo(tmp_path / "pipe.mp4")
    (tmp_path / "broken.mp4").symlink_to("nowhere")
    inputs, failures = gather_inputs([tmp_path, tmp_path / "missing"])
    assert inputs == []
    assert [(result.path.name, result.error.code) for result in failures] == [
        ("broken.mp4", "not_found"),
        ("pipe.mp4", "unreadable_media"),
        ("missing", "not_found"),
    ]


@settings(derandomize=True)
@given(st.binary())
def test_escaping_removes_control_characters_from_any_file_name(name):
    text = os.fsdecode(name)
    assert b"\0" not in escape_for_storage(text).encode()
    assert len(escape_for_terminal(text).splitlines()) <= 1
    assert "\x1b" not in escape_for_terminal(text)


@pytest.mark.parametrize("name", ["naïve 映画 🎬.mp4", "[bold]a[/bold] \\ %s.mp4"])
def test_printable_names_are_not_escaped(name):
    assert escape_for_terminal(name) == name
