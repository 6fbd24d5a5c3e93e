"""Selects the best of several copies of one video, or explains why none can be selected."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from cliptrace.core.intervals import Interval, TimeMap
from cliptrace.core.quality import ENVELOPE_STEP_S, SILENCE_DB, QualityMeasurement
from cliptrace.postprocessing.duplicates.fidelity import Advantage, compare_audio, compare_video
from cliptrace.postprocessing.duplicates.records import File

# Returns the measurement of a content hash, or None if it has none.
MeasurementLoader = Callable[[str], QualityMeasurement | None]

# Copies whose content starts and ends this close together are equally complete.
END_TOLERANCE_S = 0.65
# A reason names at most this many files for each defect.
MAX_NAMED_FILES = 3


@dataclass(frozen=True)
class Copy:
    """A member of a group. `time_map` maps the group's common time to the file's own."""

    file: File
    digest: str
    time_map: TimeMap


@dataclass(frozen=True)
class Ranking:
    """The best copy of a group, or None, and the reason.

    Measuring the files of `uncertain_digests` with deblocking could change the result.
    """

    best: File | None
    reason: str
    uncertain_digests: frozenset[str] = frozenset()


@dataclass(frozen=True)
class _Comparison:
    """The `winner`, 0, 1 or None, and as `text` the loser's defect or why there is no winner."""

    winner: int | None
    text: str


def rank_copies(copies: Sequence[Copy], load_measurement: MeasurementLoader) -> Ranking:
    """Return the ranking of `copies`. The best must win a direct comparison with every other."""
    measurements = {copy: found for copy in copies if (found := load_measurement(copy.digest))}
    if unmeasured := [copy for copy in copies if copy not in measurements]:
        reason = f"No quality measurement exists for {_format_file_names(unmeasured)}."
        return Ranking(None, reason, frozenset(copy.digest for copy in unmeasured))
    uncertain: set[str] = set()

    def compare_pair(first: Copy, second: Copy) -> _Comparison:
        """Return the quality comparison of `first` and `second`.

        If deblocking could change the result, add the digest of each copy without a deblocked
        measurement to `uncertain`.
        """
        comparison, is_certain = _compare_copies(
            first, second, measurements[first], measurements[second]
        )
        if not is_certain:
            uncertain.update(c.digest for c in (first, second) if not measurements[c].is_deblocked)
        return comparison

    # A copy that beats all others replaces any leader, and is never replaced.
    leader = copies[0]
    for copy in copies[1:]:
        if compare_pair(leader, copy).winner == 1:
            leader = copy
    losers = defaultdict(list)
    for copy in (copy for copy in copies if copy is not leader):
        comparison = compare_pair(leader, copy)
        if comparison.winner != 0:
            text = (
                comparison.text if comparison.winner is None else "neither beats every other copy"
            )
            reason = f"Of {leader.file.name} and {copy.file.name}, {text}."
            return Ranking(None, reason, frozenset(uncertain))
        losers[comparison.text].append(copy)
    defects = "; ".join(
        f"{_format_file_names(found)}: {defect}" for defect, found in losers.items()
    )
    reason = f"Compared with {leader.file.name}, {defects}."
    if leader.file.path is None:
        reason += " It is an upload, and cliptrace does not keep uploaded files."
    return Ranking(leader.file, reason, frozenset(uncertain))


def _format_file_names(copies: Sequence[Copy]) -> str:
    """Return the first `MAX_NAMED_FILES` file names of `copies`, and a count of the rest."""
    names = ", ".join(copy.file.name for copy in copies[:MAX_NAMED_FILES])
    extra_count = len(copies) - MAX_NAMED_FILES
    return f"{names} and {extra_count} more" if extra_count > 0 else names


def _compare_copies(
    first: Copy, second: Copy, first_quality: QualityMeasurement, second_quality: QualityMeasurement
) -> tuple[_Comparison, bool]:
    """Return the quality comparison of `first` and `second`, and a certainty flag.

    The flag is true if deblocked measurements cannot change the result.
    """
    qualities = first_quality, second_quality
    defects = _compare_completeness((first.time_map, second.time_map), qualities)
    is_damaged = [len(quality.damage_times_s) > 0 for quality in qualities]
    if is_damaged[0] != is_damaged[1]:
        return _combine_advantages([Advantage(is_damaged.index(False), "damaged"), *defects]), True
    times_s = first.time_map.compute_inverse().map_time(first_quality.frame_times_s)
    video = compare_video(first_quality, second_quality, second.time_map.map_time(times_s))
    if first.file.width and video.obstacle:
        return _Comparison(None, video.obstacle), True
    defects += video.defects
    advantages = [*defects, *video.detail]
    audio = compare_audio(first_quality, second_quality)
    # Audio fidelity decides only where the video is known to be no better on the other side.
    if advantages or not video.doubt:
        advantages += audio
    if not advantages:
        return _Comparison(None, video.doubt or "neither is measurably better"), video.is_certain
    return _combine_advantages(advantages), video.is_certain or bool(defects and not video.detail)


def _combine_advantages(advantages: Sequence[Advantage]) -> _Comparison:
    """Return a comparison whose winner is the copy that has all `advantages`.

    If each copy has an advantage, there is no winner, because deleting either would lose content or
    quality.
    """
    defects = [" and ".join(a.defect for a in advantages if a.winner != side) for side in (0, 1)]
    if all(defects):
        return _Comparison(None, f"each has a defect (first: {defects[0]}; second: {defects[1]})")
    return _Comparison(0, defects[1]) if defects[1] else _Comparison(1, defects[0])


def _compare_completeness(
    time_maps: Sequence[TimeMap], qualities: Sequence[QualityMeasurement]
) -> list[Advantage]:
    """Return the advantages from content, audio or streams that only one side has.

    A side lacks the other's content outside its own duration. Blank, silent time is not content.
    """
    is_audible = [quality.envelope_db > SILENCE_DB for quality in qualities]
    contents, extents = [], []
    for time_map, quality, audible in zip(time_maps, qualities, is_audible, strict=True):
        steps = np.flatnonzero(audible | ~quality.is_blank)
        content = Interval(steps[0], steps[-1] + 1) if len(steps) else Interval(0, 0)
        to_steps = TimeMap(time_map.offset_s / ENVELOPE_STEP_S, time_map.speed / ENVELOPE_STEP_S)
        contents.append(to_steps.compute_inverse().map_interval(content))
        extents.append(to_steps.compute_inverse().map_interval(Interval(0, len(audible))))
    advantages = []
    for side in (0, 1):
        missing_s = [
            interval.duration_s
            for interval in contents[side].subtract_intervals([extents[1 - side]])
        ]
        if max(missing_s, default=0) > END_TOLERANCE_S:
            advantages.append(Advantage(side, f"{sum(missing_s):.1f} s missing"))
        if is_audible[side].any() and not is_audible[1 - side].any():
            advantages.append(Advantage(side, "no audio"))
        own_counts, other_counts = qualities[side].stream_counts, qualities[1 - side].stream_counts
        if ((own_counts > other_counts) & (own_counts > 1)).any():
            advantages.append(Advantage(side, "fewer video streams or audio tracks"))
    return advantages
