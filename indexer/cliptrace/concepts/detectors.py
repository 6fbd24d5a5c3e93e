"""Stores trained concept detectors as plain arrays, and scores keyframes with NumPy alone."""

import io
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from cliptrace.concepts.records import Keyframes, Scores
from cliptrace.core.arrays import Array

# The number of keyframes scored at a time, which bounds the size of the kernel matrix.
_BATCH_SIZE = 1024


@dataclass(frozen=True)
class Detectors:
    """One Gaussian SVM for each of c concepts and each of k feature types.

    `support` holds the float16 (s, d) support vectors. `scales` (k, d) weights the dimensions in
    each type's distance, and is 0 outside that type. `weights` (k, s, c) and `biases` (k, c) give
    log-odds, with Platt calibration included. `refinement` (c, c) is the product of the random walk
    and agreement matrices.
    """

    names: Array
    support: Array
    scales: Array
    weights: Array
    biases: Array
    refinement: Array

    def to_bytes(self) -> bytes:
        """Return the stored payload, an .npz archive. Its array names are part of the format."""
        buffer = io.BytesIO()
        np.savez(
            buffer,
            allow_pickle=False,
            names=self.names,
            support=self.support,
            scales=self.scales,
            weights=self.weights,
            biases=self.biases,
            refinement=self.refinement,
        )
        return buffer.getvalue()

    def score_vectors(self, vectors: Array) -> Array:
        """Return the (n, c) concept probabilities for the (n, d) feature `vectors`.

        The probabilities are averaged over feature types, multiplied by `refinement`, and clipped
        to [0, 1].
        """
        log_odds = [
            compute_rbf_kernel(vectors, self.support, scale) @ weights + biases
            for scale, weights, biases in zip(self.scales, self.weights, self.biases, strict=True)
        ]
        fused = np.mean(0.5 + 0.5 * np.tanh(np.array(log_odds) / 2), 0)
        result: Array = np.clip(fused @ self.refinement, 0, 1)
        return result

    def score_keyframes(self, keyframes: Keyframes) -> dict[str, Scores]:
        """Return each concept's scores for `keyframes`, by concept name."""
        times_s, vectors = unpack_keyframes(keyframes)
        batches = np.split(vectors, range(_BATCH_SIZE, len(vectors), _BATCH_SIZE))
        scores_by_concept = np.concatenate([self.score_vectors(batch) for batch in batches]).T
        return {
            str(name): Scores(
                row.astype(np.float16).tobytes(),
                round(float(row.max()), 4),
                round(float(times_s[row.argmax()]), 3),
            )
            for name, row in zip(self.names, scores_by_concept, strict=True)
        }


@lru_cache(maxsize=1)
def load_detectors(payload: bytes) -> Detectors:
    """Return the detectors in a `payload` that `Detectors.to_bytes` produced."""
    with np.load(io.BytesIO(payload)) as archive:
        return Detectors(
            names=archive["names"],
            support=archive["support"],
            scales=archive["scales"],
            weights=archive["weights"],
            biases=archive["biases"],
            refinement=archive["refinement"],
        )


def unpack_keyframes(keyframes: Keyframes) -> tuple[Array, Array]:
    """Return the (n,) float32 times in seconds and the (n, d) float16 features of `keyframes`."""
    times_s = np.frombuffer(keyframes.times, np.float32)
    return times_s, np.frombuffer(keyframes.vectors, np.float16).reshape(len(times_s), -1)


def compute_rbf_kernel(left: Array, right: Array, scale: Array) -> Array:
    """Return the (n, m) matrix exp(-|scale * (a - b)|^2) for rows a of `left` and b of `right`."""
    is_used = scale > 0
    a, b = left[:, is_used] * scale[is_used], right[:, is_used] * scale[is_used]
    result: Array = np.exp(2 * a @ b.T - np.square(a).sum(1)[:, None] - np.square(b).sum(1))
    return result
