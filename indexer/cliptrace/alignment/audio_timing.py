"""Corrects the time map of video by that of its audio, which is the more precise."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from cliptrace.alignment.config import AlignmentConfig
from cliptrace.core.intervals import TimeMap
from cliptrace.core.search_options import Modality
from cliptrace.verification.records import Verification


def retime_ambiguous_video(
    verification: Verification, ranked: Iterable[Verification], config: AlignmentConfig
) -> Verification:
    """Return an ambiguous video `verification` with the time map of overlapping audio.

    This applies if the time offset or the speed is ambiguous, and a convincing audio verification
    in `ranked` covers more than `config.min_audio_coverage` of the interval. The time map is
    verified only within the audio's interval, so the result is restricted to that interval plus a
    margin of `config.max_skip_s`. Otherwise, return `verification` unchanged.
    """
    assessment, interval = verification.assessment, verification.interval
    has_uncertain_speed = (
        assessment.is_same_scene
        and verification.time_map.speed != 1
        and not assessment.is_unambiguous
    )
    if not (assessment.is_ambiguous or has_uncertain_speed):
        return verification

    def is_accompanying(audio: Verification) -> bool:
        overlap_s = (audio.interval & interval).duration_s
        return audio.is_convincing and overlap_s > config.min_audio_coverage * interval.duration_s

    if not (audio := _find_audio_verification(ranked, is_accompanying)):
        return verification
    retimed = replace(verification, time_map=audio.time_map)
    return (
        retimed.restrict_interval(interval & audio.interval.add_margin(config.max_skip_s))
        or verification
    )


def get_precise_time_map(verification: Verification, ranked: Iterable[Verification]) -> TimeMap:
    """Return the time map of `verification`, or of aligned audio if it is imprecise video.

    The audio is the first audio verification in `ranked` with the same alignment. If there is none,
    return the time map of `verification`.
    """
    if not verification.assessment.is_imprecise:
        return verification.time_map
    return (
        _find_audio_verification(ranked, verification.has_same_alignment) or verification
    ).time_map


def _find_audio_verification(
    ranked: Iterable[Verification], is_eligible: Callable[[Verification], bool]
) -> Verification | None:
    """Return the first audio verification in `ranked` satisfying `is_eligible`, or None."""
    return next((v for v in ranked if v.modality == Modality.AUDIO and is_eligible(v)), None)
