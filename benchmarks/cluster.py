"""Index and search on one machine, and again through a Dask scheduler and two workers.

    python benchmarks/cluster.py REFERENCES QUERIES [--repeats 3] [--shares 2]

It prints the time of each command, and how much the cluster's matches differ from the local ones.
The cluster runs on loopback, and is started and warmed up before timing begins, like a long-running
one. With --shares, a third search distributes the index over that many shards. The exit status is 1
if any match differs by more than 0.1 s, or by more than 0.01 in score.
"""

import argparse
import csv
import math
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import psutil

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from cliptrace import Collection
from cliptrace.cluster import connect
from cliptrace.storage.inputs import find_inputs
from support.dask_cluster import Cluster
from support.server import COMMAND

TIME_TOLERANCE_S, SCORE_TOLERANCE = 0.1, 0.01
TIME_COLUMNS = ("query_start", "query_end", "ref_start", "ref_end")

# For each query and reference, the four times and the score of each match.
Matches = dict[tuple[str, str], list[list[float]]]


class Usage(NamedTuple):
    """Wall time, the CPU time of all descendant processes, and the bytes sent over loopback."""

    wall_s: float
    cpu_s: float
    sent_bytes: float


def read_usage() -> Usage:
    """Return the cumulative counters. The CPU time includes processes that have exited."""
    process = psutil.Process()
    own_times = process.cpu_times()
    running_s = sum(sum(child.cpu_times()[:4]) for child in process.children(recursive=True))
    cpu_s = own_times.children_user + own_times.children_system + running_s
    return Usage(time.monotonic(), cpu_s, psutil.net_io_counters(pernic=True)["lo"].bytes_sent)


def measure_command(*arguments: object, **environment: str) -> Usage:
    """Run cliptrace with `arguments`, and return its wall time, CPU time and bytes sent.

    `environment` is added to the inherited environment variables.
    """
    before = read_usage()
    command = [*COMMAND, *map(str, arguments)]
    subprocess.run(command, env=os.environ | environment, check=True, stderr=subprocess.DEVNULL)
    return Usage(*(end - start for start, end in zip(before, read_usage(), strict=True)))


def index_in_segments(references: Path, data_directory: Path, segment_count: int) -> int:
    """Index `references` as `segment_count` segments, and return their mean size in bytes.

    A shard holds whole segments, so a single segment could not be distributed.
    """
    paths = [each.path for each in find_inputs(references)]
    with Collection(data_directory, upkeep=False) as collection:
        for offset in range(segment_count):
            collection.add_all(paths[offset::segment_count])
        return math.ceil(collection.summary().index_bytes / segment_count)


def read_matches(path: Path) -> Matches:
    """Return the matches in a CSV file, sorted within each pair of query and reference."""
    matches = defaultdict(list)
    with path.open() as file:
        for row in csv.DictReader(file):
            values = [float(row[column]) for column in (*TIME_COLUMNS, "score")]
            matches[row["query_id"], row["ref_id"]].append(values)
    return {pair: sorted(rows) for pair, rows in matches.items()}


def compare_matches(label: str, expected: Matches, actual: Matches) -> bool:
    """Print the largest differences, and return whether all are within the tolerances."""
    unpaired_count, max_time_error_s, max_score_error = 0, 0.0, 0.0
    for pair in expected.keys() | actual.keys():
        expected_rows, actual_rows = expected.get(pair, []), actual.get(pair, [])
        unpaired_count += abs(len(expected_rows) - len(actual_rows))
        for rows in zip(expected_rows, actual_rows, strict=False):
            *time_errors_s, score_error = (abs(a - b) for a, b in zip(*rows, strict=True))
            max_time_error_s = max(max_time_error_s, *time_errors_s)
            max_score_error = max(max_score_error, score_error)
    print(
        f"{label}: {sum(map(len, actual.values()))} matches, {unpaired_count} unpaired, "
        f"times within {max_time_error_s:.3f} s, scores within {max_score_error:.4f}"
    )
    return (
        not unpaired_count
        and max_time_error_s <= TIME_TOLERANCE_S
        and max_score_error <= SCORE_TOLERANCE
    )


def measure_modes(
    args: argparse.Namespace, directory: Path, address: str
) -> dict[tuple[str, str], Usage]:
    """Return the median usage by command and mode, and write each mode's matches to MODE.csv."""
    usages: dict[tuple[str, str], list[Usage]] = defaultdict(list)
    cluster_options = ["--cluster", address]

    def measure_search(mode: str, options: list[str], **environment: str) -> None:
        output = ["--min-score", 0, "--csv", directory / f"{mode}.csv"]
        command = ["search", args.queries, "--data", directory / mode, *output, *options]
        usages["search", mode].append(measure_command(*command, **environment))

    for _ in range(args.repeats):
        for mode, options in (("local", []), ("cluster", cluster_options)):
            shutil.rmtree(directory / mode, ignore_errors=True)
            command = ["index", args.references, "--data", directory / mode, *options]
            usages["index", mode].append(measure_command(*command))
            measure_search(mode, options)
    if args.shard_count:
        shard_bytes = index_in_segments(args.references, directory / "sharded", args.shard_count)
        measure_search("sharded", cluster_options, CLIPTRACE_SHARE_SIZE=str(shard_bytes))
    return {
        key: Usage(*map(statistics.median, zip(*runs, strict=True))) for key, runs in usages.items()
    }


def print_usages(usages: dict[tuple[str, str], Usage]) -> None:
    """Print a table of each command's usage, and its ratio to that of the local mode."""
    print(f"{'':16}{'wall s':>9}{'x local':>9}{'CPU s':>9}{'x local':>9}{'MB sent':>9}")
    for (command, mode), usage in sorted(usages.items()):
        local = usages[command, "local"]
        print(
            f"{command:7}{mode:9}{usage.wall_s:9.1f}{usage.wall_s / local.wall_s:9.2f}"
            f"{usage.cpu_s:9.1f}{usage.cpu_s / local.cpu_s:9.2f}{usage.sent_bytes / 1e6:9.1f}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description="Compare one machine with a Dask cluster.")
    parser.add_argument("references", type=Path)
    parser.add_argument("queries", type=Path)
    parser.add_argument("--repeats", type=int, default=3, help="the median is shown")
    parser.add_argument("--shares", dest="shard_count", type=int, default=0)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, Cluster(scratch, nanny=True) as cluster:
        directory, warm_up_data = Path(scratch), Path(scratch, "warm-up")
        executor = connect(cluster.address, warm_up_data)
        with Collection(warm_up_data, executor=executor) as collection:
            collection.warm_up()
        usages = measure_modes(args, directory, cluster.address)
        print_usages(usages)
        expected = read_matches(directory / "local.csv")
        modes = [mode for command, mode in usages if command == "search" and mode != "local"]
        results = [
            compare_matches(mode, expected, read_matches(directory / f"{mode}.csv"))
            for mode in modes
        ]
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
