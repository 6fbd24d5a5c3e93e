"""Nearest-neighbor search over the inverted lists of a snapshot.

Every decision uses counts over the live postings of all segments, and ties are kept or dropped
together. So results do not depend on the assignment of references to segments or of segments to
shards, nor on deleted references that a segment still contains.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from cliptrace.core.arrays import Array
from cliptrace.index.list_scan import locate_lists, select_near_postings
from cliptrace.index.posting_owners import find_posting_owners
from cliptrace.index.segment import PAYLOAD_WIDTHS, TICK_S, Modality, Segment, open_segment
from cliptrace.index.shards import AllReduce, Segments

# The number of descriptors searched at once, which bounds the distances held in memory.
BATCH_SIZE = 1024
# Up to this collection size, a search's budget bounds its time. Beyond it, list sizes are scaled
# down to this size, or eventually every list would exceed the budget. Time then grows with size.
MAX_UNSCALED_HOURS = 1600.0
# A search without a quota takes this many descriptors at once, reads at most this many postings
# for each, and ends after this many hits. The three bound its memory.
EXHAUSTIVE_BATCH_SIZE = 16
EXHAUSTIVE_POSTINGS = 200_000
EXHAUSTIVE_HITS = 400_000

# Returns the uint8 distances from a batch of descriptors to the codes that they probe, list after
# list. Its arguments are the batch's query rows, a segment's codes, and each probe's row range.
DistanceFunction = Callable[[Array, Array, Array], Array]
# One segment's hits, in the order of the fields of `Hits`.
_Columns = tuple[Array, Array, Array, Array, Array, Array, Array]


@dataclass(frozen=True)
class SearchBudget:
    """The limits of a search for each descriptor.

    Lists are read nearest first, up to `max_postings` in total, and any longer list is skipped. The
    hits at distance d are kept if at most `quota[d]` hits are within d; `quota` must not increase
    with d, and distances past its end are not hits. A descriptor is saturated if the quota drops a
    hit within `near_distance`, or if the limits leave it no hit at all.
    """

    max_postings: int
    quota: Array
    near_distance: int = 0


@dataclass(frozen=True)
class Hits:
    """Postings near query descriptors; each array has one row per hit.

    `descriptor` is the row in the query, `reference` an index for `Index.get_digest`, `rank` the
    number of that descriptor's hits at the same or a smaller distance, and `list_size` the number
    of live postings of its word, scaled down in a collection of more than `MAX_UNSCALED_HOURS`.
    """

    descriptor: Array
    reference: Array
    time_s: Array
    distance: Array
    rank: Array
    list_size: Array
    payload: Array


class Index:
    """The live references of some segments, indexed consecutively across the segments.

    References whose digests are in `ignored` count as deleted. If the segments are one shard of a
    collection, `all_reduce` sums counts over all shards. `hours` is the duration of the whole
    collection; the attribute is capped at `MAX_UNSCALED_HOURS`.
    """

    def __init__(
        self,
        entries: Segments,
        ignored: frozenset[str],
        hours: float = 0.0,
        all_reduce: AllReduce = np.asarray,
    ) -> None:
        self.all_reduce = all_reduce
        self.hours = min(hours, MAX_UNSCALED_HOURS)
        self._list_size_divisor = max(1.0, hours / MAX_UNSCALED_HOURS)
        self._segments = _open_segments(tuple(entry.path for entry in entries))
        self._deleted_ticks = [
            _find_deleted_ticks(segment, entry.deleted | ignored)
            for segment, entry in zip(self._segments, entries, strict=True)
        ]
        reference_counts = [len(segment.digests) for segment in self._segments]
        self._first_references = np.cumsum([0, *reference_counts])

    def get_digest(self, reference: int) -> str:
        """Return the digest of the reference with the index `reference`."""
        segment_index = np.searchsorted(self._first_references, reference, side="right") - 1
        digests = self._segments[segment_index].digests
        return str(digests[reference - self._first_references[segment_index]].decode())

    def find_hits(
        self,
        modality: Modality,
        words: Array,
        compute_distances: DistanceFunction,
        budget: SearchBudget,
    ) -> tuple[Hits, Array]:
        """Return the hits of the query descriptors within `budget`, and a saturation mask.

        `words` is uint32 (n, probes): the words that each descriptor probes. The mask is bool (n,),
        and is True for each saturated descriptor.
        """
        columns, saturated = self._search_segments(
            modality, words, np.arange(len(words)), compute_distances, budget
        )
        return _concatenate_hits(modality, columns), saturated

    def find_hits_exhaustively(
        self,
        modality: Modality,
        words: Array,
        compute_distances: DistanceFunction,
        max_distance: int,
        mask: Array,
    ) -> Hits:
        """Return every hit within `max_distance` of the descriptors in `mask`, with no quota.

        Once the hit count reaches `EXHAUSTIVE_HITS`, the remaining descriptors are skipped.
        Descriptors are searched in a fixed pseudorandom order, so that the searched subset is
        distributed over the whole query.
        """
        budget = SearchBudget(EXHAUSTIVE_POSTINGS, np.full(max_distance + 1, EXHAUSTIVE_POSTINGS))
        order = np.random.default_rng(0).permutation(np.flatnonzero(mask))
        columns: list[_Columns] = []
        hit_count = 0
        for start in range(0, len(order), EXHAUSTIVE_BATCH_SIZE):
            rows = order[start : start + EXHAUSTIVE_BATCH_SIZE]
            batch, _ = self._search_segments(modality, words[rows], rows, compute_distances, budget)
            columns += batch
            hit_count += int(self.all_reduce(np.array([sum(len(part[0]) for part in batch)]))[0])
            if hit_count >= EXHAUSTIVE_HITS:
                break
        return _concatenate_hits(modality, columns)

    def _search_segments(
        self,
        modality: Modality,
        words: Array,
        query_rows: Array,
        compute_distances: DistanceFunction,
        budget: SearchBudget,
    ) -> tuple[list[_Columns], Array]:
        """Return each segment's hit columns, and a bool mask of the saturated descriptors.

        `query_rows[i]` is the index of the query descriptor that probes `words[i]`.
        """
        segment_lists = [segment.lists[modality] for segment in self._segments]
        shard_sizes = np.zeros(words.shape, np.int64)
        ranges = [
            locate_lists(
                words,
                lists.word_bitmap,
                lists.bitmap_ranks,
                lists.list_offsets,
                lists.payload,
                deleted_ticks,
                shard_sizes,
            )
            for lists, deleted_ticks in zip(segment_lists, self._deleted_ticks, strict=True)
        ]
        sizes = self.all_reduce(shard_sizes) / self._list_size_divisor
        is_short = sizes <= budget.max_postings
        is_skipped = ~is_short | (np.cumsum(sizes * is_short, axis=1) > budget.max_postings)
        counts = np.zeros((len(sizes), len(budget.quota)), np.int32)
        segment_hits = []
        for lists, deleted_ticks, segment_ranges in zip(
            segment_lists, self._deleted_ticks, ranges, strict=True
        ):
            segment_ranges[is_skipped] = 0
            batches = [np.empty((0, 4), np.int64)]
            for start in range(0, len(words), BATCH_SIZE):
                rows = slice(start, start + BATCH_SIZE)
                distances = compute_distances(query_rows[rows], lists.codes, segment_ranges[rows])
                near = select_near_postings(
                    distances,
                    segment_ranges[rows],
                    lists.payload,
                    deleted_ticks,
                    budget.quota,
                    counts[rows],
                )
                near[:, 0] += start
                batches.append(near)
            segment_hits.append(np.concatenate(batches))
        ranks = np.cumsum(self.all_reduce(counts), axis=1)
        columns = []
        for segment, first_reference, near in zip(
            self._segments, self._first_references, segment_hits, strict=False
        ):
            near = near[ranks[near[:, 0], near[:, 3]] <= budget.quota[near[:, 3]]]
            descriptor, probe, posting, distance = near.T
            payload = segment.lists[modality].payload.take(posting, axis=0)
            owner = find_posting_owners(segment.first_ticks, payload)
            time_s = (payload[:, 0] - segment.first_ticks[owner]) * TICK_S
            rank, size = ranks[descriptor, distance], sizes[descriptor, probe]
            row = query_rows[descriptor]
            columns.append((row, owner + first_reference, time_s, distance, rank, size, payload))
        return columns, _mask_saturated_descriptors(ranks, is_short[:, 0], budget)


def _mask_saturated_descriptors(
    ranks: Array, is_nearest_list_read: Array, budget: SearchBudget
) -> Array:
    """Return a bool mask (n,) of the saturated descriptors, as `SearchBudget` defines them.

    `ranks` (n, distances) is each descriptor's cumulative hit count by distance.
    """
    is_dropped = ranks > budget.quota
    has_hit = ((ranks > 0) & ~np.logical_or.accumulate(is_dropped, axis=1)).any(axis=1)
    is_limited = is_dropped.any(axis=1) | ~is_nearest_list_read
    is_near_hit_dropped = is_dropped[:, : budget.near_distance + 1].any(axis=1)
    return np.asarray(is_near_hit_dropped | (is_limited & ~has_hit))


def _concatenate_hits(modality: Modality, parts: Sequence[_Columns]) -> Hits:
    """Concatenate the columns of `parts`, of which there may be none, into one `Hits`."""
    no_rows = np.empty(0, np.int64)
    payload = np.empty((0, PAYLOAD_WIDTHS[modality]), np.uint32)
    empty = (no_rows, no_rows, no_rows * TICK_S, no_rows, no_rows, no_rows, payload)
    return Hits(*map(np.concatenate, zip(empty, *parts, strict=True)))


@lru_cache(maxsize=1)
def _open_segments(paths: tuple[Path, ...]) -> list[Segment]:
    """Map the segments at `paths`.

    Only the latest snapshot stays mapped, so that merged segments release their disk space.
    """
    return [open_segment(path) for path in paths]


def _find_deleted_ticks(segment: Segment, deleted: frozenset[str]) -> Array:
    """Return the start and end ticks of the `deleted` references, interleaved and ascending."""
    if not deleted:
        return np.empty(0, segment.first_ticks.dtype)
    indices = np.flatnonzero(~segment.mask_live_references(deleted))
    start_ticks, end_ticks = segment.first_ticks[indices], segment.first_ticks[indices + 1]
    return np.stack([start_ticks, end_ticks], axis=1).ravel()
