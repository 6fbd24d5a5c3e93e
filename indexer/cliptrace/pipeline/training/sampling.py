"""The steps that both codebooks share: reservoir sampling, oriented PCA and k-means."""

from typing import Generic, TypeVar

import faiss
import numpy as np

from cliptrace.core.arrays import Array
from cliptrace.core.errors import InvalidInputError
from cliptrace.index.vocabulary import MAX_CENTROIDS

Item = TypeVar("Item")

# Each half of the vocabulary needs at least this many samples for each of its centroids.
SAMPLES_PER_CENTROID = 20
MIN_SAMPLES = 2000


class Reservoir(Generic[Item]):
    """A uniform random sample of at most `capacity` of the items offered."""

    def __init__(self, capacity: int, rng: np.random.Generator) -> None:
        self.items: list[Item] = []
        self._capacity, self._rng, self._offered_count = capacity, rng, 0

    def offer_item(self, item: Item) -> None:
        """Add `item` to the reservoir sample.

        If the reservoir is at capacity, `item` either replaces a random item or is discarded.
        """
        self._offered_count += 1
        if len(self.items) < self._capacity:
            self.items.append(item)
        elif (slot := self._rng.integers(self._offered_count)) < self._capacity:
            self.items[slot] = item


def require_samples(descriptor_count: int, modality: str) -> None:
    """Raise `InvalidInputError` if `descriptor_count` is below `MIN_SAMPLES`."""
    if descriptor_count < MIN_SAMPLES:
        raise InvalidInputError(
            f"The files contain too little {modality} to train on: {descriptor_count} descriptors, "
            f"where the minimum is {MIN_SAMPLES}. Provide at least several minutes of varied "
            "footage, and preferably hours."
        )


def fit_oriented_pca(samples: Array, errors: Array, count: int) -> tuple[Array, Array]:
    """Find the `count` directions in which `samples` vary most relative to `errors`.

    Returns the projection (d, count), under which the `errors` have unit variance, best direction
    first, and the variance of the `samples` along each direction.
    """
    noise = errors.T.astype(np.float64) @ errors / len(errors)
    noise += 0.05 * np.trace(noise) / len(noise) * np.eye(len(noise))
    whitening = np.linalg.inv(np.linalg.cholesky(noise)).T
    variances, directions = np.linalg.eigh(whitening.T @ np.cov(samples.T) @ whitening)
    return (whitening @ directions)[:, ::-1][:, :count], variances[::-1][:count]


def choose_centroid_count(sample_count: int) -> int:
    """Return the number of centroids for each half of the vocabulary, which is even."""
    return min(MAX_CENTROIDS, sample_count // SAMPLES_PER_CENTROID // 2 * 2)


def train_centroids(vectors: Array, count: int) -> Array:
    """Return `count` k-means centroids of `vectors` (n, d): float32 (count, d)."""
    clustering = faiss.Kmeans(vectors.shape[1], count, niter=20, min_points_per_centroid=1)
    clustering.train(np.ascontiguousarray(vectors))
    return np.asarray(clustering.centroids)
