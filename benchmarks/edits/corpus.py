"""The footage that queries are generated from."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import librosa
import numpy as np

from cliptrace.core.arrays import Array
from cliptrace.core.limits import Limits
from cliptrace.core.results import MediaInfo
from cliptrace.media import FrameSampling, decode_media

# One frame a second, of 64 x 36 pixels in area.
THUMBNAIL_SAMPLING = FrameSampling(64 * 36, 1.0)
# A clip has motion if the median difference of consecutive thumbnails exceeds this, in gray levels.
MIN_FRAME_DIFFERENCE = 2.0
# A clip is audible if three quarters of its seconds exceed this RMS amplitude.
MIN_AUDIO_RMS = 0.003
# Excerpts of the speech file start in this many seconds, and last up to 15 s.
MAX_SPEECH_START_S = 200


@dataclass(frozen=True)
class Clip:
    """A source file, and whether its video and its audio are worth copying."""

    path: Path
    info: MediaInfo
    has_motion: bool
    is_audible: bool


@dataclass(frozen=True)
class Corpus:
    """The clips to copy, clips that are unrelated to them, and a speech recording to mix in."""

    references: Sequence[Clip]
    unrelated: Sequence[Clip]
    speech_path: Path


def load_corpus(directory: Path, half: int | None = None) -> Corpus:
    """Analyze the clips in `directory`/references and `directory`/others.

    With `half` (0 or 1), only every second clip is used, starting at that index.
    """
    selection = slice(None) if half is None else slice(half, None, 2)
    references, unrelated = (
        [analyze_clip(path) for path in sorted((directory / name).iterdir())[selection]]
        for name in ("references", "others")
    )
    return Corpus(references, unrelated, directory / "speech.m4a")


def analyze_clip(path: Path) -> Clip:
    """Decode a file that has video and audio, and return it as a classified `Clip`."""
    info, thumbnails, audio = decode_clip(path)
    if len(thumbnails) < 2 or not info.has_sound:
        raise ValueError(f"{path} must have both video and audio, and last more than 1 s.")
    differences = abs(np.diff(thumbnails, axis=0)).mean((1, 2))
    rms = [librosa.feature.rms(y=each, frame_length=each.size, center=False) for each in audio]
    return Clip(
        path,
        info,
        has_motion=bool(np.median(differences) > MIN_FRAME_DIFFERENCE),
        is_audible=bool(np.quantile(rms, 0.25) > MIN_AUDIO_RMS),
    )


def decode_clip(path: Path) -> tuple[MediaInfo, Array, list[Array]]:
    """Return a file's metadata, thumbnails (seconds, height, width) and each second's audio."""
    with decode_media(path, THUMBNAIL_SAMPLING, limits=Limits(), chunk_s=1.0) as decoder:
        chunks = list(decoder)
    thumbnails = np.array([frame for chunk in chunks for frame in chunk.frames], float)
    return decoder.info, thumbnails, [chunk.audio[0] for chunk in chunks if chunk.audio.size]
