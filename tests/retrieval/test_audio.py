"""IVFADC distances and temporal voting, against faiss and brute force."""

import faiss
import numpy as np
import pytest

from cliptrace.core.intervals import TimeMap
from cliptrace.features.audio.descriptors import (
    Warp,
    normalize_rows,
)
from cliptrace.index.codebooks import load_model
from cliptrace.index.shipped_model import SHIPPED_MODEL
from cliptrace.index.vocabulary import find_nearest_words
from cliptrace.retrieval.audio import ivfadc, voting
from cliptrace.retrieval.audio.ivfadc import AudioCorrespondences


@pytest.mark.parametrize("list_size", [5, 200], ids=["without a table", "with a table"])
def test_adc_distances_match_faiss(list_size):
    codebook, rng = load_model(SHIPPED_MODEL).audio, np.random.default_rng(0)
    centroids = np.ascontiguousarray(codebook.centroids[:, :4])
    small_codebook = type(codebook)(
        codebook.mean, codebook.projection, centroids, codebook.subquantizers
    )
    query = normalize_rows(rng.standard_normal((1, 48), np.float32))
    vectors = normalize_rows(query + 0.1 * rng.standard_normal((3000, 48), np.float32))
    words, codes = ivfadc.encode_vectors(vectors, small_codebook)
    word = find_nearest_words(query, centroids, 1)
    rows = np.flatnonzero(words == word[0, 0])[:list_size]

    coarse = faiss.IndexFlatIP(48)
    coarse.add(np.concatenate([centroids[0, word[0] // 4], centroids[1, word[0] % 4]], axis=1))
    faiss_index = faiss.IndexIVFPQ(coarse, 48, 1, ivfadc.CODE_BYTES, 8, faiss.METRIC_INNER_PRODUCT)
    faiss.copy_array_to_vector(codebook.subquantizers.ravel(), faiss_index.pq.centroids)
    faiss_index.is_trained = True
    faiss_index.add(vectors[rows])
    cosines, order = faiss_index.search(query, list_size)

    subquantizer_columns = codebook.subquantizers.transpose(0, 2, 1).copy()
    ranges = np.array([[[0, list_size]]])
    actual = ivfadc.compute_adc_distances(
        query, word, centroids, subquantizer_columns, codes[rows], ranges
    )
    expected = (1 - cosines[0]) * ivfadc.DISTANCE_STEPS
    assert actual[order[0]] == pytest.approx(expected - 0.5, abs=0.501)


def test_line_support_matches_brute_force():
    rng = np.random.default_rng(0)
    reference_s, weight = np.sort(rng.uniform(0, 6, 50)), rng.uniform(0.1, 1, 50)
    query_s = np.where(rng.random(50) < 0.5, reference_s / 1.3, rng.uniform(0, 6, 50))
    speeds = np.arange(voting.FIRST_SPEED, 2.12, voting.SPEED_STEP)
    run, rise = query_s - query_s[:, None], reference_s - reference_s[:, None]
    near = (
        (abs(rise) <= voting.NEIGHBOR_RADIUS_S)
        & (abs(run) >= 1.5 * voting.TIME_BIN_S)
        & (run * rise > 0)
    )
    supports = near & (abs(rise - speeds[:, None, None] * run) <= voting.TOLERANCE_S)
    expected = ((supports @ weight).max(axis=0) + weight) * (supports.any(axis=0).sum(axis=1) >= 2)
    zeros, priors = np.zeros(50, np.int64), np.ones((1, len(speeds)))
    support, _ = voting.compute_line_support(zeros, zeros, query_s, reference_s, weight, priors)
    assert support == pytest.approx(expected)


@pytest.mark.parametrize("speed", [0.72, 1.0, 1.4])
def test_voting_recovers_a_tempo_change(speed):
    rng, time_map = np.random.default_rng(0), TimeMap(30, speed)
    is_copy, query_s = np.arange(2000) < 60, rng.uniform(1, 9, 2000)
    correspondences = AudioCorrespondences(
        np.where(is_copy, 3, rng.integers(10, size=2000)),
        np.zeros(2000, np.int64),
        query_s,
        np.where(
            is_copy,
            time_map.map_time(query_s) + rng.normal(0, 0.015, 2000),
            rng.uniform(0, 200, 2000),
        ),
        np.full(2000, 0.25),
    )
    _, candidate = next(voting.iterate_audio_seeds(correspondences, [Warp()], 0, str))
    assert candidate.digest == "3"
    assert candidate.time_map.measure_distance_s(time_map, candidate.interval) < 0.05
    assert candidate.interval.duration_s > 7
