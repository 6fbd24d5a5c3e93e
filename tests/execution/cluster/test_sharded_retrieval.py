"""Sharded retrieval, with threads as workers. It needs no Dask."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from cliptrace.core.limits import Limits
from cliptrace.core.results import SearchScope
from cliptrace.index.inverted_file import MAX_UNSCALED_HOURS, Index, SearchBudget
from cliptrace.index.segment import Fingerprint, Postings, write_segment
from cliptrace.index.snapshot import SegmentEntry
from cliptrace.pipeline import search
from cliptrace.pipeline.modality_search import ModalitySearch
from cliptrace.retrieval import sharded_retriever
from cliptrace.retrieval.video.hamming_embedding import compute_hamming_distances
from cliptrace.storage.collection_store import open_storage
from support.collection_checks import get_reference_by_name


class ThreadShards:
    """A `ShardGroup` in which each segment is a shard with a thread of its own."""

    def is_single_shard(self, segments):
        return False

    def map_shards(self, segments, work):
        operands, barrier = {}, threading.Barrier(len(segments), timeout=120)

        def all_reduce(operand):
            operands[threading.get_ident()] = operand
            barrier.wait()
            total = sum(operands.values())
            barrier.wait()
            return total

        with ThreadPoolExecutor(len(segments)) as threads:
            return list(threads.map(lambda segment: work((segment,), all_reduce), segments))


@pytest.mark.parametrize("seed_count", [1, sharded_retriever.INITIAL_SEED_COUNT])
def test_shards_retrieve_the_candidates_of_one_index(
    collection, data_directory, multi_segment_query, monkeypatch, seed_count
):
    def record_candidates(self, candidates):
        candidates = list(candidates)
        rounds.append([(each.digest, each.interval, round(each.votes, 6)) for each in candidates])
        verify_candidates(self, iter(candidates))

    verify_candidates, results = ModalitySearch._verify_candidates, []
    monkeypatch.setattr(ModalitySearch, "_verify_candidates", record_candidates)
    monkeypatch.setattr(sharded_retriever, "INITIAL_SEED_COUNT", seed_count)
    scope = SearchScope(ignored=frozenset({get_reference_by_name(collection, "film0.mp4").digest}))
    with open_storage(data_directory, create=False, database_url=None).open_snapshot() as snapshot:
        for shards in (None, ThreadShards()):
            results.append(rounds := [])
            search.search_query(
                multi_segment_query, snapshot, limits=Limits(), scope=scope, shards=shards
            )
    assert len(snapshot.segments) == 3
    assert len({digest for candidates in results[0] for digest, *_ in candidates}) >= 3
    assert results[1] == results[0]


@pytest.mark.parametrize(("growth", "sizes"), [(0.5, []), (1, []), (40, [25])])
def test_posting_list_size_limit_scales_with_collection_duration(tmp_path, growth, sizes):
    codes = np.array([0, *[2**64 - 1] * 999], np.uint64)
    postings = Postings(np.zeros(1000, np.uint32), codes, np.zeros((1000, 2), np.uint32))
    write_segment(tmp_path / "s", {"0": Fingerprint(postings, Postings.from_parts("audio", []))})
    index = Index((SegmentEntry(tmp_path / "s"),), frozenset(), growth * MAX_UNSCALED_HOURS)
    hits, _ = index.find_hits(
        "visual",
        np.zeros((1, 1), np.uint32),
        lambda _rows, *rest: compute_hamming_distances(np.zeros((1, 1), np.uint64), *rest),
        SearchBudget(100, np.array([5])),
    )
    assert hits.list_size.tolist() == sizes
