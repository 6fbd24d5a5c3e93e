"""Add known duplicates to a corpus, and measure what `cliptrace duplicates` reports and its time.

    python -m benchmarks.duplicates REFERENCES OTHERS

OTHERS contains unrelated clips with audio, from which ten episodes with one intro are made. Two
re-encodes, an excerpt and an identical file are made from REFERENCES. Requires FFmpeg.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import av
from benchmarks.timing import CLIPTRACE

EPISODE_COUNT, INTRO_S, MIN_EPISODE_BODY_S = 10, 10, 12
FIT_FRAME = "scale=640:360:force_original_aspect_ratio=decrease,pad=640:360:-1:-1,setsar=1,fps=25"

# A relation, followed by the two file names in sorted order.
Relation = tuple[str, ...]


@dataclass(frozen=True)
class CommandResult:
    """A command's standard output, its wall time, and the CPU time of all its processes."""

    output: str
    wall_s: float
    cpu_s: float

    def __str__(self) -> str:
        return f"{self.wall_s:.1f} s ({self.cpu_s:.1f} s of CPU)"


def run_cliptrace(*arguments: str | Path) -> CommandResult:
    """Run a cliptrace command, and return its output and times."""
    start_times, start_s = os.times(), time.perf_counter()
    result = subprocess.run([*CLIPTRACE, *arguments], check=True, stdout=subprocess.PIPE, text=True)
    children_cpu_s = sum(os.times()[2:4]) - sum(start_times[2:4])
    return CommandResult(result.stdout, time.perf_counter() - start_s, children_cpu_s)


def read_duration_s(path: Path) -> float:
    """Return the duration in a file's header."""
    with av.open(path) as container:
        assert container.duration is not None, f"{path} declares no duration."
        return container.duration / av.time_base


def encode_file(path: Path, *ffmpeg_arguments: str | Path) -> None:
    """Run FFmpeg with `path` as its output."""
    command = ["ffmpeg", "-v", "error", *ffmpeg_arguments, "-preset", "veryfast", path]
    subprocess.run(command, check=True)


def write_episodes(clips: list[Path], directory: Path) -> None:
    """Write `EPISODE_COUNT` files, each a shared intro followed by a different clip.

    The intro and the episode bodies are cut from `clips`.
    """
    eligible = [path for path in clips if read_duration_s(path) >= MIN_EPISODE_BODY_S]
    intro, *bodies = eligible[: EPISODE_COUNT + 1]
    chains = "".join(f"[{n}:v]{FIT_FRAME}[v{n}];[{n}:a]aresample=22050[a{n}];" for n in (0, 1))
    graph = f"{chains}[v0][a0][v1][a1]concat=2:1:1"
    for index, body in enumerate(bodies):
        inputs = "-t", str(INTRO_S), "-i", intro, "-t", "40", "-i", body
        encode_file(directory / f"episode{index}.mp4", *inputs, "-filter_complex", graph)


def write_duplicates(references: list[Path], directory: Path) -> set[Relation]:
    """Write a duplicate of each of four references, and return the expected relations."""
    eligible = [path for path in references if 30 <= read_duration_s(path) <= 120]
    compressed, downscaled, excerpted, copied = eligible[:4]
    encode_file(directory / "compressed.mp4", "-i", compressed, "-crf", "34", "-b:a", "32k")
    encode_file(directory / "smaller.mkv", "-i", downscaled, "-vf", "scale=-2:180", "-r", "15")
    encode_file(directory / "excerpt.mp4", "-ss", "10", "-t", "12", "-i", excerpted)
    shutil.copy(copied, identical := directory / f"identical{copied.suffix}")
    return {
        ("same_video", *sorted([compressed.name, "compressed.mp4"])),
        ("same_video", *sorted([downscaled.name, "smaller.mkv"])),
        ("contained_in", *sorted([excerpted.name, "excerpt.mp4"])),
        ("identical_file", *sorted([copied.name, identical.name])),
    }


def select_file_subset(paths: list[Path]) -> list[Path]:
    """Return every tenth file of `paths`, as a subset with about 10% of the duration.

    The start offset is the one whose subset is closest to 10% of the total duration.
    """
    target_s = sum(map(read_duration_s, paths)) / 10
    subsets = (paths[offset::10] for offset in range(10))
    return min(subsets, key=lambda subset: abs(sum(map(read_duration_s, subset)) - target_s))


def measure_collection(label: str, paths: list[Path], data_directory: Path) -> CommandResult:
    """Index `paths`, run `duplicates` twice and print the times. Return the first run's result."""
    indexing = run_cliptrace("index", *paths, "--data", data_directory)
    first = run_cliptrace("duplicates", "--json", "--data", data_directory)
    second = run_cliptrace("duplicates", "--json", "--data", data_directory)
    print(f"{label}: {len(paths)} files, {sum(map(read_duration_s, paths)) / 60:.1f} min")
    print(f"  index {indexing}, duplicates {first}, duplicates again {second}")
    return first


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure `cliptrace duplicates`.")
    parser.add_argument("references", type=Path)
    parser.add_argument("others", type=Path)
    args = parser.parse_args()
    references = sorted(args.references.iterdir())
    with TemporaryDirectory() as scratch:
        generated = Path(scratch, "generated")
        generated.mkdir()
        write_episodes(sorted(args.others.iterdir()), generated)
        expected = write_duplicates(references, generated)
        paths = [*references, *sorted(generated.iterdir())]
        excerpt = generated / "excerpt.mp4"
        run_cliptrace("compare", excerpt, excerpt)  # Compiles the kernels.
        tenth = measure_collection("A tenth", select_file_subset(paths), Path(scratch, "tenth"))
        full = measure_collection("All files", paths, Path(scratch, "full"))
    print(
        f"All files took {full.wall_s / tenth.wall_s:.1f} times as long as a tenth "
        f"({full.cpu_s / tenth.cpu_s:.1f} times the CPU)."
    )
    report = json.loads(full.output)
    actual = {
        (pair["relation"], *sorted(pair[side]["name"] for side in ("first", "second")))
        for pair in report["pairs"]
    }
    print(f"Found {len(actual & expected)} of {len(expected)} relations.")
    print("Missed:", sorted(expected - actual), "Unexpected:", sorted(actual - expected))
    print("Occurrences of each shared content:", [len(each["places"]) for each in report["shared"]])
    sys.exit(actual != expected)


if __name__ == "__main__":
    main()
