"""Times commands, and measures the decode floor that all speeds are stated relative to."""

import math
import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

CLIPTRACE = [sys.executable, "-m", "cliptrace_service"]
# One FFmpeg process decodes up to this many files, so that its start-up time is negligible.
FILES_PER_PROCESS = 12


def measure_wall_time_s(function: Callable[[], object], repeats: int = 1) -> float:
    """Return the median wall time of `repeats` calls of `function`."""
    times_s = []
    for _ in range(repeats):
        start_s = time.perf_counter()
        function()
        times_s.append(time.perf_counter() - start_s)
    return median(times_s)


def run_command(*command: object) -> str:
    """Run a command, and return its standard output."""
    arguments = [str(argument) for argument in command]
    return subprocess.run(arguments, check=True, capture_output=True, text=True).stdout


def time_command_s(*command: object, repeats: int = 1) -> float:
    """Return the median wall time of `repeats` runs of a command."""
    return measure_wall_time_s(lambda: run_command(*command), repeats)


def measure_decode_floor_s(paths: Sequence[Path]) -> float:
    """Return the wall time that the `ffmpeg` command takes only to decode `paths` on all cores."""
    cores = len(os.sched_getaffinity(0))
    largest_first = sorted(paths, key=lambda path: -path.stat().st_size)
    batch_count = min(len(paths), cores * math.ceil(len(paths) / (FILES_PER_PROCESS * cores)))

    def decode_batch(batch_index: int) -> None:
        batch, threads = largest_first[batch_index::batch_count], max(1, cores // batch_count)
        inputs = [argument for path in batch for argument in ("-threads", threads, "-i", path)]
        outputs = [arg for index in range(len(batch)) for arg in ("-map", index, "-f", "null", "-")]
        run_command("ffmpeg", "-v", "fatal", "-nostdin", *inputs, *outputs)

    with ThreadPoolExecutor(cores) as pool:
        return measure_wall_time_s(lambda: list(pool.map(decode_batch, range(batch_count))))


def print_ratio(label: str, time_s: float, baseline_s: float) -> None:
    """Print one line with a time, its baseline and their ratio."""
    ratio = time_s / baseline_s
    print(f"{label:58}{time_s:9.2f} s {baseline_s:9.2f} s {ratio:7.2f} x", flush=True)
