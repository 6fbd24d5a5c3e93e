"""Word assignment against brute force, and loading of model files."""

import numpy as np
import pytest

from cliptrace.core.errors import DamagedDataError
from cliptrace.index.codebooks import load_model
from cliptrace.index.shipped_model import SHIPPED_MODEL
from cliptrace.index.vocabulary import compute_residuals, find_nearest_words


@pytest.mark.parametrize(("size", "count"), [(100, 1), (100, 64), (8, 64), (1024, 8)])
def test_nearest_words_match_brute_force(size, count):
    rng = np.random.default_rng(size)
    centroids = rng.standard_normal((2, size, 4), np.float32)
    vectors = rng.standard_normal((70, 11), np.float32)
    words = find_nearest_words(vectors, centroids, count)
    for vector, vector_words in zip(vectors, words, strict=True):
        first, second = ((vector[:8].reshape(2, 1, 4) - centroids) ** 2).sum(axis=2)
        distances = (first[:, None] + second).ravel()
        assert len(set(vector_words)) == count
        assert distances[vector_words] == pytest.approx(
            np.sort(distances)[:count], rel=1e-3, abs=1e-5
        )
        residual = compute_residuals(vector[None], vector_words[:1], centroids)[0]
        assert residual[:8] @ residual[:8] == pytest.approx(distances[vector_words[0]], rel=1e-4)


def test_the_shipped_model_is_small_and_has_a_million_words():
    model = load_model(SHIPPED_MODEL)
    assert SHIPPED_MODEL.stat().st_size < 25e6
    assert model.visual.centroids.shape[:2] == model.audio.centroids.shape[:2] == (2, 1024)


@pytest.mark.parametrize(
    "content", [b"", b"not a model", SHIPPED_MODEL.read_bytes()[:5000]], ids=len
)
def test_malformed_model_file_is_rejected(tmp_path, content):
    (tmp_path / "model.npz").write_bytes(content)
    with pytest.raises(DamagedDataError):
        load_model(tmp_path / "model.npz")
