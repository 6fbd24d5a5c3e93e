"""Pure functions that assign segments to shards, and shards to workers.

Both use rendezvous hashing. So every process computes the same assignment without coordination,
and most segments stay on the worker that has them mapped when segments or workers change.
"""

import hashlib
import math
from collections.abc import Mapping
from functools import lru_cache

# The largest ratio of a shard's size to the mean. A lower value balances the shards better; a
# higher one moves fewer segments at each change.
MAX_IMBALANCE = 1.1


def partition_segments(sizes: Mapping[str, int], shard_bytes: int) -> list[list[str]]:
    """Return the segment names of each shard, for the fewest shards that average `shard_bytes`.

    `sizes` maps each segment's name to its size in bytes. No shard is empty.
    """
    shard_count = max(1, min(len(sizes), math.ceil(sum(sizes.values()) / shard_bytes)))
    capacity_bytes = MAX_IMBALANCE * sum(sizes.values()) / shard_count
    shards: list[list[str]] = [[] for _ in range(shard_count)]
    loads = [0] * shard_count
    for name in sorted(sizes, key=lambda name: (-sizes[name], name)):
        eligible = [i for i, load in enumerate(loads) if load + sizes[name] <= capacity_bytes]
        least_loaded = loads.index(min(loads))
        index = max(eligible, key=lambda i: compute_weight(i, name), default=least_loaded)
        shards[index].append(name)
        loads[index] += sizes[name]
    return [shard for shard in shards if shard]


@lru_cache(maxsize=8)
def assign_workers(shard_count: int, workers: frozenset[str]) -> tuple[tuple[str, ...], ...]:
    """Return the `workers` that are assigned to each of `shard_count` shards.

    If there are more workers than shards, shards are replicated. If there are fewer workers than
    shards, a worker is assigned several shards.
    """
    replicas: list[list[str]] = [[] for _ in range(shard_count)]
    unassigned: set[str] = set()
    for step in range(max(shard_count, len(workers))):
        index, unassigned = step % shard_count, unassigned or set(workers)
        replicas[index].append(max(unassigned, key=lambda worker: compute_weight(index, worker)))
        unassigned.remove(replicas[index][-1])
    return tuple(map(tuple, replicas))


def compute_weight(key: object, candidate: str) -> bytes:
    """Return the rendezvous hash of `key` and `candidate`, identical in every process."""
    return hashlib.blake2b(f"{key} {candidate}".encode(), digest_size=8).digest()
