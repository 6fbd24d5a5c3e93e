"""Assignment to a product vocabulary (an inverted multi-index), for both video and audio."""

import numpy as np

from cliptrace.core.arrays import Array
from cliptrace.core.kernel import kernel

# A distance and its centroid's index share one int32, which limits the centroids per half.
MAX_CENTROIDS = 2**10
CENTROID_INDEX_MASK = MAX_CENTROIDS - 1
# Distances are computed in blocks of this many vectors and dimensions, which fit in registers.
BLOCK_ROWS, BLOCK_DIMENSIONS = 4, 8


def find_nearest_words(vectors: Array, centroids: Array, count: int) -> Array:
    """Return the `count` nearest words of each of the `vectors`, nearest first: uint32 (n, count).

    `centroids` is (2, k, h). Word i * k + j combines centroid i of the first half with centroid j
    of the second.
    """
    _, centroid_count, width = centroids.shape
    # |v - c|^2 = |v|^2 + |c|^2 - 2 v.c, with zeros to fill whole blocks.
    padded_width = width + -width % BLOCK_DIMENSIONS
    halves = np.zeros((2, len(vectors) + -len(vectors) % BLOCK_ROWS, padded_width), np.float32)
    halves[:, : len(vectors), :width] = vectors[:, : 2 * width].reshape(-1, 2, width).swapaxes(0, 1)
    columns = np.zeros((2, padded_width, MAX_CENTROIDS), np.float32)
    columns[:, :width, :centroid_count] = -2 * centroids.swapaxes(1, 2)
    norms = np.square(columns).sum(axis=1) / 4
    return _run_multi_sequence(halves, columns, norms, centroid_count, count)[: len(vectors)]


def compute_residuals(vectors: Array, words: Array, centroids: Array) -> Array:
    """Return `vectors` (n, d) minus the two centroids of each of their `words` (n,)."""
    _, centroid_count, width = centroids.shape
    residuals = vectors.copy()
    residuals[:, :width] -= centroids[0, words // centroid_count]
    residuals[:, width : 2 * width] -= centroids[1, words % centroid_count]
    return residuals


@kernel
def _run_multi_sequence(
    halves: Array, columns: Array, norms: Array, centroid_count: int, count: int
) -> Array:
    """Return each vector's `count` nearest words, uint32 (n, count), by multi-sequence search.

    Distances are float32 viewed as int32. Positive floats sort as their bits do, so with a
    centroid's index in the lowest bits, one vectorized minimum finds the next centroid. Each half
    is ranked only as deep as needed.
    """
    words = np.empty((halves.shape[1], count), np.uint32)
    distances = np.empty((2, BLOCK_ROWS * MAX_CENTROIDS), np.float32)
    keys = distances.view(np.int32).reshape(2, BLOCK_ROWS, MAX_CENTROIDS)
    ranked = np.empty((2, count + 1), np.int32)
    values = ranked.view(np.float32)
    ranked_counts = np.empty(2, np.int64)
    # For each rank of half 0: its next rank of half 1, and the sum of the two as a key.
    partner, frontier = np.empty(count + 1, np.int64), np.empty(count + 1, np.int32)
    sums = frontier.view(np.float32)
    for vector_index in range(len(words)):
        row = vector_index % BLOCK_ROWS
        for half in range(2):
            if not row:
                _compute_block_distances(
                    halves[half, vector_index:], columns[half], norms[half], distances[half]
                )
            row_keys = keys[half, row]
            for i in range(centroid_count):
                row_keys[i] = (max(row_keys[i], 0) & ~CENTROID_INDEX_MASK) | i
            ranked[half, 0] = _find_next_key(row_keys[:centroid_count], np.int32(-1))
        ranked_counts[:] = 1
        partner[:] = best = 0
        for rank in range(count):
            first, second = ranked[0, best], ranked[1, partner[best]]
            words[vector_index, rank] = (first & CENTROID_INDEX_MASK) * centroid_count + (
                second & CENTROID_INDEX_MASK
            )
            if rank + 1 == count:
                break
            partner[best] += 1
            for half, next_rank in enumerate((best + 1, partner[best])):
                if next_rank == ranked_counts[half] and next_rank < centroid_count:
                    row_keys = keys[half, row, :centroid_count]
                    ranked[half, next_rank] = _find_next_key(row_keys, ranked[half, next_rank - 1])
                    ranked_counts[half] += 1
            for i in (best, ranked_counts[0] - 1):
                sums[i] = (
                    values[0, i] + values[1, partner[i]] if partner[i] < centroid_count else np.inf
                )
                frontier[i] = (frontier[i] & ~CENTROID_INDEX_MASK) | i
            best = int(
                _find_next_key(frontier[: ranked_counts[0]], np.int32(-1)) & CENTROID_INDEX_MASK
            )
    return words


@kernel
def _compute_block_distances(vectors: Array, columns: Array, norms: Array, out: Array) -> None:
    """Fill `out` with the squared distances from the first four `vectors` to all centroids.

    BLAS is slower on so few dimensions, and its results would leave the cache before they are read.
    """
    size = MAX_CENTROIDS
    for row in range(BLOCK_ROWS):
        squared_norm = np.float32(0)
        for value in vectors[row]:
            squared_norm += value * value
        for k in range(size):
            out[row * size + k] = squared_norm + norms[k]
    for start in range(0, len(columns), BLOCK_DIMENSIONS):
        block = columns.ravel()[start * size :]
        p, q, r, s = vectors[0, start:], vectors[1, start:], vectors[2, start:], vectors[3, start:]
        for k in range(size):
            a, b, c, d = out[k], out[size + k], out[2 * size + k], out[3 * size + k]
            for i in range(BLOCK_DIMENSIONS):
                entry = block[i * size + k]
                a, b, c, d = a + p[i] * entry, b + q[i] * entry, c + r[i] * entry, d + s[i] * entry
            out[k], out[size + k], out[2 * size + k], out[3 * size + k] = a, b, c, d


@kernel
def _find_next_key(keys: Array, previous: np.int32) -> np.int32:
    """Return the smallest of `keys` above `previous`. Smaller keys wrap around as unsigned."""
    floor, minimum = np.uint32(previous + 1), np.uint32(2**32 - 1)
    for i in range(len(keys)):
        minimum = min(minimum, np.uint32(keys[i] - floor))
    return np.int32(minimum + floor)
