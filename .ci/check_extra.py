"""Run the commands of one extra in an environment that has only that extra installed.

python .ci/check_extra.py EXTRA VENV NEW_DIRECTORY      # EXTRA may be "none"

This script runs in the test environment, so no test dependency can hide a missing one in VENV.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from support.dask_cluster import Cluster
from support.footage import write_video
from support.postgresql import run_postgresql_server
from support.server import COMMAND, Server
from text.test_concepts import apply_fence_style, apply_sunset_style
from text.test_speech import SPEECH_SAMPLE_PATH


def run_command(*arguments):
    """Run the installed `cliptrace`, which must succeed, and return its standard output."""
    return subprocess.check_output([*COMMAND, *arguments], text=True)


def run_json_command(*arguments):
    """Run a command with `--json`, and return its parsed output lines."""
    return [json.loads(line) for line in run_command(*arguments, "--json").splitlines()]


def check_search(*options):
    """Index a video and find an excerpt of it, passing `options` to both commands."""
    write_video(Path("media/film.mp4"), 1, 12)
    write_video(Path("query.mp4"), 1, 5, start_s=4)
    run_command("index", "media", *options)
    (run,) = run_json_command("search", "query.mp4", *options)
    (match,) = run["matches"]
    assert match["reference"]["name"] == "film.mp4", match
    assert abs(match["reference_start"] - 4) < 0.5, match


def check_base_install(_venv):
    """Check search, text search, reports and the server, none of which needs an extra."""
    Path("media/film.srt").write_text("1\n00:00:03,000 --> 00:00:04,000\nA walrus\n", "utf-16")
    check_search()
    assert [item["time"] for item in run_json_command("find", "walrus")] == [3]
    run_command("search", "query.mp4", "--report", "report.html")
    assert "film.mp4" in Path("report.html").read_text()
    with Server(Path("cliptrace-data").resolve()) as server:
        server.admin.get("/").raise_for_status()
        assert len(server.admin.search_file(Path("query.mp4")).json()["matches"]) == 1
        response = server.admin.post("/v1/transcriptions", json={})
        assert response.json()["code"] == "model_unavailable", response.text


def check_speech(_venv):
    """Transcribe a recording, and find it by a spoken word."""
    shutil.copyfile(SPEECH_SAMPLE_PATH.format("0890"), "media/reading.wav")
    run_command("index", "media")
    run_command("transcribe")
    assert [item["name"] for item in run_json_command("find", "selfish")] == ["reading.wav"]


def check_concepts(_venv):
    """Train and run the concept detectors, and find clips by a related word."""
    styles = {"fence": apply_fence_style, "sunset": apply_sunset_style}
    concepts = ["fence", "sunset"] * 3
    for seed, concept in enumerate([*concepts, "sunset"]):
        write_video(Path(f"media/clip{seed}.mp4"), seed, 1, edit=styles[concept], audio=False)
    rows = [f"clip{seed}.mp4,{concept}" for seed, concept in enumerate(concepts)]
    Path("labels.csv").write_text("\n".join(["reference,concept", *rows]))
    run_command("index", "media")
    run_command("concepts", "train", "labels.csv")
    run_command("concepts", "detect")
    # Only the word model leads from "sunrise" to "sunset", and clip6 has no label.
    names = {item["name"] for item in run_json_command("find", "sunrise", "--limit", "4")}
    assert names == {"clip1.mp4", "clip3.mp4", "clip5.mp4", "clip6.mp4"}, names


def check_postgres(_venv, *options):
    """Run `check_search` with the catalog in PostgreSQL."""
    with run_postgresql_server() as create_database:
        os.environ["CLIPTRACE_DATABASE_URL"] = create_database()
        check_search(*options)
    assert not list(Path("cliptrace-data").glob("*.sqlite*"))


def check_cluster(venv):
    """Run `check_postgres` on a Dask cluster whose processes use `venv`."""
    python, environment = venv / "bin/python", {"PYTHONPATH": ""}
    with Cluster(Path.cwd(), workers=1, python=python, environment=environment) as cluster:
        check_postgres(venv, "--cluster", cluster.address)


CHECKS = {
    "none": check_base_install,
    "speech": check_speech,
    "concepts": check_concepts,
    "postgres": check_postgres,
    "cluster": check_cluster,
}


def main(extra, venv, work_directory):
    """Run the check for `extra` in `work_directory`, with the `cliptrace` of `venv`."""
    os.environ.pop("PYTHONPATH", None)
    COMMAND[:] = [venv / "bin/cliptrace"]
    (work_directory / "media").mkdir(parents=True)
    os.chdir(work_directory)
    CHECKS[extra](venv)


if __name__ == "__main__":
    main(sys.argv[1], *(Path(argument).resolve() for argument in sys.argv[2:]))
