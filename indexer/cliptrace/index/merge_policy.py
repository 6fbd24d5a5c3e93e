"""The merge policy: a pure function of segment sizes, tombstone ages and a byte budget."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

# A merge needs as much free disk space as it writes, and a delete rewrites a whole segment.
MAX_SEGMENT_BYTES = 4 << 30
# A merge must grow its largest input by this factor, so a posting is rewritten only a logarithmic
# number of times. Higher means less rewriting, and more segments for each search to visit.
MIN_GROWTH_FACTOR = 1.5
# Merging fewer segments than this saves a search less than it costs.
MIN_INPUTS = 3
# Once this many segments are small enough to merge, the budget is ignored; otherwise they would
# accumulate where no caller has a large budget. Higher forces fewer merges, but each segment slows
# a search by 2%.
FORCED_MERGE_SEGMENT_COUNT = 10

# A caller's merge budget: a base number of bytes, plus this many for each byte of fingerprints that
# it added. Computing a byte takes about 1,000 times as long as merging it.
BASE_BUDGET_BYTES = 32 << 20
BUDGET_PER_ADDED_BYTE = 128

# A segment up to this size is rewritten as soon as a reference is deleted from it. A larger one
# waits for the delay, so that one rewrite serves many deletes, and then for a sufficient budget,
# but not past the deadline.
IMMEDIATE_PURGE_BYTES = 256 << 20
PURGE_DELAY_S = 3600.0
PURGE_DEADLINE_S = 24 * 3600.0


@dataclass(frozen=True)
class SegmentStats:
    """A segment's size, and the age of its oldest tombstone, which is None if it has none."""

    id: str
    size_bytes: int
    tombstone_age_s: float | None = None


def select_next_merge(
    segments: Sequence[SegmentStats], budget_bytes: float = math.inf, *, purge: bool = False
) -> tuple[str, ...]:
    """Return the ids of the segments to merge next, or an empty tuple.

    The total size of the selected segments exceeds `budget_bytes` only if the merge cannot be
    deferred any longer. With `purge`, every segment that has a tombstone is due for a rewrite.
    """
    by_size = sorted(segments, key=lambda segment: (segment.size_bytes, segment.id))
    due = [segment for segment in by_size if _is_purge_due(segment, budget_bytes, purge)]
    selected = due[:1] or _select_tier(by_size, budget_bytes)
    small_count = sum(MIN_INPUTS * segment.size_bytes <= MAX_SEGMENT_BYTES for segment in by_size)
    if not selected and small_count >= FORCED_MERGE_SEGMENT_COUNT:
        selected = _select_tier(by_size, math.inf)
    return tuple(segment.id for segment in selected)


def _is_purge_due(segment: SegmentStats, budget_bytes: float, purge: bool) -> bool:
    """Return whether `segment` must be rewritten now to remove its deleted references."""
    if segment.tombstone_age_s is None:
        return False
    if purge or segment.size_bytes <= IMMEDIATE_PURGE_BYTES:
        return True
    wait_s = PURGE_DELAY_S if segment.size_bytes <= budget_bytes else PURGE_DEADLINE_S
    return segment.tombstone_age_s >= wait_s


def _select_tier(by_size: Sequence[SegmentStats], budget_bytes: float) -> Sequence[SegmentStats]:
    """Return the longest prefix of `by_size` that qualifies for a merge, possibly empty.

    The prefix has at least `MIN_INPUTS` segments. Its total size is at least `MIN_GROWTH_FACTOR`
    times that of its largest segment, and at most `budget_bytes` and `MAX_SEGMENT_BYTES`.
    """
    tier: Sequence[SegmentStats] = ()
    total_bytes = 0
    for count, largest in enumerate(by_size, start=1):
        total_bytes += largest.size_bytes
        if total_bytes > min(budget_bytes, MAX_SEGMENT_BYTES):
            break
        if count >= MIN_INPUTS and total_bytes >= MIN_GROWTH_FACTOR * largest.size_bytes:
            tier = by_size[:count]
    return tier
