"""The IVFADC index (INRIA 3.4): a word for each vector, and a product code for its residual.

faiss trains the quantizers and computes the codes. The lists are stored in segments with the visual
lists, and a kernel scans them.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cliptrace.core.arrays import Array
from cliptrace.core.kernel import kernel
from cliptrace.features.audio.descriptors import (
    Warp,
    compute_compound_descriptors,
    project_descriptors,
)
from cliptrace.features.audio.spectrogram import HOP_S, mask_informative_frames
from cliptrace.index.codebooks import AudioCodebook
from cliptrace.index.inverted_file import Index, SearchBudget
from cliptrace.index.list_scan import prefetch_list
from cliptrace.index.segment import TICK_S, Postings
from cliptrace.index.vocabulary import compute_residuals, find_nearest_words

CODE_BYTES = 8
# One frame in this many is indexed.
REFERENCE_STRIDE = 2
# Distances are 1 - cosine in steps of 1 / DISTANCE_STEPS; from MAX_DISTANCE on, nothing is a hit.
DISTANCE_STEPS = 128
MAX_DISTANCE = 90
QUOTA_NEAR, QUOTA_FAR = 200, 5
# Chance hits seldom fill the quota within this distance, so a full quota means that many references
# contain the audio.
NEAR_DISTANCE = 40
# A search without a quota keeps the hits within this distance, and weights each as if of this rank.
EXHAUSTIVE_DISTANCE = 64
EXHAUSTIVE_RANK = 2


@dataclass(frozen=True)
class AudioSearchConfig:
    """The parameters of a search of the audio index.

    One frame in `stride` is described under each of the `warps`. Each descriptor probes
    `probe_count` lists and reads at most `max_postings`. In a large collection, a noisy copy's
    neighbors rank behind many chance hits, which voting can reject. So the far quota is multiplied
    by the collection's hours to the power of `quota_exponent`.
    """

    warps: Sequence[Warp]
    stride: int
    probe_count: int
    max_postings: int
    quota_exponent: float = 0.0


INITIAL_AUDIO_SEARCH = AudioSearchConfig([Warp()], 5, 24, 8000)
# For intervals without a match: a deep search for audio under noise or speech, then pitch shifts
# and tempo changes, then resampled playback beyond those. A descriptor tolerates half a semitone.
# Fast playback is shorter and loses its highest bands, so it gets a smaller stride and more probes.
FALLBACK_AUDIO_SEARCHES = (
    AudioSearchConfig([Warp()], 1, 64, 8000, quota_exponent=0.45),
    AudioSearchConfig(
        [*(Warp(p) for p in (-3, -2, -1, 1, 2, 3)), Warp(0, 0.62), Warp(0, 1.55)], 4, 8, 2000
    ),
    AudioSearchConfig([Warp(p, 2 ** (p / 12)) for p in range(4, 13)], 5, 12, 1200),
    AudioSearchConfig([Warp(p, 2 ** (p / 12)) for p in range(-12, -3)], 10, 6, 1200),
)


@dataclass(frozen=True)
class AudioFeatures:
    """A query's `descriptors`: those of all `times_s` for each warp of `config` in turn."""

    config: AudioSearchConfig
    times_s: Array
    descriptors: Array


@dataclass(frozen=True)
class AudioCorrespondences:
    """Query times paired with similar reference times; each array has one row per pair.

    `warp` is the index of the warp under which the two are similar.
    """

    reference: Array
    warp: Array
    query_s: Array
    reference_s: Array
    weight: Array

    def take_rows(self, rows: Array | slice) -> "AudioCorrespondences":
        """Return the correspondences that `rows` selects."""
        return AudioCorrespondences(*(column[rows] for column in vars(self).values()))


def build_audio_postings(power: Array, start_s: float, codebook: AudioCodebook) -> Postings:
    """Return the postings of the spectrogram `power`, whose first frame is at `start_s`."""
    frame_indices = np.flatnonzero(mask_informative_frames(power)[:-1])[::REFERENCE_STRIDE]
    descriptors = compute_compound_descriptors(power, frame_indices, REFERENCE_STRIDE, Warp())
    words, codes = encode_vectors(project_descriptors(descriptors, codebook), codebook)
    ticks = np.rint((start_s + frame_indices * HOP_S) / TICK_S).astype(np.uint32)
    return Postings(words, codes, ticks[:, None])


def encode_vectors(vectors: Array, codebook: AudioCodebook) -> tuple[Array, Array]:
    """Return each vector's word, uint32 (n,), and its residual's product code, uint64 (n,)."""
    import faiss  # Imported here because it is slow to load and a search does not need it.

    words = find_nearest_words(vectors, codebook.centroids, 1)[:, 0]
    quantizer = faiss.ProductQuantizer(vectors.shape[1], CODE_BYTES, 8)
    faiss.copy_array_to_vector(codebook.subquantizers.ravel(), quantizer.centroids)
    quantizer.sync_transposed_centroids()
    codes = quantizer.compute_codes(compute_residuals(vectors, words, codebook.centroids))
    return words, codes.view("<u8")[:, 0]


