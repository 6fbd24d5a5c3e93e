"""The kernels that locate, prefetch and filter the posting lists of one segment.

`deleted_ticks` holds the start and end ticks of the deleted references, interleaved and ascending.
"""

import numpy as np

from cliptrace.core.arrays import Array
from cliptrace.core.kernel import kernel, mask_values_at_most, pop_lowest_bit, popcount, prefetch

# How many probes ahead lists are prefetched, and how many codes of each. Hardware fetches the rest.
PREFETCH_PROBES = 3
PREFETCH_CODES = 96


@kernel
def _is_deleted(tick: int, deleted_ticks: Array) -> bool:
    """Return whether `tick` is in one of the ranges of `deleted_ticks`, by binary search."""
    low, high = 0, len(deleted_ticks)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if deleted_ticks[middle] <= tick else (low, middle)
    return low % 2 == 1


@kernel
def locate_lists(
    words: Array,
    word_bitmap: Array,
    bitmap_ranks: Array,
    list_offsets: Array,
    payload: Array,
    deleted_ticks: Array,
    sizes: Array,
) -> Array:
    """Return the row range of each word's list in one segment: int64 (n, probes, 2).

    Adds the number of live postings in each list to `sizes`.
    """
    ranges = np.zeros((words.shape[0], words.shape[1], 2), np.int64)
    for i in range(words.shape[0]):
        for probe in range(words.shape[1]):
            entry, bit = words[i, probe] // 64, np.uint64(1) << np.uint64(words[i, probe] % 64)
            if word_bitmap[entry] & bit:
                lower_bits = word_bitmap[entry] & (bit - np.uint64(1))
                list_index = bitmap_ranks[entry] + popcount(lower_bits)
                # Clamped, so that a damaged file cannot cause an out-of-bounds read.
                list_index = min(list_index, len(list_offsets) - 2)
                end = min(int(list_offsets[list_index + 1]), len(payload))
                start = min(int(list_offsets[list_index]), end)
                ranges[i, probe, 0], ranges[i, probe, 1] = start, end
                sizes[i, probe] += end - start
                if len(deleted_ticks):
                    for row in range(start, end):
                        sizes[i, probe] -= _is_deleted(payload[row, 0], deleted_ticks)
    return ranges


@kernel
def select_near_postings(
    distances: Array,
    ranges: Array,
    payload: Array,
    deleted_ticks: Array,
    quota: Array,
    counts: Array,
) -> Array:
    """Return (descriptor, probe, posting, distance) rows that are within `quota` so far.

    `counts` accumulates each descriptor's hits by distance over all segments. Once the count up to
    a distance exceeds `quota` at that distance, it stays exceeded, so later postings at that
    distance are skipped.
    """
    near = np.empty((len(ranges) * quota[-1] + 64, 4), np.int64)
    hit_count = end = 0
    for i in range(ranges.shape[0]):
        limit, count_in_limit = len(quota) - 1, 0
        for distance in range(len(quota)):
            count_in_limit += counts[i, distance]
        while limit >= 0 and count_in_limit > quota[limit]:
            count_in_limit -= counts[i, limit]
            limit -= 1
        start, probe, probe_end, kept_count = end, -1, end, hit_count
        for k in range(ranges.shape[1]):
            end += ranges[i, k, 1] - ranges[i, k, 0]
        if hit_count + end - start > len(near):
            near = np.concatenate((near, np.empty((len(near) + end - start, 4), np.int64)))
        for block in range(start, end, 64):
            bits = mask_values_at_most(distances, block, end, limit)
            while bits:
                bit, bits = pop_lowest_bit(bits)
                distance = distances[block + bit]
                while probe_end <= block + bit:
                    probe += 1
                    probe_end += ranges[i, probe, 1] - ranges[i, probe, 0]
                row = ranges[i, probe, 1] - (probe_end - block - bit)
                if distance > limit or (
                    len(deleted_ticks) and _is_deleted(payload[row, 0], deleted_ticks)
                ):
                    continue
                near[hit_count, 0], near[hit_count, 1] = i, probe
                near[hit_count, 2], near[hit_count, 3] = row, distance
                hit_count += 1
                counts[i, distance] += 1
                count_in_limit += 1
                while limit >= 0 and count_in_limit > quota[limit]:
                    count_in_limit -= counts[i, limit]
                    limit -= 1
        for row in range(kept_count, hit_count):
            if near[row, 3] <= limit:
                for column in range(4):
                    near[kept_count, column] = near[row, column]
                kept_count += 1
        hit_count = kept_count
    return near[:hit_count]


@kernel
def prefetch_list(codes: Array, ranges: Array, descriptor: int, probe: int) -> None:
    """Prefetch the `codes` of the list `PREFETCH_PROBES` after `probe`.

    Most lists are too short for the hardware prefetcher.
    """
    probe += PREFETCH_PROBES
    while probe >= ranges.shape[1]:
        descriptor, probe = descriptor + 1, probe - ranges.shape[1]
    start, end = ranges[min(descriptor, len(ranges) - 1), probe]
    for row in range(start, min(end, start + PREFETCH_CODES), 8):
        prefetch(codes, row)
