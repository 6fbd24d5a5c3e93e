"""Hamming Embedding (INRIA 2.2): encodes keypoints as postings, and finds their correspondences."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from cliptrace.core.arrays import Array
from cliptrace.core.kernel import kernel, popcount
from cliptrace.features.video.extraction import VideoFeatures
from cliptrace.index.codebooks import VisualCodebook
from cliptrace.index.inverted_file import Hits, Index, SearchBudget
from cliptrace.index.list_scan import prefetch_list
from cliptrace.index.segment import TICK_S, Postings
from cliptrace.index.vocabulary import find_nearest_words

SIGNATURE_BITS = 64
# The threshold h_t and the width of the weight w(h) = exp(-(h / width)^2), in bits (equation 2).
MAX_DISTANCE = 23
WEIGHT_WIDTH = 16.0
# Replaces idf and burstiness weighting when `VideoSearchConfig` disables them.
CONSTANT_WEIGHT_FACTOR = 0.5
# These bound the work on common words. Near hits have a large quota; far ones, which are mostly
# chance, a small one.
MAX_POSTINGS = 7000
QUOTA_NEAR, QUOTA_FAR = 400, 6
# From this collection size on, chance hits fill the far quota, so it grows with the collection.
QUOTA_HOURS = 400.0
# In bits. Chance hits seldom fill the quota within this distance, so a full quota means that many
# references contain the footage.
NEAR_DISTANCE = 17
# A word's idf is 1 up to this list size, and would reach 0 at `IDF_RANGE` times that size.
FULL_WEIGHT_POSTINGS = 1000
IDF_RANGE = 50
# A keypoint's size is stored as a byte: this many steps per octave, down from the frame's side.
SIZE_STEPS = 24


@dataclass(frozen=True)
class VideoSearchConfig:
    """The parameters of a search of the visual index.

    `probe_count` is the number of words per descriptor (multiple assignment): more words find more
    of a distorted copy, and cost time in proportion. Without `use_idf_and_burstiness`, the weight
    of a hit within the quota depends only on its Hamming distance.
    """

    probe_count: int = 6
    use_idf_and_burstiness: bool = True


@dataclass(frozen=True)
class KeypointCorrespondences:
    """Query keypoints paired with similar reference keypoints; each array has one row per pair.

    Positions are as in `VideoFeatures`, with the query's mirrored where `flipped`. `similarity` is
    the complex a of the transform z -> az + b from reference to query that the two keypoints'
    sizes and angles imply (VIREO equations 5 and 6).
    """

    reference: Array
    flipped: Array
    query_s: Array
    reference_s: Array
    query_position: Array
    reference_position: Array
    similarity: Array
    weight: Array

    def take_rows(self, rows: Array | slice) -> "KeypointCorrespondences":
        """Return the correspondences that `rows` selects."""
        return KeypointCorrespondences(*(column[rows] for column in vars(self).values()))


def build_video_postings(features: VideoFeatures, codebook: VisualCodebook) -> Postings:
    """Return a posting per keypoint. Its payload is the tick, then x, y, size and angle bytes."""
    words, signatures = embed_descriptors(features.descriptors, codebook, 1)
    geometry = np.empty((len(words), 4), np.uint8)
    geometry[:, 0] = np.rint((features.position.real + 0.5) * 255)
    geometry[:, 1] = np.rint((features.position.imag + 0.5) * 255)
    geometry[:, 2] = np.rint(-np.log2(abs(features.shape)) * SIZE_STEPS)
    geometry[:, 3] = np.rint(np.angle(features.shape) / (2 * np.pi) * 256) % 256
    ticks = np.rint(features.time_s / TICK_S).astype(np.uint32)
    return Postings(words[:, 0], signatures[:, 0], np.column_stack([ticks, geometry.view("<u4")]))


def find_keypoint_correspondences(
    features: VideoFeatures,
    codebook: VisualCodebook,
    index: Index,
    config: VideoSearchConfig,
    exhaustive: Array | None = None,
) -> tuple[KeypointCorrespondences, Array]:
    """Search `index` for the n `features` and their mirror images.

    Returns the correspondences, and a bool mask (2n,) of the saturated descriptors. With such a
    mask as `exhaustive`, only its descriptors are searched, with no quota, and with weights that do
    not depend on the other references.
    """
    words, signatures = embed_descriptors(
        features.descriptors, codebook, config.probe_count, mirrored=True
    )

    def compute_distances(rows: Array, codes: Array, ranges: Array) -> Array:
        return compute_hamming_distances(signatures[rows], codes, ranges)

    def sum_by_descriptor(descriptor: Array, weight: Array) -> Array:
        shard_sums = np.bincount(descriptor, weight, minlength=len(words))
        return index.all_reduce(shard_sums.astype(np.float64))

    if exhaustive is None:
        far_quota = QUOTA_FAR * max(1.0, index.hours / QUOTA_HOURS)
        quota = np.geomspace(QUOTA_NEAR, far_quota, MAX_DISTANCE + 1).astype(np.int64)
        budget = SearchBudget(MAX_POSTINGS, quota, NEAR_DISTANCE)
        hits, saturated = index.find_hits("visual", words, compute_distances, budget)
        if config.use_idf_and_burstiness:
            weight = compute_hit_weights(hits, sum_by_descriptor)
        else:
            weight = CONSTANT_WEIGHT_FACTOR * _compute_distance_weights(hits)
    else:
        saturated = exhaustive
        hits = index.find_hits_exhaustively(
            "visual", words, compute_distances, NEAR_DISTANCE, exhaustive
        )
        weight = _compute_intra_reference_weights(hits, 1.0)
    return _build_correspondences(features, hits, weight), saturated


def _build_correspondences(
    features: VideoFeatures, hits: Hits, weight: Array
) -> KeypointCorrespondences:
    """Pair each hit's query keypoint with the reference keypoint decoded from its payload."""
    # The mirror image of x + iy is -x + iy, for a position and for a direction.
    position = np.concatenate([features.position, -features.position.conj()])
    shape = np.concatenate([features.shape, -features.shape.conj()])
    x, y, size, angle = hits.payload.view(np.uint8)[:, 4:].T
    byte = np.arange(256)
    inverse_shape = (2 ** (byte / SIZE_STEPS))[size] * np.exp(-2j * np.pi * byte / 256)[angle]
    return KeypointCorrespondences(
        reference=hits.reference,
        flipped=hits.descriptor >= len(features.time_s),
        query_s=np.tile(features.time_s, 2)[hits.descriptor],
        reference_s=hits.time_s,
        query_position=position[hits.descriptor],
        reference_position=(x / 255 - 0.5) + (y / 255 - 0.5) * 1j,
        similarity=shape[hits.descriptor] * inverse_shape,
        weight=weight,
    )


