"""Training of the audio codebook, and the isolation of its librosa dependency."""

import subprocess
import sys

import numpy as np
import pytest

from cliptrace.core.errors import InvalidInputError
from cliptrace.media import AUDIO_RATE_HZ
from cliptrace.pipeline.training.audio import train_audio_codebook


def build_noise_excerpts(count):
    """Return `count` excerpts of white noise, of different durations from 1 s to 3 s."""
    rng = np.random.default_rng(0)
    lengths = rng.integers(AUDIO_RATE_HZ, 3 * AUDIO_RATE_HZ, count)
    return [rng.normal(0, 0.1, length).astype(np.float32) for length in lengths]


def test_audio_codebook_trains_on_excerpts_of_different_durations():
    codebook = train_audio_codebook(build_noise_excerpts(45), np.random.default_rng(0))

    assert codebook.projection.shape == (144, 48)
    assert codebook.subquantizers.shape == (8, 256, 6)
    assert all(np.isfinite(array).all() for array in vars(codebook).values())


def test_too_few_descriptors_are_rejected():
    with pytest.raises(InvalidInputError, match=r"too little audio.*minimum is 2000"):
        train_audio_codebook(build_noise_excerpts(2), np.random.default_rng(0))


def test_indexing_and_search_do_not_import_librosa():
    program = "import sys, cliptrace.pipeline.search; assert 'librosa' not in sys.modules"
    subprocess.run([sys.executable, "-c", program], check=True)
