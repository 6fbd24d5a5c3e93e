import wave
from importlib.util import find_spec

import numpy as np
import pytest

from cliptrace.core.errors import InvalidInputError, ModelUnavailableError

# From Debian's pocketsphinx-testdata: Sense and Sensibility, read for LibriVox, at 16 kHz.
SPEECH_SAMPLE_PATH = (
    "/usr/share/pocketsphinx/test/data/librivox/sense_and_sensibility_01_austen_64kb-{}.wav"
)
RATE_HZ = 16_000


def read_speech_sample(number):
    with wave.open(SPEECH_SAMPLE_PATH.format(number)) as file:
        return np.frombuffer(file.readframes(file.getnframes()), "<i2")


def generate_silence(duration_s):
    return np.zeros(duration_s * RATE_HZ)


def generate_music(duration_s):
    """Return `duration_s` seconds of exponentially decaying chords, two per second."""
    time_s = np.arange(RATE_HZ // 2) / RATE_HZ
    roots = np.random.default_rng(0).integers(0, 12, 2 * duration_s)
    chords = 220 * 2 ** ((roots[:, None, None] + np.array([0, 4, 7, 12])[:, None]) / 12)
    return (4000 * np.sin(2 * np.pi * chords * time_s).sum(1) * np.exp(-5 * time_s)).ravel()


def write_wav(path, *parts):
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, RATE_HZ, 0, "NONE", ""))
        file.writeframes(np.concatenate(parts).astype("<i2").tobytes())
    return path


@pytest.mark.models
def test_real_speech_is_found_at_its_time_and_music_gives_no_text(empty_collection, tmp_path):
    first, second = read_speech_sample("0880"), read_speech_sample("0890")
    write_wav(
        tmp_path / "talk.wav",
        generate_music(12),
        first,
        generate_silence(30),
        second,
        generate_music(5),
    )
    write_wav(tmp_path / "tune.wav", generate_silence(10), generate_music(20))
    write_wav(tmp_path / "subtitled.wav", first)
    (tmp_path / "subtitled.srt").write_text("1\n00:00:00,000 --> 00:00:02,000\nWords\n")
    ids = {
        added.path.stem: added.reference.id
        for added in empty_collection.add_all(tmp_path.glob("*.wav"))
    }
    with pytest.raises(InvalidInputError, match="does not support the language"):
        empty_collection.words.transcribe(language="zz")

    result = empty_collection.words.transcribe()
    assert (result.references, result.with_speech, result.warnings) == (2, 1, ())
    for query, time_s in (("young man", 12), ("rather selfish", 42 + len(first) / RATE_HZ)):
        (item,) = empty_collection.find(query).items
        assert (item.name, item.time) == ("talk.wav", pytest.approx(time_s, abs=1))
    assert [transcript.cues for transcript in empty_collection.words.transcripts(ids["tune"])] == [
        ()
    ]
    assert empty_collection.words.transcribe().references == 0


@pytest.mark.models
def test_speech_across_a_chunk_boundary_is_transcribed_in_full(
    empty_collection, tmp_path, monkeypatch
):
    from cliptrace.text import speech, tasks

    monkeypatch.setattr(speech, "CHUNK_S", 10.0)
    added = empty_collection.add(
        write_wav(
            tmp_path / "talk.wav",
            generate_silence(8),
            read_speech_sample("0890"),
            generate_silence(3),
        )
    )
    text = speech.transcribe_proxy(
        empty_collection.proxy(added.reference.id), tasks.SPEECH_MODEL, "en", 1, float
    )
    assert text.passages[0].time_s == pytest.approx(8, abs=1)
    assert "rather cold" in text.passages[0].text and "selfish" in text.passages[0].text


def test_the_error_names_a_missing_extra_or_model(collection, tmp_path):
    cause = "has no model" if find_spec("faster_whisper") else r"cliptrace\[speech\]"
    with pytest.raises(ModelUnavailableError, match=cause):
        collection.words.transcribe(model=str(tmp_path))