def embed_descriptors(
    descriptors: Array, codebook: VisualCodebook, probe_count: int, mirrored: bool = False
) -> tuple[Array, Array]:
    """Return each descriptor's nearest words, uint32, and its signature in each, uint64.

    Both have the shape (n, probe_count). With `mirrored`, n rows for the mirror images follow.
    """
    vectors = descriptors @ codebook.projection - codebook.mean @ codebook.projection
    words = find_nearest_words(vectors, codebook.centroids, probe_count)
    if mirrored:
        vectors = np.concatenate([vectors, vectors * codebook.mirror])
        words = np.concatenate([words, words ^ 1])
    rotated = vectors @ codebook.rotation - codebook.medians
    return words, _compute_signatures(rotated, words, _rotate_centroids(codebook))


@lru_cache(maxsize=2)
def _rotate_centroids(codebook: VisualCodebook) -> Array:
    """Return the centroids in the signature's basis: float32 (2, k, SIGNATURE_BITS).

    A residual is linear in its word's two centroids, so one rotation serves all descriptors.
    """
    width = codebook.centroids.shape[2]
    rotation = codebook.rotation[: 2 * width].reshape(2, width, SIGNATURE_BITS)
    return np.asarray(codebook.centroids @ rotation)


def compute_hit_weights(
    hits: Hits, sum_by_descriptor: Callable[[Array, Array], Array] = np.bincount
) -> Array:
    """Return each hit's distance weight times idf, normalized for burstiness.

    The normalization replaces a weight m with m * sqrt(m / sum) twice: with the sum over the
    descriptor's hits in the same reference, then over its hits in all references.
    `sum_by_descriptor` computes the second sum, which includes any other shards.
    """
    idf = 1 - np.log(np.maximum(hits.list_size / FULL_WEIGHT_POSTINGS, 1)) / np.log(IDF_RANGE)
    weight = _compute_intra_reference_weights(hits, idf)
    sums = sum_by_descriptor(hits.descriptor, weight)
    return np.asarray(weight * np.sqrt(weight / sums[hits.descriptor]))


def _compute_intra_reference_weights(hits: Hits, idf: Array | float) -> Array:
    """Return distance weight times `idf`, normalized for burstiness within each reference."""
    weight = _compute_distance_weights(hits) * idf
    _, group = np.unique(hits.descriptor << 32 | hits.reference, return_inverse=True)
    return np.asarray(weight * np.sqrt(weight / np.bincount(group, weight)[group]))


def _compute_distance_weights(hits: Hits) -> Array:
    """Return the Gaussian weight of each hit's Hamming distance (equation 2)."""
    return np.asarray(np.exp(-((hits.distance / WEIGHT_WIDTH) ** 2)))


@kernel
def _compute_signatures(rotated: Array, words: Array, thresholds: Array) -> Array:
    """Binarize `rotated` against each word's two `thresholds`, and return uint64 (n, probes)."""
    centroid_count = thresholds.shape[1]
    signatures = np.empty(words.shape, np.uint64)
    for i in range(words.shape[0]):
        for probe in range(words.shape[1]):
            first = thresholds[0, words[i, probe] // centroid_count]
            second = thresholds[1, words[i, probe] % centroid_count]
            bits = np.uint64(0)
            for bit in range(SIGNATURE_BITS):
                bits |= np.uint64(rotated[i, bit] > first[bit] + second[bit]) << np.uint64(bit)
            signatures[i, probe] = bits
    return signatures


@kernel
def compute_hamming_distances(signatures: Array, codes: Array, ranges: Array) -> Array:
    """Return the uint8 distances (equation 1) from each probe's signature to its range of `codes`.

    `signatures` is (n, probes) and `ranges` (n, probes, 2). The probes' results are concatenated.
    """
    distances = np.empty((ranges[:, :, 1] - ranges[:, :, 0]).sum(), np.uint8)
    offset = 0
    for i in range(ranges.shape[0]):
        for probe in range(ranges.shape[1]):
            prefetch_list(codes, ranges, i, probe)
            list_codes = codes[ranges[i, probe, 0] : ranges[i, probe, 1]]
            out, signature = distances[offset : offset + len(list_codes)], signatures[i, probe]
            for j in range(len(list_codes)):
                out[j] = popcount(list_codes[j] ^ signature)
            offset += len(list_codes)
    return distances
