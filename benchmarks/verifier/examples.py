"""Labels the verifications of training queries as copies or non-copies, by their ground truth."""

import csv
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.engine import open_data_directory, verify_queries
from benchmarks.simulate import SIMULATED_NAME_PREFIX
from benchmarks.verifier.training_sets import TrainingSet

from cliptrace import Modality
from cliptrace.core.intervals import Interval, TimeMap
from cliptrace.pipeline.config import MatchingConfig
from cliptrace.verification.records import Verification, VideoVerification

# A verification has found a copy if its time map is this close to the true one, and is mistimed
# beyond the second limit. Those between the two are not examples.
MAX_CORRECT_ERROR_S = 0.7
MIN_MISTIMED_ERROR_S = 2.0
# Two videos move differently if at least this fraction moves, with less than this correlation.
MIN_MOVING_FRACTION = 0.15
MAX_MOTION_CORRELATION = 0.2

TruthRow = Mapping[str, str]


@dataclass(frozen=True)
class Example:
    """Verifications of one query against one reference in one modality. The best one counts."""

    verifications: Sequence[Verification]
    is_copy: bool

    @property
    def modality(self) -> Modality:
        return self.verifications[0].modality


def collect_examples(training_set: TrainingSet, config: MatchingConfig) -> Iterator[Example]:
    """Search for the queries of `training_set` with `config`, and yield the labelled results."""
    snapshot, stems = open_data_directory(training_set.data_directory)
    truth = _read_truth(training_set.query_directory / "truth.csv")
    paths = sorted((training_set.query_directory / "queries").iterdir())
    for path, verifications in verify_queries(paths, snapshot, config):
        rows = truth[path.stem]
        for digest in sorted({verification.digest for verification in verifications}):
            stem = stems[digest]
            if training_set.is_simulated and not stem.startswith(SIMULATED_NAME_PREFIX):
                continue
            selected = [each for each in verifications if each.digest == digest]
            # Look-alikes share footage and repetitive music, so only the twin's video is labelled.
            if twin := rows[0]["twin"]:
                selected = [v for v in selected if twin == stem and v.modality == Modality.VIDEO]
            yield from label_verifications(selected, [row for row in rows if row["ref_id"] == stem])


def label_verifications(
    verifications: Sequence[Verification], copies: Sequence[TruthRow]
) -> Iterator[Example]:
    """Yield the examples of one query and one reference. `copies` are that pair's truth rows."""
    for modality in (Modality.VIDEO, Modality.AUDIO):
        selected = [each for each in verifications if each.modality == modality]
        if not copies:
            if selected:
                yield Example(selected, is_copy=False)
            continue
        for copy in copies:
            correct = [each for each in selected if _is_aligned(each, copy, MAX_CORRECT_ERROR_S)]
            if correct and copy["track"] in (modality, Modality.BOTH):
                yield Example(correct, is_copy=True)
        # The copied scene at a wrong time is a look-alike, provided that its motion differs.
        mistimed = [
            verification
            for verification in selected
            if _has_different_motion(verification)
            and not any(_is_aligned(verification, copy, MIN_MISTIMED_ERROR_S) for copy in copies)
        ]
        if mistimed:
            yield Example(mistimed, is_copy=False)


def _read_truth(path: Path) -> dict[str, list[TruthRow]]:
    """Return the rows of a truth file by query id."""
    rows: dict[str, list[TruthRow]] = defaultdict(list)
    with path.open(newline="") as file:
        for row in csv.DictReader(file):
            rows[row["query_id"]].append(row)
    return dict(rows)


def _has_different_motion(verification: Verification) -> bool:
    """Return whether the video shows the reference's scene, with motion that does not agree."""
    return (
        isinstance(verification, VideoVerification)
        and verification.assessment.is_same_scene
        and verification.evidence.motion.agreeing_fraction > MIN_MOVING_FRACTION
        and verification.evidence.motion.correlation < MAX_MOTION_CORRELATION
    )


def _is_aligned(verification: Verification, copy: TruthRow, tolerance_s: float) -> bool:
    """Return whether `verification` lies mostly in `copy`, within `tolerance_s` of its time map."""
    query, reference = (
        Interval(float(copy[f"{side}_start"]), float(copy[f"{side}_end"]))
        for side in ("query", "ref")
    )
    speed = reference.duration_s / query.duration_s
    true_time_map = TimeMap.from_point(query.start_s, reference.start_s, speed)
    overlap = query & verification.interval
    time_s = overlap.middle_s
    error_s = abs(true_time_map.map_time(time_s) - verification.time_map.map_time(time_s))
    return overlap.duration_s > verification.interval.duration_s / 2 and error_s < tolerance_s
