"""Builds the `Match` record for the verifications of one copy."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from cliptrace.alignment.audio_timing import get_precise_time_map
from cliptrace.alignment.config import AlignmentConfig
from cliptrace.core.intervals import Interval, merge_intervals
from cliptrace.core.results import AudioEvidence, Intervals, Match, VideoEvidence
from cliptrace.core.search_options import Modality
from cliptrace.verification.records import (
    AudioVerification,
    Difference,
    Verification,
    VideoVerification,
)
from cliptrace.verification.scoring import convert_to_probability

# A match's trace has a value for each step of this length, up to this many.
TRACE_STEP_S = 0.25
MAX_TRACE_STEPS = 240


def rank_verifications(verifications: Iterable[Verification]) -> list[Verification]:
    """Return `verifications` by descending log odds."""
    return sorted(verifications, key=lambda each: -each.log_odds)


def build_match(
    group: Sequence[Verification], differences: Sequence[Difference], config: AlignmentConfig
) -> Match:
    """Build one `Match` from the verifications in `group`.

    `differences` are those of the same reference, and are clipped to the match's query interval.
    """
    ranked = rank_verifications(group)
    video = [each for each in ranked if isinstance(each, VideoVerification)]
    audio = [each for each in ranked if isinstance(each, AudioVerification)]
    margins_s = {Modality.VIDEO: config.same_boundary_s, Modality.AUDIO: 0.0}
    first = min(ranked, key=lambda each: each.interval.start_s - margins_s[each.modality])
    last = max(ranked, key=lambda each: each.interval.end_s + margins_s[each.modality])
    longest = max(audio or ranked, key=lambda each: each.interval.duration_s)
    interval = Interval(first.interval.start_s, last.interval.end_s)
    verified_video, differing_video = _collect_intervals(
        interval, video, differences, Modality.VIDEO
    )
    verified_audio, differing_audio = _collect_intervals(
        interval, audio, differences, Modality.AUDIO
    )
    best_of_each = [*video[:1], *audio[:1]]
    return Match(
        digest=first.digest,
        query_start_s=interval.start_s,
        query_end_s=interval.end_s,
        reference_start_s=max(0.0, get_precise_time_map(first, audio).map_time(interval.start_s)),
        reference_end_s=get_precise_time_map(last, audio).map_time(interval.end_s),
        # Either modality suffices: the match is false only if both are.
        score=1 - math.prod(convert_to_probability(-each.log_odds) for each in best_of_each),
        speed=get_precise_time_map(longest, audio).speed,
        video=_build_video_evidence(video, interval) if video else None,
        audio=_build_audio_evidence(audio, interval) if audio else None,
        doubt=ranked[0].assessment.doubt if ranked[0].log_odds < config.certain_log_odds else "",
        verified_video=verified_video,
        verified_audio=verified_audio,
        differing_video=differing_video,
        differing_audio=differing_audio,
        is_static=bool(video) and all(each.assessment.is_static for each in video),
    )


def _build_video_evidence(ranked: Sequence[VideoVerification], interval: Interval) -> VideoEvidence:
    score, geometry = convert_to_probability(ranked[0].log_odds), ranked[0].geometry
    trace = _resample_trace(ranked, interval)
    return VideoEvidence(score, geometry.flipped, geometry.rotation, geometry.region, trace)


def _build_audio_evidence(ranked: Sequence[AudioVerification], interval: Interval) -> AudioEvidence:
    score = convert_to_probability(ranked[0].log_odds)
    return AudioEvidence(score, ranked[0].pitch_semitones, _resample_trace(ranked, interval))


def _collect_intervals(
    interval: Interval,
    verifications: Sequence[Verification],
    differences: Sequence[Difference],
    modality: Modality,
) -> tuple[Intervals, Intervals]:
    """Return the verified and the differing parts of `interval` in `modality`.

    Windows or programs can disagree, so `verifications` take precedence over `differences` where
    they overlap.
    """
    verified = [part for each in verifications for part in each.verified]
    differing = (
        part
        for difference in differences
        if difference.modality == modality
        for part in difference.interval.subtract_intervals(verified)
    )
    return _merge_to_time_pairs(interval.clip_intervals(verified)), _merge_to_time_pairs(
        interval.clip_intervals(differing)
    )


def _merge_to_time_pairs(intervals: Iterable[Interval]) -> Intervals:
    """Merge `intervals`, and return the result as (start_s, end_s) tuples."""
    return tuple((float(each.start_s), float(each.end_s)) for each in merge_intervals(intervals))


def _resample_trace(verifications: Sequence[Verification], interval: Interval) -> tuple[float, ...]:
    """Return the mean similarity in equal steps of `interval`, and 0 where nothing was compared."""
    count = min(MAX_TRACE_STEPS, max(1, round(interval.duration_s / TRACE_STEP_S)))
    middles_s = interval.start_s + (np.arange(count) + 0.5) * interval.duration_s / count
    trace = np.zeros(count)
    for each in verifications:
        steps = (each.times_s - interval.start_s) * count // interval.duration_s
        used, members = np.unique(
            np.clip(steps, 0, count - 1).astype(np.int64), return_inverse=True
        )
        means = np.bincount(members, each.trace) / np.bincount(members)
        values = np.interp(middles_s, middles_s[used], means) * each.interval.mask_times(middles_s)
        trace = np.maximum(trace, values)
    return tuple(np.minimum(trace, 1).round(2).tolist())
