"""Measure how accurately matches report the settings of the edits that were applied to a copy.

    cliptrace search EDITS/queries --json | python -m benchmarks.settings EDITS/truth.csv

EDITS is the output of `benchmarks.make_edits`. For each setting, it prints how many of the detected
copies are within the tolerance, and the largest errors.
"""

import csv
import json
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

REGION_COLUMNS = ("left", "top", "right", "bottom")
TOLERANCES = {"speed": 0.02, "flipped": 0, "rotation": 3, "region": 0.04, "pitch_semitones": 0.3}

JsonMatch = dict[str, Any]


def find_match(truth: dict[str, str], matches: Sequence[JsonMatch]) -> JsonMatch | None:
    """Return the first match of the truth row's reference that contains the copy's midpoint."""
    middle_s = (float(truth["query_start"]) + float(truth["query_end"])) / 2
    for match in matches:
        is_same_reference = Path(match["reference"]["name"]).stem == truth["ref_id"]
        if is_same_reference and match["query_start"] <= middle_s <= match["query_end"]:
            return match
    return None


def iterate_errors(truth: dict[str, str], match: JsonMatch) -> Iterator[tuple[str, float]]:
    """Yield the name and the absolute error of each setting that both `truth` and `match` have."""
    video, audio = match["video"], match["audio"]
    yield "speed", abs(match["speed"] / float(truth["speed"]) - 1)
    if video and truth["rotation"]:
        yield "flipped", abs(video["flipped"] - int(truth["flipped"]))
        yield "rotation", abs((video["rotation"] - float(truth["rotation"]) + 180) % 360 - 180)
    if video and truth["left"]:
        edges = zip(video["region"], REGION_COLUMNS, strict=True)
        yield "region", max(abs(actual - float(truth[column])) for actual, column in edges)
    if audio and truth["pitch_semitones"]:
        yield "pitch_semitones", abs(audio["pitch_semitones"] - float(truth["pitch_semitones"]))


def main() -> None:
    runs = map(json.loads, sys.stdin)
    matches_by_query = {Path(run["query"]["name"]).stem: run["matches"] for run in runs}
    errors = defaultdict(list)
    with Path(sys.argv[1]).open(newline="") as file:
        for truth in csv.DictReader(file):
            if match := find_match(truth, matches_by_query[truth["query_id"]]):
                for setting, error in iterate_errors(truth, match):
                    errors[setting].append((round(error, 3), truth["query_id"]))
    for setting, tolerance in TOLERANCES.items():
        outliers = sorted((each for each in errors[setting] if each[0] > tolerance), reverse=True)
        count = len(errors[setting])
        print(f"{setting}: {count - len(outliers)} of {count} within {tolerance}", *outliers[:8])


if __name__ == "__main__":
    main()
