"""Concatenate queries into one MPEG-TS stream, and compare its matches with those of the files.

    python -m benchmarks.stream REFERENCES QUERIES TRUTH.csv --minutes 60

The queries must be H.264 with AAC at one sample rate, because they are concatenated without
re-encoding. Requires FFmpeg.
"""

import argparse
import itertools
import json
import statistics
import subprocess
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import psutil
from benchmarks.duplicates import read_duration_s, run_cliptrace
from benchmarks.timing import CLIPTRACE, run_command

from cliptrace.core.intervals import Interval
from cliptrace.evaluation.files import Alignment, read_detections, read_truth


def read_frame_size(path: Path) -> tuple[int, int]:
    """Return the width and height of a file's first video stream."""
    with av.open(path) as container:
        stream = container.streams.video[0]
        return stream.width, stream.height


def select_queries(directory: Path, minutes: float) -> dict[Path, Interval]:
    """Return the first `minutes` of queries, each with its interval in the stream.

    A stream keeps its initial frame size, so a query of the most common size comes first.
    """
    sizes = {path: read_frame_size(path) for path in sorted(directory.iterdir())}
    common_size = statistics.mode(sizes.values())
    first = next(path for path, size in sizes.items() if size == common_size)
    intervals, start_s = {}, 0.0
    for path in dict.fromkeys([first, *sizes]):
        if start_s < 60 * minutes:
            intervals[path] = Interval(start_s, start_s + read_duration_s(path))
            start_s = intervals[path].end_s
    return intervals


def write_concat_list(intervals: Mapping[Path, Interval], directory: Path) -> Path:
    """Remux the queries into `directory`, and return the path of FFmpeg's list of them."""
    entries = []
    for index, (path, interval) in enumerate(intervals.items()):
        # Concatenation without re-encoding needs a common time base, which MPEG-TS provides.
        run_command("ffmpeg", "-v", "error", "-i", path, "-c", "copy", directory / f"{index}.ts")
        entries.append(f"file {index}.ts\nduration {interval.duration_s:.6f}\n")
    (list_path := directory / "list").write_text("".join(entries))
    return list_path


def search_stream(list_path: Path, data_directory: Path) -> tuple[list[Alignment], list[int]]:
    """Return the stream's matches, and the resident bytes of all search processes each second."""
    concat = ["ffmpeg", "-v", "error", "-f", "concat", "-i", str(list_path), "-c", "copy"]
    command = [*CLIPTRACE, "search", "-", "--data", str(data_directory)]
    output_path, resident_bytes = list_path.with_name("matches.jsonl"), []
    with (
        output_path.open("w") as output,
        subprocess.Popen([*concat, "-f", "mpegts", "-"], stdout=subprocess.PIPE) as source,
        psutil.Popen(command, stdin=source.stdout, stdout=output) as search,
    ):
        while search.poll() is None:
            with suppress(psutil.NoSuchProcess):
                processes = (search, *search.children())
                resident_bytes.append(sum(process.memory_info().rss for process in processes))
            time.sleep(1)
    if search.returncode:
        raise SystemExit(f"`cliptrace search -` exited with status {search.returncode}.")
    detections = [
        Alignment(
            "",
            Path(match["reference"]["name"]).stem,
            Interval(match["query_start"], match["query_end"]),
            Interval(match["reference_start"], match["reference_end"]),
        )
        for match in map(json.loads, output_path.read_text().splitlines())
    ]
    return detections, resident_bytes


def convert_to_stream_time(
    alignments: Sequence[Alignment], intervals: Mapping[Path, Interval]
) -> list[Alignment]:
    """Return `alignments` with query times relative to the start of the stream.

    Alignments whose query is not in `intervals` are omitted.
    """
    offsets_s = {path.stem: interval.start_s for path, interval in intervals.items()}
    return [
        replace(each, query=Interval(each.query.start_s + offset_s, each.query.end_s + offset_s))
        for each in alignments
        if (offset_s := offsets_s.get(each.query_id)) is not None
    ]


def print_accuracy(
    label: str, copies: Sequence[Alignment], detections: Sequence[Alignment]
) -> None:
    """Print the recall, the number of split copies and the number of false detections."""
    pairs = [
        (copy, detection)
        for copy, detection in itertools.product(copies, detections)
        if copy.reference_id == detection.reference_id and copy.has_overlap(detection)
    ]
    counts = Counter(copy for copy, _ in pairs)
    print(
        f"{label}: found {len(counts) / len(copies):.3f} ({len(counts)} of {len(copies)}), "
        f"{sum(count > 1 for count in counts.values())} in more than one match, "
        f"{len(set(detections) - {detection for _, detection in pairs})} false matches"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description="Compare searching a stream and its files.")
    for name in ("references", "queries", "truth"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--minutes", type=float, default=60)
    args = parser.parse_args()
    intervals = select_queries(args.queries, args.minutes)
    copies = convert_to_stream_time(read_truth(args.truth).copies, intervals)
    print(f"{len(intervals)} queries, {max(intervals.values()).end_s / 60:.1f} min")
    with TemporaryDirectory() as scratch:
        data_directory, csv_path = Path(scratch, "data"), Path(scratch, "files.csv")
        run_cliptrace("index", args.references, "--data", data_directory)
        run_cliptrace("search", *intervals, "--data", data_directory, "--csv", csv_path)
        print_accuracy(
            "Files", copies, convert_to_stream_time(read_detections(csv_path), intervals)
        )
        list_path = write_concat_list(intervals, Path(scratch))
        detections, resident_bytes = search_stream(list_path, data_directory)
    print_accuracy("Stream", copies, detections)
    count = len(resident_bytes)
    quarters = [resident_bytes[n * count // 4 : (n + 1) * count // 4] for n in range(4)]
    print("Median MB in each quarter:", [round(statistics.median(q) / 1e6) for q in quarters])
    print(f"Peak {max(resident_bytes) / 1e6:.0f} MB; about {count} s in total.")


if __name__ == "__main__":
    main()
