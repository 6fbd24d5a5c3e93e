"""Time cliptrace, the decode floor and any peer tools in one run.

    python -m benchmarks.speed REFERENCES QUERIES OUTPUT [--peer 'COMMAND' ...]

A peer is run as `COMMAND REFERENCES QUERIES RESULTS.csv`, and prints a JSON line with `index_s`
and `query_s`. OUTPUT receives the data directory and each tool's results. Use an idle machine.
"""

import argparse
import json
import shlex
import shutil
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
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


def time_http_searches(
    data_directory: Path, queries: list[Path], client_count: int
) -> tuple[float, Counter[str]]:
    """Return the wall time to search for `queries` on a running server, and CPU time by stage."""
    stage_times_s: Counter[str] = Counter()
    with Server(data_directory) as server, ThreadPoolExecutor(client_count) as pool:

        def search_queries() -> None:
            for response in pool.map(server.admin.search_file, queries):
                stage_times_s.update(response.raise_for_status().json()["timings"])

        wall_time_s = measure_wall_time_s(search_queries)
    del stage_times_s["elapsed"]
    return wall_time_s, stage_times_s


def main() -> None:
    parser = argparse.ArgumentParser(description="Time cliptrace relative to the decode floor.")
    for name in ("references", "queries", "output"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--peer", action="append", default=[])
    args = parser.parse_args()
    references, queries = sorted(args.references.iterdir()), sorted(args.queries.iterdir())
    data_directory = args.output / "data"
    run_command(*CLIPTRACE, "compare", references[0], references[0])  # Compiles the kernels.
    shutil.rmtree(data_directory, ignore_errors=True)

    index_floor_s = measure_decode_floor_s(references)
    index_s = time_command_s(*CLIPTRACE, "index", args.references, "--data", data_directory)
    print_ratio("index", index_s, index_floor_s)
    search_floor_s = measure_decode_floor_s(queries)
    options = ("--data", data_directory, "--csv", args.output / "cliptrace.csv")
    search_s = time_command_s(*CLIPTRACE, "search", args.queries, *options)
    print_ratio("search, command line", search_s, search_floor_s)
    http_s, stage_times_s = time_http_searches(data_directory, queries, client_count=2)
    print_ratio("search, HTTP with two clients", http_s, search_floor_s)
    for stage, cpu_s in stage_times_s.most_common():
        print(f"  {stage:20}{cpu_s / stage_times_s.total():6.0%}")
    for index, peer in enumerate(args.peer):
        results_path = args.output / f"{index}.csv"
        output = run_command(*shlex.split(peer), args.references, args.queries, results_path)
        times_s = json.loads(output.splitlines()[-1])
        print_ratio(f"{peer[-48:]}, index", times_s["index_s"], index_floor_s)
        print_ratio(f"{peer[-48:]}, search", times_s["query_s"], search_floor_s)


if __name__ == "__main__":
    main()
