"""Interval arithmetic on matches: locating their evidence, trimming them and swapping sides."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import starmap

from cliptrace.core.intervals import Interval, TimeMap
from cliptrace.core.results import AudioEvidence, Intervals, Match, VideoEvidence
from cliptrace.core.search_options import Modality


def get_query_interval(match: Match) -> Interval:
    """Return the interval of `match` in query time."""
    return Interval(match.query_start_s, match.query_end_s)


def get_reference_interval(match: Match) -> Interval:
    """Return the interval of `match` in reference time."""
    return Interval(match.reference_start_s, match.reference_end_s)


def compute_time_map(match: Match) -> TimeMap:
    """Return the linear map from query time to reference time through both ends of `match`.

    Its slope differs from `match.speed` if the match contains a freeze or an insertion.
    """
    reference_s = get_reference_interval(match).duration_s
    query_s = get_query_interval(match).duration_s
    speed = reference_s / query_s if reference_s and query_s else match.speed
    return TimeMap.from_point(match.query_start_s, match.reference_start_s, speed)


def get_evidence(match: Match) -> dict[Modality, VideoEvidence | AudioEvidence]:
    """Return the evidence of `match` by modality, omitting a modality that has none."""
    by_modality = {Modality.VIDEO: match.video, Modality.AUDIO: match.audio}
    return {modality: evidence for modality, evidence in by_modality.items() if evidence}


def compute_evidence_intervals(match: Match) -> dict[Modality, Interval]:
    """Return, by modality, the query interval from its first to its last positive trace value.

    A modality whose trace has no positive value gets the whole query interval of `match`.
    """
    query_interval, intervals = get_query_interval(match), {}
    for modality, evidence in get_evidence(match).items():
        intervals[modality] = query_interval
        if indices := [index for index, value in enumerate(evidence.trace) if value > 0]:
            step_s = query_interval.duration_s / len(evidence.trace)
            to_query = TimeMap(query_interval.start_s, step_s)
            intervals[modality] = to_query.map_interval(Interval(indices[0], indices[-1] + 1))
    return intervals


def trim_match(match: Match, interval: Interval, modalities: Iterable[Modality]) -> Match:
    """Return the part of `match` in the query `interval`, with only the evidence of `modalities`.

    If a modality is dropped, the part has the score of the remaining one.
    """
    query_interval, kept_modalities = get_query_interval(match), set(modalities)

    def trim_trace(trace: tuple[float, ...]) -> tuple[float, ...]:
        """Return the values of `trace` within `interval`, and at least one."""
        rate_hz = len(trace) / query_interval.duration_s
        indices = TimeMap.from_point(query_interval.start_s, 0, rate_hz).map_interval(interval)
        start = round(indices.start_s)
        return trace[start : max(round(indices.end_s), start + 1)]

    video = match.video if Modality.VIDEO in kept_modalities else None
    audio = match.audio if Modality.AUDIO in kept_modalities else None
    scores = [evidence.score for evidence in (video, audio) if evidence]
    reference_interval = compute_time_map(match).map_interval(interval)
    return replace(
        match,
        query_start_s=interval.start_s,
        query_end_s=interval.end_s,
        reference_start_s=reference_interval.start_s,
        reference_end_s=reference_interval.end_s,
        score=match.score if len(scores) == len(get_evidence(match)) else max(scores),
        video=video and replace(video, trace=trim_trace(video.trace)),
        audio=audio and replace(audio, trace=trim_trace(audio.trace)),
        verified_video=_clip_intervals(match.verified_video, interval) if video else (),
        verified_audio=_clip_intervals(match.verified_audio, interval) if audio else (),
        differing_video=_clip_intervals(match.differing_video, interval),
        differing_audio=_clip_intervals(match.differing_audio, interval),
    )


def swap_sides(match: Match, query_digest: str) -> Match:
    """Return `match` with query and reference exchanged, so that it refers to `query_digest`.

    The geometry and the pitch shift in its evidence are not inverted.
    """
    time_map = compute_time_map(match)

    def map_intervals(intervals: Intervals) -> Intervals:
        return tuple(
            (time_map.map_time(start_s), time_map.map_time(end_s)) for start_s, end_s in intervals
        )

    return replace(
        match,
        digest=query_digest,
        query_start_s=match.reference_start_s,
        query_end_s=match.reference_end_s,
        reference_start_s=match.query_start_s,
        reference_end_s=match.query_end_s,
        speed=1 / match.speed,
        verified_video=map_intervals(match.verified_video),
        verified_audio=map_intervals(match.verified_audio),
        differing_video=map_intervals(match.differing_video),
        differing_audio=map_intervals(match.differing_audio),
    )


def compute_covered_fraction(intervals: Iterable[Interval], duration_s: float) -> float:
    """Return the fraction of [0, `duration_s`] that the union of `intervals` covers."""
    return Interval(0, duration_s).measure_coverage_s(intervals) / duration_s if duration_s else 0.0


def _clip_intervals(intervals: Intervals, bounds: Interval) -> Intervals:
    """Return the parts of `intervals` that lie within `bounds`."""
    parts = bounds.clip_intervals(starmap(Interval, intervals))
    return tuple((part.start_s, part.end_s) for part in parts)
