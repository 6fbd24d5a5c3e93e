import csv
import json
import math
import os
import shutil
import signal
import subprocess
import sys
from importlib.metadata import version

import pytest

from cliptrace import Collection
from cliptrace.cli import console
from cliptrace.core.formatting import format_timestamp
from cliptrace.export.csv_tables import escape_formula
from cliptrace.index.shipped_model import SHIPPED_MODEL
from support.collection_checks import assert_intact_and_compacted, list_reference_names
from support.footage import write_video
from support.server import wait_until

COMMAND = [sys.executable, "-c", "from cliptrace.cli import app; app()"]


def read_csv_rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


def list_imported_modules(*arguments, cwd):
    """Run a command in a subprocess, and return the modules that the subprocess imported."""
    program = "import atexit, sys; atexit.register(lambda: print(*sys.modules)); " + COMMAND[-1]
    process = subprocess.run(
        [*COMMAND[:-1], program, *arguments], cwd=cwd, check=True, capture_output=True, text=True
    )
    return set(process.stdout.splitlines()[-1].split())


def test_the_command_process_imports_no_worker_libraries(reference_directory, excerpt, tmp_path):
    worker_modules = {"av", "cv2", "faiss", "numba", "alembic"}
    assert not list_imported_modules("--help", cwd=tmp_path) & {
        *worker_modules,
        "numpy",
        "sqlalchemy",
        "rich",
    }
    assert not list_imported_modules("index", reference_directory, cwd=tmp_path) & worker_modules
    assert not list_imported_modules("search", excerpt, "--csv", "out.csv", cwd=tmp_path) & {
        *worker_modules,
        "numpy",
    }
    header, (query, reference, *numbers) = read_csv_rows(tmp_path / "out.csv")
    assert ",".join(header) == "query_id,ref_id,query_start,query_end,ref_start,ref_end,score"
    assert (query, reference) == ("excerpt", "film1")
    assert list(map(float, numbers)) == pytest.approx([2, 7, 4, 9, 1], abs=0.3)


def test_json_output_has_one_run_per_line(cli, data_directory, excerpt, short_clips, tmp_path):
    (tmp_path / "bad.mp4").write_text("Not media.")
    result = cli("search", short_clips[0], "bad.mp4", excerpt, "missing.mp4", "--json", status=1)
    runs = map(json.loads, result.stdout.splitlines())
    matched_run, unmatched_run = sorted(runs, key=lambda run: run["query"]["name"])
    assert (unmatched_run["query"]["name"], unmatched_run["matches"]) == ("short0.mp4", [])
    (match,) = matched_run["matches"]
    assert match["reference"]["name"] == "film1.mp4"
    assert (match["reference_start"], match["speed"]) == pytest.approx((4, 1), abs=0.3)
    assert {"score", "flipped", "rotation", "region"} <= set(match["video"])
    assert "bad.mp4: " in result.stderr
    assert "missing.mp4: There is no such file" in result.stderr


def test_unsafe_names_are_escaped_and_ambiguous_stems_become_paths(cli, short_clips, tmp_path):
    unsafe_name = os.fsdecode(b"=[red]\x1b[2J\xff.mp4")
    for name, short in zip(
        ["a/same.mp4", "b/same.mp4", f"a/{unsafe_name}"], short_clips, strict=False
    ):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(short, tmp_path / name)
    assert "Added 3 references" in cli("index", "a", "b").stderr
    assert "3 already in" in cli("index", ".").stderr
    for table in (cli("search", f"a/{unsafe_name}").stdout, cli("references", "list").stdout):
        assert r"=[red]\x1b[2J\udcff.mp4" in table
    assert cli("search", "a", "b", "--csv", "out.csv").stdout == ""
    assert [row[:2] for row in read_csv_rows(tmp_path / "out.csv")[1:]] == [
        ["./=[red]\x1b[2J\\udcff"] * 2,
        ["a/same.mp4", str(tmp_path.resolve() / "a/same.mp4")],
        ["b/same.mp4", str(tmp_path.resolve() / "b/same.mp4")],
    ]


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1", "@SUM(A1)", "\tx", " =1"])
def test_a_spreadsheet_formula_is_prefixed_with_dot_slash(name):
    assert escape_formula(name) == f"./{name}"


@pytest.mark.parametrize(
    ("seconds", "text"), [(3.24, "0:03.2"), (59.97, "1:00.0"), (3725.5, "1:02:05.5")]
)
def test_timestamps_are_formatted_to_tenths_of_a_second(seconds, text):
    assert format_timestamp(seconds) == text


