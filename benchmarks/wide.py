"""Time each interface on diverse inputs: short, long, high-resolution, numerous and audio-only.

    python -m benchmarks.wide REFERENCES OUTPUT

FFmpeg cuts the inputs from the references into OUTPUT, once. The largest reference should last ten
minutes. Each printed line has a time, its baseline and their ratio. Use an idle machine.
"""

import argparse
import json
import shutil
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from benchmarks.timing import (
    CLIPTRACE,
    measure_decode_floor_s,
    measure_wall_time_s,
    print_ratio,
    run_command,
    time_command_s,
)
from tests.support.server import Server

from cliptrace import Collection

IMPORT_PROGRAM = "import av, cv2, faiss, numba, sqlalchemy"
# Prints the peak resident set size, in kB, of the largest process that its arguments start.
PEAK_MEMORY_PROGRAM = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], capture_output=True); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)
FAST_PRESET = ("-preset", "superfast")
ONE_CORE = ("taskset", "-c", 0)
STARTUP_REPEATS = 7


def create_file(path: Path, *ffmpeg_arguments: object) -> None:
    """Run FFmpeg with `path` as its output, unless that file exists."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        run_command("ffmpeg", "-v", "error", "-nostdin", *ffmpeg_arguments, path)


def create_inputs(references: Sequence[Path], inputs: Path) -> None:
    """Cut the benchmark's files from `references` into the directory `inputs`."""
    *_, second, largest = sorted(references, key=lambda path: path.stat().st_size)
    for path in references[:20]:
        create_file(inputs / "1080p" / path.name, "-t", 20, "-i", path, "-vf", "scale=-2:1080")
    create_file(inputs / "4k.mp4", "-t", 10, "-i", second, "-vf", "scale=-2:2160", *FAST_PRESET)
    create_file(inputs / "3s.mp4", "-ss", 30, "-t", 3, "-i", second)
    create_file(inputs / "1min.mp4", "-t", 60, "-i", largest, "-c", "copy")
    create_file(inputs / "10min.mp4", "-i", largest, "-c", "copy")
    create_file(inputs / "audio.m4a", "-i", largest, "-vn", "-c", "copy")
    inversion = ("-vf", "negate", "-af", "areverse", *FAST_PRESET)
    create_file(inputs / "unrelated.mp4", "-t", 60, "-i", largest, *inversion)
    # Concatenation without re-encoding needs a common time base, which MPEG-TS provides.
    for name, path in (("body.ts", largest), ("end.ts", second)):
        create_file(inputs / name, "-i", path, "-c", "copy")
    (inputs / "3h.txt").write_text("file body.ts\n" * 18 + "file end.ts\n")
    create_file(inputs / "3h.ts", "-f", "concat", "-safe", 0, "-i", inputs / "3h.txt", "-c", "copy")
    if not (inputs / "tiny").exists():
        source = ("-t", 500, "-i", largest, "-vf", "scale=160:-2", *FAST_PRESET)
        keyframes = ("-force_key_frames", "expr:gte(t,n_forced/2)")
        segmenting = ("-f", "segment", "-segment_time", 0.5, "-reset_timestamps", 1)
        create_file(inputs / "tiny/%04d.mp4", *source, *keyframes, *segmenting)


def time_index_s(path: Path, data_directory: Path, *launcher: object) -> float:
    """Return the wall time to index `path` into an emptied `data_directory`."""
    shutil.rmtree(data_directory, ignore_errors=True)
    return time_command_s(*launcher, *CLIPTRACE, "index", path, "--data", data_directory)


def time_search_s(path: Path, data_directory: Path, *launcher: object, repeats: int = 1) -> float:
    """Return the median wall time of `cliptrace search`."""
    command = (*launcher, *CLIPTRACE, "search", path, "--data", data_directory)
    return time_command_s(*command, repeats=repeats)


