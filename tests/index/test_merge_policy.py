"""The merge policy, on simulated sequences of adds and deletes."""

import itertools
import math
import random

import pytest

from cliptrace.index.merge_policy import (
    BASE_BUDGET_BYTES,
    BUDGET_PER_ADDED_BYTE,
    FORCED_MERGE_SEGMENT_COUNT,
    MAX_SEGMENT_BYTES,
    PURGE_DEADLINE_S,
    PURGE_DELAY_S,
    SegmentStats,
    select_next_merge,
)

MB = 1 << 20


def compute_budget(size):
    return BASE_BUDGET_BYTES + BUDGET_PER_ADDED_BYTE * size


def simulate_adds(sizes, get_budget=lambda _size: math.inf, initial_sizes=()):
    """Add segments of `sizes` one by one, and merge after each.

    Returns the final segment sizes, the peak segment count, and the bytes rewritten by each add.
    """
    ids, peak_count, rewritten = map(str, itertools.count()), 0, []
    live = dict(zip(ids, initial_sizes, strict=False))
    for size in sizes:
        live[next(ids)], merged_bytes = size, 0
        while selected := select_next_merge(
            [SegmentStats(*each) for each in live.items()], max(0, get_budget(size) - merged_bytes)
        ):
            merged = live[next(ids)] = sum(live.pop(each) for each in selected)
            merged_bytes += merged
        peak_count = max(peak_count, len(live))
        rewritten.append(merged_bytes)
    return list(live.values()), peak_count, rewritten


@pytest.mark.parametrize("seed", range(5))
def test_1000_adds_bound_segment_count_and_write_amplification(seed):
    generator = random.Random(seed)
    sizes = [int(MB * generator.lognormvariate(-1, seed / 3)) for _ in range(1000)]
    _, peak_count, rewritten = simulate_adds(sizes)
    assert peak_count <= 10
    assert sum(rewritten) <= 12 * sum(sizes)


def test_merges_do_not_exceed_max_segment_bytes():
    live, _, _ = simulate_adds([100 * MB] * 400)
    assert max(live) <= MAX_SEGMENT_BYTES
    assert len(live) <= 20


def test_small_adds_never_rewrite_a_large_segment():
    assert sum(simulate_adds([3000 * MB, *[MB] * 100])[2]) < 3000 * MB


def test_large_merge_is_deferred_until_an_add_has_the_budget():
    initial_sizes = [1500 * MB, 1500 * MB, 7 * MB]
    assert max(simulate_adds([MB // 2] * 200, compute_budget, initial_sizes)[2]) <= compute_budget(
        MB // 2
    )
    assert simulate_adds([100 * MB], compute_budget, initial_sizes)[0] == [3107 * MB]


@pytest.mark.parametrize("size", [MB // 16, MB // 2, 8 * MB])
def test_single_adds_bound_segment_count_and_rarely_exceed_the_budget(size):
    live, peak_count, rewritten = simulate_adds([size] * 6000, compute_budget)
    assert peak_count <= FORCED_MERGE_SEGMENT_COUNT + sum(live) // (MAX_SEGMENT_BYTES // 3)
    assert sum(merged_bytes > compute_budget(size) for merged_bytes in rewritten) <= 6000 // 500
    assert sum(rewritten) <= 12 * sum(live)


def test_small_segment_is_purged_immediately_and_large_one_after_the_delay():
    assert select_next_merge([SegmentStats("small", MB, 0.0), SegmentStats("clean", MB)]) == (
        "small",
    )
    large = SegmentStats("large", 2000 * MB, 1.0)
    assert select_next_merge([large]) == ()
    assert select_next_merge([large], purge=True) == ("large",)
    assert select_next_merge([SegmentStats("large", 2000 * MB, PURGE_DELAY_S)]) == ("large",)


def test_purge_deadline_overrides_the_budget():
    assert select_next_merge([SegmentStats("small", 100 * MB, 0.0)], 0) == ("small",)
    assert (
        select_next_merge([SegmentStats("large", 2000 * MB, PURGE_DELAY_S)], BASE_BUDGET_BYTES)
        == ()
    )
    assert select_next_merge([SegmentStats("large", 2000 * MB, PURGE_DEADLINE_S)], 0) == ("large",)
