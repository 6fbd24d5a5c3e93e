"""Hamming Embedding and geometric voting, against brute force and synthetic copies."""

from dataclasses import replace

import numpy as np
import pytest

from cliptrace.core.intervals import TimeMap
from cliptrace.features.video.descriptors import build_mirror_permutation
from cliptrace.features.video.extraction import VideoFeatures
from cliptrace.index.codebooks import load_model
from cliptrace.index.inverted_file import Hits, Index
from cliptrace.index.segment import Fingerprint, Postings, write_segment
from cliptrace.index.shipped_model import SHIPPED_MODEL
from cliptrace.index.snapshot import SegmentEntry
from cliptrace.index.vocabulary import compute_residuals
from cliptrace.retrieval.video import hamming_embedding, voting
from cliptrace.retrieval.video.hamming_embedding import KeypointCorrespondences, VideoSearchConfig


def test_a_signature_is_the_rotated_residual_against_the_medians():
    codebook = load_model(SHIPPED_MODEL).visual
    descriptors = np.random.default_rng(0).dirichlet(np.ones(128), 50).astype(np.float32) ** 0.5
    words, signatures = hamming_embedding.embed_descriptors(descriptors, codebook, 3)
    vectors = (descriptors - codebook.mean) @ codebook.projection
    for probe in range(3):
        margin = compute_residuals(vectors, words[:, probe], codebook.centroids) @ codebook.rotation
        margin -= codebook.medians
        bits = signatures[:, probe, None] >> np.arange(64, dtype=np.uint64) & np.uint64(1)
        assert ((bits == (margin > 0)) | (abs(margin) < 1e-4)).all()


def test_derived_mirror_embedding_matches_embedding_the_mirrored_descriptors():
    codebook = load_model(SHIPPED_MODEL).visual
    descriptors = np.random.default_rng(0).dirichlet(np.ones(128), 200).astype(np.float32) ** 0.5
    derived = hamming_embedding.embed_descriptors(descriptors, codebook, 1, mirrored=True)
    searched = hamming_embedding.embed_descriptors(
        descriptors[:, build_mirror_permutation()], codebook, 1
    )
    for actual, expected in zip(derived, searched, strict=True):
        assert (actual[200:] == expected).mean() > 0.98


def test_hamming_distances_match_bit_count():
    codes, signatures = np.split(np.random.default_rng(0).bit_generator.random_raw(304), [300])
    ranges = np.array([[[0, 170], [5, 5]], [[290, 300], [100, 233]]])
    expected = [
        (int(code) ^ int(signature)).bit_count()
        for signature, (start, end) in zip(signatures, ranges.reshape(4, 2), strict=True)
        for code in codes[start:end]
    ]
    assert (
        hamming_embedding.compute_hamming_distances(
            signatures.reshape(2, 2), codes, ranges
        ).tolist()
        == expected
    )


def test_weights_decrease_with_distance_list_size_and_burstiness():
    def compute_weight(references=(0,), distance=8, list_size=10):
        zeros = np.zeros(len(references), np.int64)
        hits = Hits(
            zeros, np.array(references), zeros, zeros + distance, zeros, zeros + list_size, zeros
        )
        return hamming_embedding.compute_hit_weights(hits)[0]

    assert compute_weight() == pytest.approx(np.exp(-((8 / hamming_embedding.WEIGHT_WIDTH) ** 2)))
    assert compute_weight(distance=16) < compute_weight() > compute_weight(list_size=3000)
    assert compute_weight(references=(0, 1, 2, 3)) == pytest.approx(compute_weight() / 2)
    assert compute_weight(references=(0, 0, 0, 0)) == pytest.approx(compute_weight() / 4)


def test_search_config_sets_the_probe_count_and_the_weighting(tmp_path):
    codebook, rng = load_model(SHIPPED_MODEL).visual, np.random.default_rng(0)
    descriptors = rng.dirichlet(np.ones(128), 200).astype(np.float32) ** 0.5
    features = VideoFeatures(
        np.arange(200.0), np.zeros(200, complex), np.full(200, 0.1j), descriptors
    )
    postings = hamming_embedding.build_video_postings(features, codebook)
    write_segment(
        tmp_path / "segment", {"a": Fingerprint(postings, Postings.from_parts("audio", []))}
    )
    index = Index((SegmentEntry(tmp_path / "segment"),), frozenset())

    def find_true_weights(query, **options):
        correspondences, _ = hamming_embedding.find_keypoint_correspondences(
            query, codebook, index, VideoSearchConfig(**options)
        )
        is_true = abs(correspondences.query_s - correspondences.reference_s) < 0.1
        return correspondences.weight[is_true & ~correspondences.flipped]

    assert np.median(find_true_weights(features)) == 1
    assert find_true_weights(features, use_idf_and_burstiness=False).tolist() == [0.5] * 200
    noise = rng.normal(0, 0.01, descriptors.shape).astype(np.float32)
    noisy = replace(features, descriptors=descriptors + noise)
    assert len(find_true_weights(noisy, probe_count=1)) < len(find_true_weights(noisy))