def measure_startup(inputs: Path, data_directory: Path) -> None:
    """Print the times of `--help` and of a 3 s search, relative to their import times."""
    help_s = time_command_s(*CLIPTRACE, "--help", repeats=STARTUP_REPEATS)
    numpy_s = time_command_s(sys.executable, "-c", "import numpy", repeats=STARTUP_REPEATS)
    print_ratio("--help / import numpy", help_s, numpy_s)
    search_s = time_search_s(inputs / "3s.mp4", data_directory, repeats=STARTUP_REPEATS)
    imports_s = time_command_s(sys.executable, "-c", IMPORT_PROGRAM, repeats=STARTUP_REPEATS)
    print_ratio("search 3 s / the imports", search_s, imports_s)


def measure_input_types(inputs: Path, data_directory: Path) -> None:
    """Print the times to index and to search each type of input, relative to the decode floor."""
    for name in ("1080p", "tiny", "4k.mp4", "audio.m4a"):
        path = inputs / name
        files = sorted(path.iterdir()) if path.is_dir() else [path]
        index_s = time_index_s(path, inputs / "scratch")
        print_ratio(f"index {name} / floor", index_s, measure_decode_floor_s(files))
    with Server(data_directory) as server, Collection(data_directory) as collection:

        def search_over_http(query: Path) -> None:
            server.admin.search_file(query).raise_for_status()

        collection.search(inputs / "3s.mp4")  # Starts the workers.
        for name in ("3s.mp4", "unrelated.mp4", "4k.mp4", "audio.m4a", "10min.mp4"):
            path = inputs / name
            floor_s = measure_decode_floor_s([path])
            times_s = {
                "command line": time_search_s(path, data_directory),
                "HTTP": measure_wall_time_s(partial(search_over_http, path)),
                "Python": measure_wall_time_s(partial(collection.search, path)),
            }
            for interface, time_s in times_s.items():
                print_ratio(f"search {name}, {interface} / floor", time_s, floor_s)


def measure_long_inputs(inputs: Path, data_directory: Path) -> None:
    """Print how time and peak memory scale with file duration, and the multi-core speedup."""
    scratch, short, long = inputs / "scratch", inputs / "1min.mp4", inputs / "10min.mp4"
    commands = (("index", time_index_s, scratch), ("search", time_search_s, data_directory))
    for command, time_s, directory in commands:
        all_cores_s = time_s(long, directory)
        one_core_s = time_s(long, directory, *ONE_CORE)
        print_ratio(f"{command} 10 min, one core / all", one_core_s, all_cores_s)
        print_ratio(f"{command} 10 min / 1 min", all_cores_s, time_s(short, directory))
    for command, _, directory in commands:
        for path in (short, long):
            shutil.rmtree(scratch, ignore_errors=True)
            arguments = (*CLIPTRACE, command, path, "--data", directory)
            peak_kb = int(run_command(sys.executable, "-c", PEAK_MEMORY_PROGRAM, *arguments))
            print(f"{command} {path.name}: {peak_kb // 1024} MB at the peak")
    three_hours_s = time_index_s(inputs / "3h.ts", inputs / "long")
    print_ratio("index 3 h / 10 min", three_hours_s, time_index_s(long, scratch))
    search = (*CLIPTRACE, "search", inputs / "3s.mp4", "--data", inputs / "long", "--json")
    matches = json.loads(run_command(*search))["matches"]
    print("a copy near its end is found at", [match["reference_start"] for match in matches])


def main() -> None:
    parser = argparse.ArgumentParser(description="Time each interface on diverse inputs.")
    parser.add_argument("references", type=Path)
    parser.add_argument("output", type=Path)
    args = parser.parse_args()
    create_inputs(sorted(args.references.iterdir()), args.output)
    time_index_s(args.references, data_directory := args.output / "data")
    time_search_s(args.output / "3s.mp4", data_directory)  # Compiles the kernels.
    for measure in (measure_startup, measure_input_types, measure_long_inputs):
        measure(args.output, data_directory)


if __name__ == "__main__":
    main()
