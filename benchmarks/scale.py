"""Compare data directories of several sizes: search, server start-up, and adding one reference.

    python -m benchmarks.scale QUERIES NEW_VIDEO SMALL_DATA LARGER_DATA...

Each data directory's matches are written to a CSV file beside it. `benchmarks.simulate` creates
large collections. With `--single-adds DIRECTORY`, its files are also added to one copy of
SMALL_DATA one at a time, and to another as one batch.
"""

import argparse
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.timing import (
    CLIPTRACE,
    measure_wall_time_s,
    print_ratio,
    run_command,
    time_command_s,
)
from tests.support.server import Server

from cliptrace import Collection


def time_search_s(queries: Path, data_directory: Path) -> float:
    """Return the wall time of `cliptrace search`, and write its matches to a CSV file."""
    options = ("--data", data_directory, "--csv", data_directory.with_suffix(".csv"))
    return time_command_s(*CLIPTRACE, "search", queries, *options)


def time_server_start_s(data_directory: Path) -> float:
    """Return the median wall time of three starts of a server, until it is healthy."""

    def start_server() -> None:
        with Server(data_directory):
            pass

    return measure_wall_time_s(start_server, repeats=3)


def time_add_s(video: Path, data_directory: Path) -> float:
    """Return the wall time to index `video`, and remove its reference afterwards."""
    # Without --restore, `index` skips a file that an earlier measurement removed.
    time_s = time_command_s(*CLIPTRACE, "index", video, "--restore", "--data", data_directory)
    with Collection(data_directory) as collection:
        collection.remove(collection.add(video).reference.id)
    return time_s


def compare_add_modes(files: Path, queries: Path, data_directory: Path, scratch: Path) -> None:
    """Print the search time after adding `files` one at a time, and after adding them at once."""
    single, batch = (
        shutil.copytree(data_directory, scratch / name) for name in ("single", "batch")
    )
    with Collection(single) as collection:
        for path in sorted(files.iterdir()):
            collection.add(path)
    run_command(*CLIPTRACE, "index", files, "--data", batch)
    single_s, batch_s = time_search_s(queries, single), time_search_s(queries, batch)
    print_ratio("search after single adds / one batch", single_s, batch_s)


def compare_collection_sizes(
    queries: Path, video: Path, small: Path, larger: list[Path], scratch: Path
) -> None:
    """Print the search, server start and add times for each data directory in `larger`.

    The search time is relative to `small`. The server start and add times are relative to an empty
    data directory.
    """
    empty = scratch / "empty"
    time_add_s(video, empty)  # Creates the data directory.
    search_s = time_search_s(queries, small)
    start_s, add_s = time_server_start_s(empty), time_add_s(video, empty)
    for directory in larger:
        load_page_cache(directory)
        name = directory.name
        print_ratio(f"search {name} / {small.name}", time_search_s(queries, directory), search_s)
        print_ratio(f"server start {name} / empty", time_server_start_s(directory), start_s)
        print_ratio(f"add one {name} / empty", time_add_s(video, directory), add_s)


def load_page_cache(data_directory: Path) -> None:
    """Read every segment file in `data_directory` into the operating system's page cache.

    This reproduces the warm cache of a long-running server.
    """
    for path in (data_directory / "segments").iterdir():
        with path.open("rb") as file:
            while file.read(1 << 24):
                pass


def main() -> None:
    parser = argparse.ArgumentParser(description="Compare data directories of several sizes.")
    for name in ("queries", "video", "small"):
        parser.add_argument(name, type=Path)
    parser.add_argument("larger", type=Path, nargs="*")
    parser.add_argument("--single-adds", type=Path, metavar="DIRECTORY")
    args = parser.parse_args()
    with TemporaryDirectory() as scratch:
        if args.single_adds:
            compare_add_modes(args.single_adds, args.queries, args.small, Path(scratch))
        if args.larger:
            compare_collection_sizes(
                args.queries, args.video, args.small, args.larger, Path(scratch)
            )


if __name__ == "__main__":
    main()