def sample_positions(rng, count):
    return rng.uniform(-0.5, 0.5, count) + 1j * rng.uniform(-0.3, 0.3, count)


def build_correspondences(similarity, shift, time_map, flipped, count=60, outlier_count=3000):
    """Return `count` correspondences of a copy of reference 7, then outliers in 20 references."""
    rng, total = np.random.default_rng(0), count + outlier_count
    is_copy = np.arange(total) < count
    query_s, source = rng.uniform(2, 10, total), sample_positions(rng, total)
    similarities = similarity * np.exp(rng.normal(0, 0.07, total) + 1j * rng.normal(0, 0.07, total))
    return KeypointCorrespondences(
        np.where(is_copy, 7, rng.integers(20, size=total)),
        np.where(is_copy, flipped, rng.integers(2, size=total)).astype(bool),
        query_s,
        np.where(
            is_copy,
            time_map.map_time(query_s) + rng.normal(0, 0.1, total),
            rng.uniform(0, 200, total),
        ),
        np.where(is_copy, similarity * source + shift, sample_positions(rng, total)),
        source,
        np.where(
            is_copy,
            similarities,
            np.exp(rng.normal(0, 0.7, total) + 1j * rng.uniform(0, 6.3, total)),
        ),
        np.full(total, 0.2),
    )


@pytest.mark.parametrize(
    ("similarity", "speed", "flipped"),
    [(1, 1, False), (0.3, 1.6, True), (1.5 * 1j**0.4, 0.6, False)],
)
def test_voting_finds_only_the_synthetic_copy(similarity, speed, flipped):
    time_map = TimeMap(50, speed)
    seeds = voting.iterate_video_seeds(
        build_correspondences(similarity, 0.1j, time_map, flipped), str
    )
    candidates = [candidate for _, candidate in seeds if candidate]
    assert {candidate.digest for candidate in candidates} == {"7"}
    assert candidates[0].time_map.measure_distance_s(time_map, candidates[0].interval) < 0.4
    assert (candidates[0].interval.start_s, candidates[0].interval.end_s) == pytest.approx(
        (2, 10), abs=0.6
    )
    a = complex(similarity)
    expected = np.array([[a.real, -a.imag, 0], [a.imag, a.real, 0.1], [0, 0, 1]])
    assert candidates[0].homography == pytest.approx(
        voting.MIRROR @ expected if flipped else expected, abs=0.01
    )


def test_mutual_support_matches_brute_force():
    correspondences = build_correspondences(0.8, 0, TimeMap(0), False, count=12, outlier_count=12)
    source, target, similarities = (
        correspondences.reference_position,
        correspondences.query_position,
        correspondences.similarity,
    )
    offset_s, group = np.linspace(0, 5, 24), (np.arange(24) >= 20).astype(np.int64)
    mean, step = (similarities[:, None] + similarities) / 2, source[:, None] - source
    tolerance = np.hypot(
        voting.LAYOUT_TOLERANCE * abs(step), voting.MIN_POINT_SEPARATION / 2
    ) * abs(mean)
    is_consistent = abs(target[:, None] - target - mean * step) < tolerance
    is_consistent &= abs(similarities[:, None] - similarities) <= voting.SHAPE_TOLERANCE * abs(mean)
    is_consistent &= (abs(step) > voting.MIN_POINT_SEPARATION) & (group[:, None] == group)
    is_consistent &= abs(offset_s[:, None] - offset_s) <= voting.NEAR_OFFSET_S
    expected = (is_consistent @ correspondences.weight + correspondences.weight) * (
        is_consistent.sum(axis=1) >= 2
    )
    assert np.count_nonzero(expected) >= 10
    actual = voting.compute_mutual_support(
        group, offset_s, source, target, similarities, correspondences.weight
    )
    assert actual == pytest.approx(expected)
