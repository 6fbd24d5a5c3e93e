"""Removes a reference's excluded intervals from its matches."""

from collections.abc import Sequence

from cliptrace.core.intervals import Interval, merge_intervals
from cliptrace.core.records import Exclusion
from cliptrace.core.results import Match
from cliptrace.core.search_options import Modality
from cliptrace.postprocessing.match_intervals import (
    compute_evidence_intervals,
    compute_time_map,
    trim_match,
)

# The boundaries of exclusions and of matches are both inexact. A remnant shorter than this is
# attributed to that error, and is not reported as a copy.
MIN_REMNANT_S = 1.5


def apply_exclusions(match: Match, exclusions: Sequence[Exclusion]) -> list[Match]:
    """Return the parts of `match` that lie outside `exclusions`, in query order.

    A part continues for as long as either modality has evidence that is not excluded.
    """
    to_query = compute_time_map(match).compute_inverse()
    evidence_intervals = compute_evidence_intervals(match)
    remaining: dict[Modality, list[Interval]] = {}
    for modality, interval in evidence_intervals.items():
        excluded = [
            to_query.map_interval(Interval(exclusion.start, exclusion.end))
            for exclusion in exclusions
            if exclusion.modality in (modality, Modality.BOTH)
        ]
        remaining[modality] = [
            remnant
            for remnant in interval.subtract_intervals(excluded)
            if remnant == interval or remnant.duration_s >= MIN_REMNANT_S
        ]
    if all(remaining[modality] == [interval] for modality, interval in evidence_intervals.items()):
        return [match]
    parts = []
    for interval in merge_intervals(each for remnants in remaining.values() for each in remnants):
        modalities = [each for each in remaining if interval.measure_coverage_s(remaining[each])]
        parts.append(trim_match(match, interval, modalities))
    return parts