def test_invalid_arguments_are_rejected_before_processing(cli, excerpt, tmp_path):
    assert "no data directory" in cli("search", excerpt, status=1).stderr
    assert not (tmp_path / "data").exists()
    Collection(tmp_path / "data").close()
    (tmp_path / "film.mp4").write_text("original")
    for *arguments, message in (
        ("--csv", "film.mp4", "media file suffix"),
        ("--csv", "no/out.csv", "no directory no."),
        ("--report", "evidence.pdf", "must end in .html"),
        ("--min-score", "2", "from 0 to 1"),
    ):
        assert message in cli("search", excerpt, *arguments, status=2).stderr
    assert "--title" in cli("references", "edit", "any", status=2).stderr
    assert (tmp_path / "film.mp4").read_text() == "original"
    cli("calibrate", status=2)


def test_a_directory_without_media_is_reported(cli, tmp_path):
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/film.txt").write_text("Not media.")
    for command in "index", "search":
        assert "No video or audio" in cli(command, "notes").stderr


def test_progress_lines_are_printed_at_the_configured_interval(cli, short_clips, monkeypatch):
    monkeypatch.setattr(console, "PROGRESS_LINE_INTERVAL_S", math.inf)
    assert "%" not in cli("index", short_clips[0]).stderr
    monkeypatch.setattr(console, "PROGRESS_LINE_INTERVAL_S", 0)
    assert "Indexing: 100%" in cli("index", short_clips[1]).stderr


def test_help_is_not_truncated_and_the_version_is_printed(cli):
    assert cli("--version").stdout == f"cliptrace {version('cliptrace')}\n"
    assert "...\n" not in cli("--help").stdout.partition("Commands:")[2]
    for command in "index", "find", "transcribe", "calibrate":
        assert cli(command, "--help").stdout.count("...") == 1


def test_references_are_listed_edited_and_removed(cli, data_directory, excerpt):
    reference = json.loads(cli("references", "list", "--json").stdout.splitlines()[1])
    cli("references", "edit", reference["id"], "--title", "One", "--tag", "a", "--tag", "b")
    assert "One    a, b" in cli("references", "list").stdout
    cli("references", "remove", "unknown", reference["id"], status=1)
    assert "no match" in cli("search", excerpt).stdout
    assert not any(
        reference["digest"].encode() in path.read_bytes() for path in data_directory.rglob("*.seg")
    )


def test_check_detects_a_missing_segment_and_passes_on_backup_and_after_reindex(
    cli, data_directory
):
    cli("backup", "copy")
    next(data_directory.rglob("*.seg")).unlink()
    assert "is missing. Run `cliptrace reindex`." in cli("check", status=1).stdout
    assert "intact: 4 references" in cli("check", "--data", "copy").stdout
    cli("reindex")
    cli("check")


def test_calibrate_prints_thresholds_and_stores_no_run(cli, data_directory, short_clips):
    table = cli("calibrate", *short_clips[:2]).stdout.splitlines()
    assert table[1].split() == ["balanced", "0", "0.5000", "0.5000"]
    with Collection(data_directory) as collection:
        assert collection.runs().items == ()


def test_train_rejects_a_directory_that_has_references(cli, data_directory, reference_directory):
    assert "--output" in cli("train", reference_directory, status=2).stderr


def test_sigint_keeps_the_completed_references(executor, short_clips, tmp_path):
    clip_path = write_video(tmp_path / "clip.ts", 20, 2, size=(96, 54))
    (tmp_path / "long.ts").write_bytes(clip_path.read_bytes() * 3000)
    data = tmp_path / "data"
    command = [
        *COMMAND,
        "index",
        tmp_path / "long.ts",
        *short_clips[:3],
        "--data",
        data,
        "--cores",
        "2",
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, process_group=0) as index:
        wait_until(lambda: len(list(data.glob("staging/*/*.mp4"))) == 4)
        os.killpg(index.pid, signal.SIGINT)
        messages = index.stderr.read()
    assert (index.returncode, "Traceback" in messages) == (130, False)
    with Collection(data, executor=executor, upkeep=False) as collection:
        assert list_reference_names(collection)
        assert "long.ts" not in list_reference_names(collection)
        assert_intact_and_compacted(collection)


def test_a_trained_directory_keeps_its_own_model(
    cli, reference_directory, short_clips, excerpt, tmp_path
):
    (tmp_path / "bad.mp4").write_text("Not media.")
    assert (
        "bad.mp4: " in cli("train", reference_directory, *short_clips, "bad.mp4", status=1).stderr
    )
    cli("index", reference_directory)
    (model,) = (tmp_path / "data" / "models").iterdir()
    assert model.read_bytes() != SHIPPED_MODEL.read_bytes()
    assert "film1.mp4" in cli("search", excerpt).stdout
