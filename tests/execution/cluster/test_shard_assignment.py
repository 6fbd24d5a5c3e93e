import math

from hypothesis import given, settings
from hypothesis import strategies as st

from cliptrace.execution.cluster.shard_assignment import (
    MAX_IMBALANCE,
    assign_workers,
    partition_segments,
)

deterministic = settings(derandomize=True, deadline=None, max_examples=60)


@deterministic
@given(st.dictionaries(st.text(max_size=4), st.integers(1, 1000), min_size=1), st.integers(1, 5000))
def test_every_segment_is_in_one_shard_and_shards_are_balanced(sizes, shard_bytes):
    shards = partition_segments(sizes, shard_bytes)
    assert sorted(name for shard in shards for name in shard) == sorted(sizes)
    assert shards == partition_segments(dict(reversed(sizes.items())), shard_bytes)
    assert len(shards) <= math.ceil(sum(sizes.values()) / shard_bytes)
    for shard in shards:
        assert sum(map(sizes.get, shard)) <= MAX_IMBALANCE * shard_bytes + max(sizes.values())


@deterministic
@given(st.integers(1, 20), st.frozensets(st.text(max_size=3), min_size=1, max_size=20))
def test_every_shard_has_a_worker_and_workers_are_balanced(shard_count, workers):
    assignment = assign_workers(shard_count, workers)
    assert len(assignment) == shard_count
    assert max(map(len, assignment)) - min(map(len, assignment)) <= 1
    assert all(assignment)
    loads = [sum(worker in replicas for replicas in assignment) for worker in workers]
    assert 1 <= min(loads) <= max(loads) == math.ceil(shard_count / len(workers))


def test_a_new_segment_or_a_lost_worker_changes_few_assignments():
    sizes = {f"segment{number}": 100 for number in range(390)}
    before, after = partition_segments(sizes, 4000), partition_segments(sizes | {"new": 100}, 4000)
    assert sum(len(set(old) - set(new)) for old, new in zip(before, after, strict=True)) <= 10
    workers = frozenset(f"worker{number}" for number in range(20))
    pairs = zip(assign_workers(10, workers), assign_workers(10, workers - {"worker3"}), strict=True)
    assert sum(len(set(new) - set(old)) for old, new in pairs) <= 4
