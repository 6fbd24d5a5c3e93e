"""Converts the selected matches of a query to the `RunMatch` records that a user sees."""

import math

from cliptrace.core.formatting import describe_edits
from cliptrace.core.records import Reference, RunMatch
from cliptrace.core.results import Intervals, Match, SearchResult
from cliptrace.core.search_options import Modality, SearchOptions
from cliptrace.postprocessing.match_selection import MatchSelection

# A modality is reported as replaced if it differs for this fraction of the match.
MIN_DIFFERING_FRACTION = 0.5


def build_run_matches(
    selection: MatchSelection, options: SearchOptions, result: SearchResult | None
) -> tuple[RunMatch, ...]:
    """Return the matches that reach the threshold and `options.min_duration`, best first.

    `result` describes the whole query. It is None for a stream, whose matches therefore have no
    `query_share` and report no removed or replaced modality.
    """
    run_matches = [
        _build_run_match(match, selection, options.modality, result)
        for match in selection.matches
        if match.score >= selection.threshold
        and round_seconds(match.query_end_s - match.query_start_s) >= options.min_duration
    ]
    return tuple(sorted(run_matches, key=lambda match: -match.score))


def round_seconds(value_s: float) -> float:
    """Return `value_s` rounded to milliseconds, the precision of a run's times."""
    return round(float(value_s), 3)


def _build_run_match(
    match: Match, selection: MatchSelection, modality: Modality, result: SearchResult | None
) -> RunMatch:
    """Return `match` with rounded times, its reference's label, its shares and its edits."""
    reference = selection.references[match.digest]
    shared_by = [
        selection.references[digest].label for digest in selection.shared_by.get(match, ())
    ]
    query_s = _sum_durations((*match.verified_video, *match.verified_audio))
    verified_fraction = query_s / (match.query_end_s - match.query_start_s)
    reference_s = verified_fraction * (match.reference_end_s - match.reference_start_s)
    edits = describe_edits(match)
    # A modality without evidence is an edit only if the search compared it.
    if result and modality == Modality.BOTH and not reference.exclusions:
        edits += _describe_missing_modality(match, reference, result)
    return RunMatch(
        reference=reference.label,
        query_start=round_seconds(match.query_start_s),
        query_end=round_seconds(match.query_end_s),
        reference_start=round_seconds(match.reference_start_s),
        reference_end=round_seconds(min(match.reference_end_s, reference.duration)),
        score=float(match.score),
        speed=round(float(match.speed), 4),
        video=match.video,
        audio=match.audio,
        query_share=_compute_fraction(query_s, result.query.duration_s) if result else None,
        reference_share=_compute_fraction(reference_s, reference.duration),
        edits=tuple(edits),
        doubt=match.doubt,
        shared=bool(shared_by),
        shared_by=tuple(sorted(shared_by, key=lambda label: (label.name, label.id))),
    )


def _describe_missing_modality(
    match: Match, reference: Reference, result: SearchResult
) -> list[str]:
    """Return the edit that names a modality which `reference` has and the copy lacks, if any."""
    query = result.query
    min_differing_s = MIN_DIFFERING_FRACTION * (match.query_end_s - match.query_start_s)
    if reference.has_sound and not match.audio:
        if not query.has_sound and not query.is_partial:
            return ["sound removed"]
        if _sum_durations(match.differing_audio) >= min_differing_s:
            return ["sound replaced" if result.gaps.has_audio else "sound removed"]
    if reference.width and not match.video:
        if not query.width and not query.is_partial:
            return ["picture removed"]
        if _sum_durations(match.differing_video) >= min_differing_s:
            return ["picture replaced"]
    return []


def _sum_durations(intervals: Intervals) -> float:
    """Return the duration of the union of `intervals`, in seconds."""
    total_s, covered_until_s = 0.0, -math.inf
    for start_s, end_s in sorted(intervals):
        total_s += max(0.0, end_s - max(start_s, covered_until_s))
        covered_until_s = max(covered_until_s, end_s)
    return total_s


def _compute_fraction(part_s: float, total_s: float) -> float:
    """Return `part_s / total_s` within [0, 1] and to four decimals, or 0 if `total_s` is 0."""
    return round(min(1.0, max(0.0, float(part_s) / total_s)), 4) if total_s else 0.0
