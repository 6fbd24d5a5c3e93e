"""Retrieves candidates from segments on several workers, with the same result as from one.

Only three sums span references: the list sizes, the hit counts by distance, and the bursts. The
shards compute those by all-reduce. Each then votes alone, and their seeds are merged by support.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

from cliptrace.core.arrays import Array
from cliptrace.index.codebooks import load_model
from cliptrace.index.inverted_file import Index
from cliptrace.index.shards import AllReduce, Segments, ShardGroup
from cliptrace.index.snapshot import Snapshot
from cliptrace.retrieval.candidates import CandidateT, Seed
from cliptrace.retrieval.retriever import Retrieval, Vote

# The seeds that each shard returns at first. Each costs a fit, and too few cost a second search.
INITIAL_SEED_COUNT = 16

# One shard's best seeds, and the saturated mask, which is the same on all shards.
_ShardResult = tuple[list[Seed[CandidateT]], Array]


@dataclass(frozen=True)
class ShardedRetriever:
    """The `CandidateRetriever` for a snapshot whose segments are spread over `shards`."""

    snapshot: Snapshot
    ignored: frozenset[str]
    shards: ShardGroup

    def run_vote(self, vote: Vote[CandidateT], excluded: frozenset[str]) -> Retrieval[CandidateT]:
        """Run `vote` on every shard, and return their seeds in order of support."""

        def request_seeds(count: int) -> list[_ShardResult[CandidateT]]:
            model, hours = self.snapshot.model, self.snapshot.hours
            work = partial(_compute_best_seeds, vote, model, self.ignored | excluded, hours, count)
            return self.shards.map_shards(self.snapshot.segments, work)

        results = request_seeds(INITIAL_SEED_COUNT)
        return Retrieval(_merge_seeds(results, request_seeds), results[0][1])


def _merge_seeds(
    results: list[_ShardResult[CandidateT]],
    request_seeds: Callable[[int], list[_ShardResult[CandidateT]]],
) -> Iterator[Seed[CandidateT]]:
    """Yield the seeds of all shards by descending support, requesting more as needed.

    A shard that returned the full count may have more seeds, with as much support as its last.
    """
    count, yielded_count = INITIAL_SEED_COUNT, 0
    while True:
        seed_lists = [seeds for seeds, _ in results]
        bound = max((seeds[-1][0] for seeds in seed_lists if len(seeds) == count), default=0.0)
        complete = [seed for seeds in seed_lists for seed in seeds if seed[0] > bound]
        yield from sorted(complete, key=lambda seed: -seed[0])[yielded_count:]
        if not bound:
            return
        count, yielded_count = 4 * count, len(complete)
        results = request_seeds(count)


def _compute_best_seeds(
    vote: Vote[CandidateT],
    model: Path,
    ignored: frozenset[str],
    hours: float,
    count: int,
    segments: Segments,
    all_reduce: AllReduce,
) -> _ShardResult[CandidateT]:
    """Run `vote` on one shard's `segments`, and return its best `count` seeds."""
    retrieval = vote(load_model(model), Index(segments, ignored, hours, all_reduce))
    return list(islice(retrieval.seeds, count)), retrieval.saturated
