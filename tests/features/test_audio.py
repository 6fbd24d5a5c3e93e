"""Audio spectrograms, the gate and the compound descriptor."""

import librosa
import numpy as np
import pytest

from cliptrace.features.audio import spectrogram
from cliptrace.features.audio.descriptors import (
    DESCRIPTOR_BANDS,
    Warp,
    compute_compound_descriptors,
)
from cliptrace.media import AUDIO_RATE_HZ

TIME_S = np.arange(3 * AUDIO_RATE_HZ) / AUDIO_RATE_HZ
NOISE = np.random.default_rng(0).normal(0, 0.1, len(TIME_S)).astype(np.float32)


def test_log_mel_spectrogram_matches_librosa():
    emphasized = np.append(0, NOISE[1:] - spectrogram.PRE_EMPHASIS * NOISE[:-1])
    mel = librosa.feature.melspectrogram(
        y=emphasized,
        sr=AUDIO_RATE_HZ,
        n_fft=spectrogram.FFT_SIZE,
        hop_length=spectrogram.HOP_SAMPLES,
        n_mels=48,
        fmin=300,
        fmax=3000,
        htk=True,
        norm=None,
    ).T
    floor = (
        spectrogram.RELATIVE_FLOOR * mel.mean(axis=1, keepdims=True) + spectrogram.ABSOLUTE_FLOOR
    )
    actual = spectrogram.compute_log_mel_spectrogram(
        spectrogram.compute_power_spectrogram(NOISE), DESCRIPTOR_BANDS
    )
    assert actual == pytest.approx(np.log(mel + floor), abs=1e-3)


def test_shifted_filter_bank_maps_a_shifted_tone_to_the_same_band():
    def find_peak_band(hz, semitones):
        power = spectrogram.compute_power_spectrogram(
            np.sin(2 * np.pi * hz * TIME_S).astype(np.float32)
        )
        return spectrogram.compute_log_mel_spectrogram(power, DESCRIPTOR_BANDS, semitones)[
            50
        ].argmax()

    assert (
        find_peak_band(1000 * 2 ** (3 / 12), 3)
        == find_peak_band(1000, 0)
        != find_peak_band(1000, 3)
    )


@pytest.mark.parametrize(
    ("samples", "is_informative"),
    [
        (NOISE, True),
        (NOISE / 300, True),
        (NOISE * 0, False),
        (np.sin(2 * np.pi * 1000 * TIME_S), False),
        (np.sign(np.sin(2 * np.pi * 100 * TIME_S + 0.1)) + NOISE / 30, False),
    ],
    ids=["noise", "quiet noise", "silence", "tone", "hum"],
)
def test_gate_depends_on_relative_change_and_not_on_level(samples, is_informative):
    mask = spectrogram.mask_informative_frames(
        spectrogram.compute_power_spectrogram(samples.astype(np.float32))
    )
    assert (mask[40:-40] == is_informative).all()


def test_descriptors_have_144_dimensions_and_are_gain_invariant():
    frames = np.arange(10, 170, 2)
    loud, soft = (
        compute_compound_descriptors(
            spectrogram.compute_power_spectrogram(NOISE * gain), frames, 2, Warp()
        )
        for gain in (1, 0.1)
    )
    assert loud.shape == (80, 144)
    assert soft == pytest.approx(loud, abs=1e-2)
