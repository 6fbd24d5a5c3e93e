"""A directory of generated files: queries/, truth.csv and, in some sets, references/."""

import csv
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from benchmarks.edits.query_builder import QueryBuilder

# `track` is the copied modality: video, audio, both or none. In a set that has its own references,
# `twin` is the stem of the reference that the query copies or resembles.
TRUTH_COLUMNS = (
    *("query_id", "ref_id", "query_start", "query_end", "ref_start", "ref_end", "track", "edit"),
    *("speed", "flipped", "rotation", "left", "top", "right", "bottom", "pitch_semitones", "twin"),
)
RENDER_PROCESSES = 2


@dataclass(frozen=True)
class PlannedFile:
    """A file to render. `labels` are a query's columns in truth.csv, and None for a reference."""

    stem: str
    builder: QueryBuilder
    labels: Mapping[str, str] | None = None

    @property
    def relative_path(self) -> Path:
        return Path("references" if self.labels is None else "queries", f"{self.stem}.mp4")


def write_query_set(planned_files: Iterable[PlannedFile], directory: Path) -> None:
    """Render `planned_files` into `directory`, and write truth.csv last."""
    files = list(planned_files)
    for parent in {Path("queries"), *(file.relative_path.parent for file in files)}:
        (directory / parent).mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(RENDER_PROCESSES) as pool:
        list(pool.map(lambda file: file.builder.render_file(directory / file.relative_path), files))
    with (directory / "truth.csv").open("w", newline="") as output:
        writer = csv.DictWriter(output, TRUTH_COLUMNS)
        writer.writeheader()
        for file in files:
            if file.labels is not None:
                # A query without a copy has one row, with no reference.
                rows = file.builder.truth_rows or [{}]
                writer.writerows({"query_id": file.stem, **file.labels, **row} for row in rows)
