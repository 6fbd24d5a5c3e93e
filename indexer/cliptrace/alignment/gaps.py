"""Limits the time that a match covers without either modality having verified it."""

from collections.abc import Iterator, Sequence

from cliptrace.core.intervals import Interval, merge_intervals
from cliptrace.verification.records import Verification
from cliptrace.verification.segmentation import split_intervals


def split_group_at_gaps(
    group: Sequence[Verification], min_part_s: float, max_blank_edge_s: float
) -> Iterator[list[Verification]]:
    """Split `group` at unverified gaps, and yield the verifications of each part.

    Each part has at most `MAX_UNVERIFIED_S` of gaps. If there are several parts, those with less
    than `min_part_s` of evidence are dropped. Blank time at a part's start or end is trimmed to
    `max_blank_edge_s`.
    """
    verified, informative = _collect_verified_intervals(group)
    parts = split_intervals(verified)
    for intervals in parts:
        hull = intervals[0] | intervals[-1]
        evidence = hull.clip_intervals(informative)
        if not evidence or (len(parts) > 1 and hull.measure_coverage_s(evidence) < min_part_s):
            continue
        hull &= (evidence[0] | evidence[-1]).add_margin(max_blank_edge_s)
        if restricted := [part for each in group if (part := each.restrict_interval(hull))]:
            yield restricted


def _collect_verified_intervals(
    group: Sequence[Verification],
) -> tuple[list[Interval], list[Interval]]:
    """Return the verified intervals of `group`, and their non-blank parts.

    A part is non-blank if at least one modality is not blank. A blank interval counts as verified
    only if every modality in `group` verified it: silence in both query and reference does not
    verify a cutaway, and black frames do not verify different speech.
    """
    informative = merge_intervals(
        part
        for each in group
        for interval in each.verified
        for part in interval.subtract_intervals(each.blank)
    )
    blank = merge_intervals(interval for each in group for interval in each.blank)
    for modality in {each.modality for each in group}:
        verified = [i for each in group if each.modality == modality for i in each.verified]
        blank = [part for interval in blank for part in interval.clip_intervals(verified)]
    return merge_intervals([*informative, *blank]), informative
