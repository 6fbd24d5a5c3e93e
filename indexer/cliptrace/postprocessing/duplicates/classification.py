"""Decides the relation of two references from the verified intervals of their matches."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from cliptrace.core.arrays import Array
from cliptrace.core.intervals import Interval, merge_intervals
from cliptrace.core.quality import ENVELOPE_STEP_S, SILENCE_DB, QualityMeasurement
from cliptrace.core.records import Reference
from cliptrace.core.results import Intervals, Match
from cliptrace.postprocessing.duplicates.ranking import MeasurementLoader
from cliptrace.postprocessing.duplicates.records import Relation
from cliptrace.postprocessing.match_intervals import (
    compute_covered_fraction,
    compute_time_map,
    get_evidence,
    get_query_interval,
    trim_match,
)

# The fraction from which a file counts as fully covered. Leaders, fades and end cards never match.
MIN_FULL_COVERAGE = 0.9
# Two files that agree for less than this fraction of either are not variants of one video.
MIN_VARIANT_COVERAGE = 0.5
# A longer difference inside two files makes them variants.
MAX_DIFFERENCE_S = 1.0
# A decoding error corrupts the video until the next keyframe, which is assumed to be this close.
MAX_CORRUPTION_S = 12.0
# Audio that is this far above silence cannot have become silent by re-encoding.
AUDIBLE_DB = SILENCE_DB + 25
# Unverified audio is a different recording if its envelope varies by this much and correlates less.
MIN_ENVELOPE_DEVIATION_DB, MIN_ENVELOPE_CORRELATION = 2.0, 0.6


@dataclass(frozen=True)
class Classification:
    """The relation of two references, and the verified fraction of the first and of the second."""

    relation: Relation
    fractions: tuple[float, float]
    is_second_contained: bool = False
    difference: str = ""


def classify_pair(
    first: Reference,
    second: Reference,
    matches: Sequence[Match],
    load_measurement: MeasurementLoader | None,
) -> Classification:
    """Return the relation of `first`, the query of `matches`, to `second`, their reference.

    Without `load_measurement`, compute only the fractions, and return `share_a_part`.
    """
    matches = [_clip_match(match, second.duration) for match in matches]
    verified = _map_intervals(matches, _get_verified_intervals)
    fractions = (
        compute_covered_fraction(verified[0], first.duration),
        compute_covered_fraction(verified[1], second.duration),
    )
    partial = Classification(Relation.SHARE_A_PART, fractions)
    if load_measurement is None or max(fractions) < MIN_VARIANT_COVERAGE:
        return partial
    sides = [_Side(reference, load_measurement(reference.digest)) for reference in (first, second)]
    has_video = bool(first.width and second.width)
    # Two videos that have only their audio in common, such as a song, are not one video.
    video_matches = [match for match in matches if match.video or not has_video]
    if not video_matches:
        return partial
    if (
        has_video
        and all(match.is_static for match in video_matches)
        and any(side.is_audible for side in sides)
    ):
        agreed = _map_intervals(matches, lambda match: _build_intervals(match.verified_audio))
        if min(len(intervals) for intervals in agreed) == 0:
            return partial
        neutral = [side.silent_intervals for side in sides]
    else:
        agreed = _map_intervals(video_matches, _get_agreeing_intervals)
        neutral = [side.blank_intervals if has_video else side.silent_intervals for side in sides]
    corrupt = _find_corrupt_gaps(sides, matches, agreed)
    covered = [
        _bridge_gaps([*agreed[i], *corrupt[i]], neutral[i], sides[i].interval) for i in (0, 1)
    ]
    coverage = [compute_covered_fraction(covered[i], sides[i].reference.duration) for i in (0, 1)]
    if bool(first.width) == bool(second.width) and min(coverage) >= MIN_VARIANT_COVERAGE:
        difference = _describe_edit(sides, covered)
        extents = [
            compute_covered_fraction([intervals[0] | intervals[-1]], sides[i].reference.duration)
            for i, intervals in enumerate(covered)
        ]
        if min(extents) >= MIN_FULL_COVERAGE:
            if difference := difference or _describe_audio_difference(
                sides, video_matches, corrupt[0]
            ):
                return Classification(Relation.VARIANT, fractions, difference=difference)
            if min(coverage) >= MIN_FULL_COVERAGE:
                return Classification(Relation.SAME_VIDEO, fractions)
    # A video is not contained in an audio file.
    is_contained = [
        coverage[i] >= MIN_FULL_COVERAGE
        and bool(sides[1 - i].reference.width or not sides[i].reference.width)
        for i in (0, 1)
    ]
    if any(is_contained):
        return Classification(Relation.CONTAINED_IN, fractions, not is_contained[0])
    return partial


@dataclass(frozen=True)
class _Side:
    """One reference of a pair, with its quality measurement if it has one."""

    reference: Reference
    measurement: QualityMeasurement | None

    @property
    def interval(self) -> Interval:
        return Interval(0, self.reference.duration)

    @property
    def is_audible(self) -> bool:
        if self.measurement is None:
            return self.reference.has_sound
        return bool((self.measurement.envelope_db > SILENCE_DB).any())

    @property
    def silent_intervals(self) -> list[Interval]:
        return _find_runs(self.measurement.envelope_db <= AUDIBLE_DB) if self.measurement else []

    @property
    def blank_intervals(self) -> list[Interval]:
        return _find_runs(self.measurement.is_blank) if self.measurement else []


def _clip_match(match: Match, reference_duration_s: float) -> Match:
    """Return `match` trimmed to the reference's duration.

    The part beyond the reference's ends counts as neither verified nor different.
    """
    to_query = compute_time_map(match).compute_inverse()
    common = to_query.map_interval(Interval(0, reference_duration_s)) & get_query_interval(match)
    return trim_match(match, common, get_evidence(match)) if common.duration_s else match


def _build_intervals(bounds_s: Intervals) -> list[Interval]:
    return [Interval(start_s, end_s) for start_s, end_s in bounds_s]


def _get_verified_intervals(match: Match) -> list[Interval]:
    """Return the verified query intervals of `match`, or its whole interval if none were stored."""
    return _build_intervals(match.verified_video + match.verified_audio) or [
        get_query_interval(match)
    ]


def _get_agreeing_intervals(match: Match) -> list[Interval]:
    """Return the verified query intervals of `match`, minus those in which the video differs."""
    differing = _build_intervals(match.differing_video)
    return [
        remainder
        for interval in _get_verified_intervals(match)
        for remainder in interval.subtract_intervals(differing)
    ]


def _map_intervals(
    matches: Sequence[Match], select: Callable[[Match], list[Interval]]
) -> tuple[list[Interval], list[Interval]]:
    """Return the union of the selected intervals, in the query's time and in the reference's."""
    selected = [
        (compute_time_map(match), interval) for match in matches for interval in select(match)
    ]
    return (
        merge_intervals(interval for _, interval in selected),
        merge_intervals(time_map.map_interval(interval) for time_map, interval in selected),
    )


def _find_runs(is_set: Array) -> list[Interval]:
    """Return the intervals in which a sequence with one value per `ENVELOPE_STEP_S` is true."""
    edges_s = np.flatnonzero(np.diff(is_set, prepend=False, append=False)) * ENVELOPE_STEP_S
    return [Interval(start_s, end_s) for start_s, end_s in edges_s.reshape(-1, 2).tolist()]


def _bridge_gaps(
    agreed: Iterable[Interval], neutral: Sequence[Interval], extent: Interval
) -> list[Interval]:
    """Return the union of `agreed` and its short gaps within `extent`.

    A gap is filled if at most `MAX_DIFFERENCE_S` of its duration lies outside `neutral`. A gap at
    either end of `extent` must also overlap `neutral`.
    """
    intervals = merge_intervals(agreed)
    for gap in extent.subtract_intervals(intervals):
        is_inner = extent.start_s < gap.start_s and gap.end_s < extent.end_s
        neutral_s = gap.measure_coverage_s(neutral)
        if (is_inner or neutral_s) and gap.duration_s - neutral_s <= MAX_DIFFERENCE_S:
            intervals.append(gap)
    return merge_intervals(intervals)


def _find_corrupt_gaps(
    sides: Sequence[_Side], matches: Sequence[Match], agreed: Sequence[list[Interval]]
) -> tuple[list[Interval], list[Interval]]:
    """Return, in the time of each side, the gaps in `agreed` that start at a decoding error."""
    to_second = compute_time_map(
        max(matches, key=lambda match: get_query_interval(match).duration_s)
    )
    gaps: tuple[list[Interval], list[Interval]] = [], []
    for index, (side, to_other) in enumerate(
        zip(sides, (to_second, to_second.compute_inverse()), strict=True)
    ):
        times_s = side.measurement.damage_times_s if side.measurement else np.zeros(0)
        for gap in side.interval.subtract_intervals(agreed[index]) if len(times_s) else ():
            is_near = np.abs(times_s - gap.start_s) <= 2 * MAX_DIFFERENCE_S
            if gap.duration_s <= MAX_CORRUPTION_S and is_near.any():
                gaps[index].append(gap)
                gaps[1 - index].append(to_other.map_interval(gap))
    return gaps


def _describe_edit(sides: Sequence[_Side], covered: Sequence[list[Interval]]) -> str:
    """Return a message with the duration for which the two files differ.

    Return "" if the duration is at most `MAX_DIFFERENCE_S`. The duration includes the inner gaps of
    `covered`, and each end at which both files have more than `MAX_DIFFERENCE_S` of unmatched
    content.
    """
    inner_s = max(
        sum(gap.duration_s for gap in (intervals[0] | intervals[-1]).subtract_intervals(intervals))
        for intervals in covered
    )
    head_s = min(intervals[0].start_s for intervals in covered)
    tail_s = min(side.interval.end_s - c[-1].end_s for side, c in zip(sides, covered, strict=True))
    duration_s = inner_s + sum(end_s for end_s in (head_s, tail_s) if end_s > MAX_DIFFERENCE_S)
    return f"They differ for {duration_s:.1f} s." if duration_s > MAX_DIFFERENCE_S else ""


def _describe_audio_difference(
    sides: Sequence[_Side], matches: Sequence[Match], corrupt: Sequence[Interval]
) -> str:
    """Return a sentence on how the audio differs outside `corrupt`, or "" if it does not.

    A file that is silent throughout counts as lacking the audio, not as differing in it.
    """
    if not all(side.is_audible for side in sides):
        return ""
    differing = [
        interval for match in matches for interval in _build_intervals(match.differing_audio)
    ]
    first, second = (side.measurement for side in sides)
    if first and second:
        differing += [
            interval for match in matches for interval in _compare_envelopes(match, first, second)
        ]
    durations_s = [
        remainder.duration_s
        for interval in merge_intervals(differing)
        for remainder in interval.subtract_intervals(corrupt)
    ]
    if max(durations_s, default=0) <= MAX_DIFFERENCE_S:
        return ""
    if not any(match.verified_audio for match in matches):
        return "Their audio differs throughout."
    return f"Their audio differs for {sum(durations_s):.1f} s."


def _compare_envelopes(
    match: Match, first: QualityMeasurement, second: QualityMeasurement
) -> list[Interval]:
    """Return the query intervals of `match` in which the loudness envelopes differ.

    Return the whole query interval if `match` has no verified audio and the envelopes are
    uncorrelated. Otherwise, return the intervals in which one file is silent and the other is
    audible.
    """
    times_s = (np.arange(len(first.envelope_db)) + 0.5) * ENVELOPE_STEP_S
    indices = (compute_time_map(match).map_time(times_s) / ENVELOPE_STEP_S).astype(int)
    levels_db = np.array([first.envelope_db, second.envelope_db.take(indices, mode="clip")], float)
    is_inside = get_query_interval(match).mask_times(times_s)
    inside_db = np.maximum(levels_db[:, is_inside], SILENCE_DB)
    if (
        not match.verified_audio
        and inside_db.size
        and inside_db.std(axis=1).min() > MIN_ENVELOPE_DEVIATION_DB
        and np.corrcoef(inside_db)[0, 1] < MIN_ENVELOPE_CORRELATION
    ):
        return [get_query_interval(match)]
    loud = _find_runs(levels_db.max(axis=0) > AUDIBLE_DB)
    silent = _find_runs(is_inside & (levels_db.min(axis=0) <= SILENCE_DB))
    return [interval for interval in silent if interval.measure_coverage_s(loud) > MAX_DIFFERENCE_S]
