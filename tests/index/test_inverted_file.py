"""The inverted lists, against a brute-force search of all postings."""

import numpy as np
import pytest

from cliptrace.core.errors import DamagedDataError
from cliptrace.index import merge
from cliptrace.index.inverted_file import Index, SearchBudget
from cliptrace.index.segment import (
    TICK_S,
    WORD_COUNT,
    Fingerprint,
    Postings,
    open_segment,
    write_segment,
)
from cliptrace.index.snapshot import SegmentEntry
from cliptrace.retrieval.video.hamming_embedding import compute_hamming_distances

BUDGET = SearchBudget(150, np.geomspace(40, 3, 30).astype(np.int64))


def sample_words(rng, shape):
    """Return an array of `shape` with word ids drawn from a skewed distribution.

    The distribution has 30 distinct ids, which span the vocabulary.
    """
    words = np.append(np.arange(29) * 36_000, WORD_COUNT - 1).astype(np.uint32)
    return words[(30 * rng.random(shape) ** 3).astype(int)]


def build_fingerprint(rng):
    count = rng.integers(0, 400)
    payload = rng.integers(1000, size=(count, 2)).astype(np.uint32)
    visual = Postings(sample_words(rng, count), rng.bit_generator.random_raw(count), payload)
    return Fingerprint(visual, Postings.from_parts("audio", []))


def search_brute_force(fingerprints, words, signatures):
    """Return the sorted (row, digest, tick, distance, rank, list size) of the hits in `BUDGET`."""
    hits = []
    for row, probes in enumerate(zip(words, signatures, strict=True)):
        near, read_count = [], 0
        for word, signature in zip(*probes, strict=True):
            postings = [
                (int(code ^ signature).bit_count(), digest, int(tick))
                for digest, each in fingerprints.items()
                for code, tick in zip(
                    *(
                        a[each.visual.words == word]
                        for a in (each.visual.codes, each.visual.payload[:, 0])
                    ),
                    strict=True,
                )
            ]
            if (
                len(postings) <= BUDGET.max_postings
                and (read_count := read_count + len(postings)) <= BUDGET.max_postings
            ):
                near += [(*posting, len(postings)) for posting in postings]
        for distance, digest, tick, size in near:
            rank = sum(other[0] <= distance for other in near)
            if distance < len(BUDGET.quota) and rank <= BUDGET.quota[distance]:
                hits.append((row, digest, tick, distance, rank, size))
    return sorted(hits)


def search_index(entries, words, signatures, ignored=frozenset()):
    """Return the hits that `Index` finds, in the format of `search_brute_force`."""
    index = Index(tuple(entries), ignored)
    hits, _ = index.find_hits(
        "visual",
        words,
        lambda rows, *rest: compute_hamming_distances(signatures[rows], *rest),
        BUDGET,
    )
    digests, ticks = map(index.get_digest, hits.reference), np.rint(hits.time_s / TICK_S)
    columns = hits.descriptor, digests, ticks, hits.distance, hits.rank, hits.list_size
    return sorted(zip(*columns, strict=True))


@pytest.mark.parametrize("seed", range(5))
def test_hits_are_independent_of_segments_deletes_and_merges(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(merge, "SLICE_POSTINGS", 200)
    rng = np.random.default_rng(seed)
    fingerprints = {f"{index:02}": build_fingerprint(rng) for index in range(10)}
    deleted = frozenset(digest for digest in fingerprints if rng.random() < 0.3)
    entries = []
    for index, part in enumerate(np.split(rng.permutation(list(fingerprints)), [1, 4])):
        write_segment(tmp_path / str(index), {digest: fingerprints[digest] for digest in part})
        entries.append(SegmentEntry(tmp_path / str(index), deleted & set(part)))
    merge.merge_segments(tmp_path / "merged", entries)
    query = sample_words(rng, (40, 4)), rng.bit_generator.random_raw((40, 4))

    live = {digest: each for digest, each in fingerprints.items() if digest not in deleted}
    expected = search_brute_force(live, *query)
    assert len(expected) > 40
    assert search_index(entries, *query) == expected
    assert search_index([SegmentEntry(tmp_path / "merged")], *query) == expected
    assert (
        search_index([SegmentEntry(entry.path) for entry in entries], *query, deleted) == expected
    )
    assert {digest.decode() for digest in open_segment(tmp_path / "merged").digests} == set(live)


@pytest.mark.parametrize("end_offset", [0, 5, 100, -100])
def test_truncated_segment_is_rejected(tmp_path, end_offset):
    path = tmp_path / "segment"
    write_segment(path, {"a": build_fingerprint(np.random.default_rng(1))})
    path.write_bytes(path.read_bytes()[:end_offset])
    with pytest.raises(DamagedDataError):
        open_segment(path)
