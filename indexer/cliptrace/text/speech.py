"""Transcribes a proxy's audio with Whisper.

Whisper hallucinates text for silence and music. It therefore receives only the audio that voice
activity detection (VAD) classifies as speech, and low-confidence or repetitive segments are
dropped.
"""

from collections.abc import Callable, Iterator
from functools import lru_cache
from pathlib import Path

import numpy as np
from faster_whisper import WhisperModel
from faster_whisper.transcribe import Segment
from faster_whisper.vad import VadOptions, get_speech_timestamps

from cliptrace.core.arrays import Array
from cliptrace.core.errors import InvalidInputError
from cliptrace.core.pretrained import translate_load_errors
from cliptrace.media import AUDIO_RATE_HZ, Proxy
from cliptrace.text.records import Kind, Passage, Text
from cliptrace.text.whisper import get_converted_model

RATE_HZ = 16_000
# The duration of audio that is in memory at a time.
CHUNK_S = 600.0
# The duration of Whisper's input window.
WINDOW_S = 30.0
# Looser thresholds keep more faint speech, but also more hallucinated text.
MIN_LOG_PROBABILITY = -1.0
MAX_NO_SPEECH_PROBABILITY = 0.8
MAX_COMPRESSION_RATIO = 2.4
_VAD_OPTIONS = VadOptions(
    threshold=0.5,
    min_speech_duration_ms=250,
    max_speech_duration_s=WINDOW_S - 2,
    min_silence_duration_ms=500,
    speech_pad_ms=200,
)


def validate_model(model: str, language: str | None) -> None:
    """Download and load `model`, and raise `InvalidInputError` if it lacks `language`.

    This runs before any transcription, so that a failure is reported once.
    """
    supported_languages = _load_model(model, 1).supported_languages
    if language is not None and language not in supported_languages:
        raise InvalidInputError(
            f"The model does not support the language {language!r}. Use a code such as en or ja."
        )


def transcribe_proxy(
    path: Path, model: str, language: str | None, threads: int, progress: Callable[[float], None]
) -> Text:
    """Return the timed transcript of the first audio track of the proxy at `path`.

    If `language` is None, it is detected for each window. `progress` receives the completed
    fraction.
    """
    passages = []
    with Proxy(path) as proxy:
        for start_s, audio in _iterate_speech_windows(proxy, progress):
            segments, _ = _load_model(model, threads).transcribe(
                audio,
                # Per-window language detection needs no extra pass, unlike up-front detection.
                language=language or "en",
                multilingual=language is None,
                beam_size=1,
                temperature=0.0,
                condition_on_previous_text=False,
            )
            passages += [
                Passage(round(start_s + segment.start, 2), segment.text.strip())
                for segment in segments
                if _is_reliable(segment) and segment.start < len(audio) / RATE_HZ
            ]
    return Text(Kind.SPEECH, tuple(passages))


@lru_cache(maxsize=1)
def _load_model(model: str, threads: int) -> WhisperModel:
    """Return `model` loaded for int8 inference on `threads` CPU threads."""
    with translate_load_errors(model):
        return WhisperModel(
            str(get_converted_model(model)), "cpu", compute_type="int8", cpu_threads=threads
        )


def _iterate_speech_windows(
    proxy: Proxy, progress: Callable[[float], None]
) -> Iterator[tuple[float, Array]]:
    """Yield each speech window's start in seconds and its float32 samples at `RATE_HZ`.

    A window begins with speech and lasts at most `WINDOW_S`. Its non-speech samples are zero.
    """
    start_s = 0.0
    while start_s < proxy.duration_s:
        end_s = min(start_s + CHUNK_S, proxy.duration_s)
        tracks = proxy.read_audio(start_s, end_s)
        if not tracks.size:
            return
        audio = _upsample_audio(tracks[0])
        windows: list[list[slice]] = []
        for speech in get_speech_timestamps(audio, _VAD_OPTIONS):
            if not windows or speech["end"] - windows[-1][0].start > WINDOW_S * RATE_HZ:
                windows.append([])
            windows[-1].append(slice(speech["start"], speech["end"]))
        if end_s < proxy.duration_s and windows and windows[-1][0].start > len(audio) / 2:
            # The chunk may end mid-word, so its last window starts the next chunk.
            end_s = start_s + windows.pop()[0].start / RATE_HZ
        speech_audio = np.zeros_like(audio)
        for window in windows:
            for sample_range in window:
                speech_audio[sample_range] = audio[sample_range]
            window_start_s = start_s + window[0].start / RATE_HZ
            progress(window_start_s / proxy.duration_s)
            yield window_start_s, speech_audio[window[0].start : window[-1].stop]
        start_s = end_s
        progress(start_s / proxy.duration_s)


def _upsample_audio(audio: Array) -> Array:
    """Return `audio` resampled from the proxy's rate to `RATE_HZ`, as float32.

    The input is padded to whole seconds, because the FFT is fast for such lengths.
    """
    factor, fft_length = RATE_HZ // AUDIO_RATE_HZ, (len(audio) // AUDIO_RATE_HZ + 1) * AUDIO_RATE_HZ
    upsampled = factor * np.fft.irfft(np.fft.rfft(audio, fft_length), factor * fft_length)
    return upsampled[: factor * len(audio)].astype(np.float32)


def _is_reliable(segment: Segment) -> bool:
    """Return whether `segment` has text, and passes the confidence and repetition thresholds."""
    return bool(
        any(map(str.isalnum, segment.text))
        and segment.avg_logprob >= MIN_LOG_PROBABILITY
        and segment.no_speech_prob <= MAX_NO_SPEECH_PROBABILITY
        and segment.compression_ratio <= MAX_COMPRESSION_RATIO
    )
