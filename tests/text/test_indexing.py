"""Indexing of the text that is embedded in a video or stored in its sidecar files."""

import json
import shutil
from fractions import Fraction

import av
import pytest
from typer.testing import CliRunner

from cliptrace.cli import app
from cliptrace.core.records import Details


def format_subtitle(text, start_s=3):
    return f"1\n00:00:0{start_s},000 --> 00:00:09,000\n{text}\n"


def find_hits(collection, query):
    return [(item.name, item.time) for item in collection.find(query).items]


@pytest.fixture
def video_directory(reference_directory, tmp_path):
    return shutil.copytree(reference_directory, tmp_path / "films")


def test_sidecars_are_assigned_to_their_video_and_updated_after_a_directory_move(
    collection, video_directory, monkeypatch
):
    monkeypatch.setattr("cliptrace.execution.engine.Engine.fingerprint_reference", None)
    (video_directory / "film1.mp4").rename(video_directory / "film0.two.mp4")
    (video_directory / "FILM0.pt-BR.forced.SRT").write_text(format_subtitle("otter"))
    (video_directory / "film0.two.en.vtt").write_text("WEBVTT\n\n00:05.000 --> 00:06.000\nbadger")
    (video_directory / "film2.2019.srt").write_text(format_subtitle("stoat"))
    collection.add_all(video_directory)
    assert find_hits(collection, "otter") == [("film0.mp4", 3)]
    assert find_hits(collection, "badger") == [("film1.mp4", 5)]
    assert find_hits(collection, "stoat") == []

    (video_directory / "FILM0.pt-BR.forced.SRT").write_text(format_subtitle("weasel", 7))
    (video_directory / "film0.two.en.vtt").unlink()
    collection.add_all(video_directory)
    assert find_hits(collection, "otter badger weasel") == [("film0.mp4", 7)]

    moved = video_directory.rename(video_directory.with_name("moved"))
    (moved / "FILM0.pt-BR.forced.SRT").write_text(format_subtitle("ferret"))
    added = collection.add(moved / "film0.mp4")
    assert find_hits(collection, "weasel") == []

    (moved / "FILM0.pt-BR.forced.SRT").write_text("No timestamps here.")
    (warning,) = collection.add(moved / "film0.mp4").warnings
    assert "forced.SRT was not read. No subtitles were found" in warning
    assert find_hits(collection, "ferret") == [("film0.mp4", 3)]

    collection.remove(added.reference.id)
    collection.maintain(purge=True)
    collection.close()
    assert b"ferret" not in collection.directory.catalog.read_bytes()


def test_info_json_updates_only_the_details_that_no_user_has_edited(collection, video_directory):
    def index_with_info(**info):
        (video_directory / "film0.info.json").write_text(json.dumps(info))
        return collection.add(video_directory / "film0.mp4").reference

    first = index_with_info(title="Old", description="Before", tags=["a"])
    assert (first.title, first.description, first.tags) == ("Old", "Before", ("a",))
    collection.edit(first.id, Details(title="Mine"))
    second = index_with_info(title="New", description="After")
    assert (second.title, second.description, second.tags) == ("Mine", "After", ())
    assert find_hits(collection, "before") == [] != find_hits(collection, "after")


def test_container_tags_and_subtitle_tracks_are_searchable(empty_collection, short_clips, tmp_path):
    (tmp_path / "track.srt").write_text(format_subtitle("<i>Spoken</i> içi", 2))
    path = tmp_path / "tagged.mkv"
    with (
        av.open(short_clips[0]) as video,
        av.open(tmp_path / "track.srt") as track,
        av.open(path, "w") as tagged,
    ):
        tagged.metadata.update(title="Señorita", artist="Quartet", keywords="a, b")
        sources = [*video.streams, *track.streams]
        targets = [tagged.add_stream_from_template(stream) for stream in sources]
        packets = [
            p for container in (video, track) for p in container.demux() if p.dts is not None
        ]
        for packet in sorted(packets, key=lambda p: p.dts * Fraction(p.time_base)):
            packet.stream = next(target for target in targets if target.type == packet.stream.type)
            tagged.mux(packet)
    reference = empty_collection.add(path, name="upload.mkv").reference
    assert (reference.title, reference.tags) == ("Señorita", ("a", "b"))
    assert find_hits(empty_collection, "quartet") == [("upload.mkv", None)]
    (item,) = empty_collection.find("spoken").items
    assert (item.snippet, item.time) == ("Spoken içi", pytest.approx(2, abs=0.1))


def test_the_index_command_applies_metadata_that_the_find_command_searches(
    data_directory, reference_directory, executor, tmp_path, monkeypatch
):
    monkeypatch.setattr(
        "cliptrace.execution.local.executor.LocalExecutor", lambda *_, **__: executor
    )

    def run_command(*arguments):
        return CliRunner().invoke(app, [*map(str, arguments), "--data", str(data_directory)])

    spreadsheet = tmp_path / "sheet.csv"
    spreadsheet.write_text(
        f"path;title\n{reference_directory.name}\\film2.mp4;Night \x1b[2J trains\nfilm9;x\n"
    )
    indexed = run_command("index", reference_directory, "--metadata", spreadsheet)
    assert indexed.exit_code == 0
    assert "line 3: No reference is named 'film9'" in indexed.stderr
    item = json.loads(run_command("find", "a", "train", "by", "night", "--json").stdout)
    assert (item["name"], item["score"], item["time"]) == ("film2.mp4", 1, None)
    assert r"Night \x1b[2J trains" in run_command("find", "train").stdout
    assert (
        run_command("find", "zebra").stdout
        == run_command("concepts", "list", "--json").stdout
        == ""
    )
    assert (
        run_command("index", reference_directory, "--metadata", tmp_path / "absent.csv").exit_code
        == 2
    )