def extract_audio_features(
    power: Array, times_s: Array, frame_mask: Array, config: AudioSearchConfig
) -> AudioFeatures:
    """Describe the frames of `power` in `frame_mask`, at the stride and warps of `config`."""
    frame_indices = np.flatnonzero(frame_mask)[:: config.stride]
    parts = [
        compute_compound_descriptors(power, frame_indices, config.stride, warp)
        for warp in config.warps
    ]
    return AudioFeatures(config, times_s[frame_indices], np.concatenate(parts))


def find_audio_correspondences(
    features: AudioFeatures, codebook: AudioCodebook, index: Index, exhaustive: Array | None = None
) -> tuple[AudioCorrespondences, Array]:
    """Search `index` for `features`. Return the correspondences and the saturated descriptor mask.

    A hit's weight decreases with its rank (INRIA 3.5) and its distance. With a saturated mask as
    `exhaustive`, only its descriptors are searched, with no quota and no ranks.
    """
    config, vectors = features.config, project_descriptors(features.descriptors, codebook)
    words = find_nearest_words(vectors, codebook.centroids, config.probe_count)
    subquantizer_columns = codebook.subquantizers.transpose(0, 2, 1).copy()

    def compute_distances(rows: Array, codes: Array, ranges: Array) -> Array:
        centroids = codebook.centroids
        return compute_adc_distances(
            vectors[rows], words[rows], centroids, subquantizer_columns, codes, ranges
        )

    if exhaustive is None:
        quota_scale = max(1.0, index.hours) ** config.quota_exponent
        far_quota = QUOTA_FAR * quota_scale
        quota = np.geomspace(max(QUOTA_NEAR, far_quota), far_quota, MAX_DISTANCE // 2).astype(
            np.int64
        )
        quota = np.pad(quota, (0, MAX_DISTANCE - len(quota)), "edge")
        budget = SearchBudget(config.max_postings, quota, NEAR_DISTANCE)
        hits, saturated = index.find_hits("audio", words, compute_distances, budget)
        rank_discount = np.log2(2 + (hits.rank - 1) / quota_scale)
    else:
        saturated = exhaustive
        hits = index.find_hits_exhaustively(
            "audio", words, compute_distances, EXHAUSTIVE_DISTANCE, exhaustive
        )
        rank_discount = np.log2(1 + EXHAUSTIVE_RANK)
    warp, frame = np.divmod(hits.descriptor, max(1, len(features.times_s)))
    weight = (1 - hits.distance / (MAX_DISTANCE + 8)) / rank_discount
    return AudioCorrespondences(
        hits.reference, warp, features.times_s[frame], hits.time_s, weight
    ), saturated


@kernel
def compute_adc_distances(
    vectors: Array,
    words: Array,
    centroids: Array,
    subquantizer_columns: Array,
    codes: Array,
    ranges: Array,
) -> Array:
    """Return the uint8 asymmetric distances from unit `vectors` to their `ranges` of `codes`.

    By equation 7, the cosine is the inner product with the word plus one table entry per code byte.
    `subquantizer_columns` (8, d / 8, 256) is the transposed product quantizer. For a vector with
    few codes, entries are computed on demand, which is cheaper than the whole table.
    """
    centroid_count, width = centroids.shape[1], centroids.shape[2]
    subvector_size = subquantizer_columns.shape[1]
    distances = np.empty((ranges[:, :, 1] - ranges[:, :, 0]).sum(), np.uint8)
    table = np.empty((CODE_BYTES, 256), np.float32)
    offset = 0
    for i in range(len(vectors)):
        vector, code_count = vectors[i], 0
        for probe in range(ranges.shape[1]):
            code_count += ranges[i, probe, 1] - ranges[i, probe, 0]
        use_table = code_count > 16
        if use_table:
            table[:] = 0
            for m in range(CODE_BYTES):
                for d in range(subvector_size):
                    value, column, entries = (
                        vector[m * subvector_size + d],
                        subquantizer_columns[m, d],
                        table[m],
                    )
                    for k in range(256):
                        entries[k] += value * column[k]
        for probe in range(ranges.shape[1]):
            prefetch_list(codes, ranges, i, probe)
            list_codes = codes[ranges[i, probe, 0] : ranges[i, probe, 1]]
            if not len(list_codes):
                continue
            first, second = words[i, probe] // centroid_count, words[i, probe] % centroid_count
            base = np.float32(0)
            for d in range(width):
                base += vector[d] * centroids[0, first, d]
                base += vector[width + d] * centroids[1, second, d]
            out = distances[offset : offset + len(list_codes)]
            for j in range(len(list_codes)):
                code, cosine = list_codes[j], base
                if use_table:
                    for m in range(CODE_BYTES):
                        cosine += table[m, (code >> np.uint64(8 * m)) & np.uint64(255)]
                else:
                    for m in range(CODE_BYTES):
                        byte = (code >> np.uint64(8 * m)) & np.uint64(255)
                        for d in range(subvector_size):
                            cosine += (
                                vector[m * subvector_size + d] * subquantizer_columns[m, d, byte]
                            )
                steps = (np.float32(1) - cosine) * np.float32(DISTANCE_STEPS)
                out[j] = np.uint8(min(max(steps, np.float32(0)), np.float32(255)))
            offset += len(list_codes)
    return distances
