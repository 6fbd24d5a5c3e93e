"""Builds one generated file as an FFmpeg filter graph, together with its ground truth."""

import itertools
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import NamedTuple

from benchmarks.edits.corpus import MAX_SPEECH_START_S, Clip, Corpus

FRAME_RATE_HZ = 25
SAMPLE_RATE_HZ = 22050
ENCODER_OPTIONS = ("-preset", "superfast", "-crf", "28", "-pix_fmt", "yuv420p", "-b:a", "48k")

TruthRow = dict[str, str | float]


class Chains(NamedTuple):
    """The video and audio filter chains of one part of a file. Neither has an output label yet."""

    video: str
    audio: str


@dataclass(frozen=True)
class Excerpt:
    """An interval of a clip, and the filter chains that read its video and its audio."""

    clip: Clip
    start_s: float
    duration_s: float
    video: str
    audio: str

    @property
    def chains(self) -> Chains:
        return Chains(self.video, self.audio)


class QueryBuilder:
    """Collects the inputs, filter graph and truth rows of one file.

    Every random choice comes from `rng`, so the same `seed` and `corpus` give the same file.
    All video is scaled to the frame size of the first excerpt.
    """

    def __init__(self, corpus: Corpus, seed: str) -> None:
        self.corpus = corpus
        self.rng = Random(seed)
        self.truth_rows: list[TruthRow] = []
        # A later option overrides an earlier one.
        self.encoder_options = list(ENCODER_OPTIONS)
        self._frame_size: tuple[int, int] | None = None
        self._inputs: list[tuple[str, ...]] = []
        self._graph: list[str] = []
        self._label_numbers = itertools.count()
        self._output_labels: list[str] = []
        self._used_paths: set[Path] = set()

    def draw_uniform(self, low: float, high: float, *, random_sign: bool = False) -> float:
        """Return a uniform random number from `low` to `high`, rounded to two decimals."""
        value = self.rng.uniform(low, high)
        return round(value * self.rng.choice([-1, 1]) if random_sign else value, 2)

    def draw_duration_s(self, min_frames: int, max_frames: int) -> float:
        """Return a random duration of whole frames, from `min_frames` to below `max_frames`."""
        return self.rng.randrange(min_frames, max_frames) / FRAME_RATE_HZ

    def choose_clip(self, clips: Sequence[Clip], duration_s: float) -> Clip:
        """Return a random clip that is longer than `duration_s` and not yet in this file."""
        eligible = [
            clip
            for clip in clips
            if clip.info.duration_s > duration_s + 0.5 and clip.path not in self._used_paths
        ]
        if not eligible:
            raise ValueError(
                f"The corpus is too small: none of {len(clips)} suitable clips is unused and "
                f"longer than {duration_s + 0.5:g} s."
            )
        (chosen,) = self.rng.choices(eligible, [clip.info.duration_s**0.5 for clip in eligible])
        self._used_paths.add(chosen.path)
        return chosen

    def cut_reference(
        self, duration_s: float, *, needs_motion: bool = True, needs_audio: bool = False
    ) -> Excerpt:
        """Return a random excerpt of a reference that has motion and audible audio as required."""
        suitable = [
            clip
            for clip in self.corpus.references
            if (clip.has_motion or not needs_motion) and (clip.is_audible or not needs_audio)
        ]
        return self.cut_clip(self.choose_clip(suitable, duration_s), duration_s)

    def cut_unrelated_clip(self, duration_s: float) -> Excerpt:
        """Return a random excerpt of a clip that is not a reference."""
        return self.cut_clip(self.choose_clip(self.corpus.unrelated, duration_s), duration_s)

    def cut_clip(self, clip: Clip, duration_s: float, start_s: float | None = None) -> Excerpt:
        """Return an excerpt of `clip` from `start_s`, which is random by default."""
        if start_s is None:
            start_s = self.draw_uniform(0, clip.info.duration_s - duration_s - 0.3)
        self._frame_size = self._frame_size or (clip.info.width, clip.info.height)
        index = self._add_input(clip.path, start_s, duration_s)
        video = f"[{index}:v]scale={self.format_size(1)},setsar=1,fps={FRAME_RATE_HZ}"
        audio = f"[{index}:a]aresample={SAMPLE_RATE_HZ},pan=mono|c0=c0"
        return Excerpt(clip, start_s, duration_s, video, audio)

    def cut_speech(self, duration_s: float) -> str:
        """Return the filter chain of a random excerpt of the speech recording."""
        start_s = self.draw_uniform(0, MAX_SPEECH_START_S)
        index = self._add_input(self.corpus.speech_path, start_s, duration_s)
        return f"[{index}:a]aresample={SAMPLE_RATE_HZ}"

    def format_size(self, factor: float, separator: str = ":") -> str:
        """Return the frame's width and height times `factor`, each rounded to an even number."""
        assert self._frame_size is not None, "The first excerpt sets the frame size."
        return separator.join(str(round(side * factor / 2) * 2) for side in self._frame_size)

    def create_label(self) -> str:
        """Return a link label, in brackets, that is unique in this graph."""
        return f"[link{next(self._label_numbers)}]"

    def add_chain(self, chain: str) -> str:
        """Add a filter chain to the graph, and return the label of its output."""
        label = self.create_label()
        self._graph.append(chain + label)
        return label

    def record_copy(
        self,
        excerpt: Excerpt,
        query_start_s: float = 0.0,
        speed: float = 1.0,
        **columns: float | str,
    ) -> None:
        """Add the truth row of a copy of `excerpt`, with further `columns` of the truth file."""
        self.truth_rows.append(
            {
                "ref_id": excerpt.clip.path.stem,
                "query_start": round(query_start_s, 2),
                "query_end": round(query_start_s + excerpt.duration_s / speed, 2),
                "ref_start": excerpt.start_s,
                "ref_end": round(excerpt.start_s + excerpt.duration_s, 2),
                "speed": speed,
                **columns,
            }
        )

    def concatenate_parts(self, parts: Sequence[Chains]) -> None:
        """Complete the graph with `parts`, played one after another."""
        labels = "".join(
            self.add_chain(f"{part.video},setsar=1") + self._add_audio_chain(part.audio)
            for part in parts
        )
        self._output_labels = ["[v]", "[a]"]
        self._graph.append(f"{labels}concat={len(parts)}:1:1[v][a]")

    def concatenate_audio(self, chains: Sequence[str]) -> None:
        """Complete the graph of a file without video with `chains`, played one after another."""
        labels = "".join(map(self._add_audio_chain, chains))
        self._output_labels = ["[a]"]
        self._graph.append(f"{labels}concat={len(chains)}:0:1[a]")

    def render_file(self, path: Path) -> None:
        """Run FFmpeg on the completed graph, and write the result to `path`."""
        command = ["ffmpeg", "-v", "error", "-nostdin", "-y"]
        command += [argument for arguments in self._inputs for argument in arguments]
        command += ["-filter_complex", ";".join(self._graph)]
        command += [argument for label in self._output_labels for argument in ("-map", label)]
        subprocess.run([*command, "-threads", "1", *self.encoder_options, str(path)], check=True)

    def _add_input(self, path: Path, start_s: float, duration_s: float) -> int:
        """Add an interval of a file as an FFmpeg input, and return the input's index."""
        self._inputs.append(("-ss", str(start_s), "-t", str(duration_s), "-i", str(path)))
        return len(self._inputs) - 1

    def _add_audio_chain(self, chain: str) -> str:
        return self.add_chain(f"{chain},aresample={SAMPLE_RATE_HZ}")


def format_silence(duration_s: float) -> str:
    """Return a filter chain that generates `duration_s` of silence."""
    return f"anullsrc=r={SAMPLE_RATE_HZ}:cl=mono,atrim=end={duration_s}"
