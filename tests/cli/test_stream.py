"""`cliptrace search -`, and the `Collection.watch` that it calls."""

import io
import json
import signal
import subprocess
import sys

import pytest

from cliptrace.core.errors import UnreadableMediaError
from support.footage import ClipSpec, write_clips
from support.server import wait_until


def test_a_match_is_printed_while_the_stream_is_open(data_directory, tmp_path):
    """The first copy crosses the end of a window. The second is still in progress at SIGINT."""
    filler = ClipSpec(90, 31)
    clips = [filler, ClipSpec(1, 10), filler, ClipSpec(91, 6), ClipSpec(2, 11)]
    stream = write_clips(tmp_path / "live.ts", clips, size=(240, 136), rate_hz=6)
    program = "import sys; from cliptrace.cli import app\ntry: app()\nfinally: print(*sys.modules)"
    command = [sys.executable, "-c", program, "search", "-", "--data", data_directory]
    output = tmp_path / "output"
    with (
        output.open("w") as file,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=file) as search,
    ):
        search.stdin.write(stream.read_bytes())
        search.stdin.flush()
        wait_until(output.read_text)
        search.send_signal(signal.SIGINT)
        assert search.wait() == 130
    *lines, modules = output.read_text().splitlines()
    first, second = map(json.loads, lines)
    assert (first["reference"]["name"], second["reference"]["name"]) == ("film1.mp4", "film2.mp4")
    assert (first["query_start"], first["query_end"]) == pytest.approx((31, 41), abs=0.5)
    assert not {"av", "cv2", "faiss", "numba"} & set(modules.split())


def test_a_decode_warning_is_reported_once(collection, tmp_path):
    clip_bytes = write_clips(tmp_path / "part.ts", [ClipSpec(90, 4)]).read_bytes()
    warnings = []
    collection.watch(io.BytesIO(clip_bytes * 3), print, on_warning=warnings.append)
    assert ["timestamps jump" in warning for warning in warnings] == [True]


def test_a_stream_with_csv_output_or_without_media_is_rejected(cli, collection):
    cli("search", "-", "--csv", "out.csv", status=2)
    with pytest.raises(UnreadableMediaError):
        collection.watch(io.BytesIO(b"Not media." * 1000), print)
