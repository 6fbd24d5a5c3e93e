"""The records of a reference's text and of text search results."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from cliptrace.core.records import Details, Reference


class Passage(NamedTuple):
    """A short text, and the time in seconds at which it is spoken or shown, if it has one.

    The catalog stores it as a JSON array, so the field order is part of the format.
    """

    time_s: float | None
    text: str


class Kind(StrEnum):
    """The type of a text source: metadata (`notes`), subtitles or transcribed speech."""

    NOTES = "notes"
    SUBTITLES = "subtitles"
    SPEECH = "speech"


@dataclass(frozen=True)
class Text:
    """The text of one source. Its `details` are defaults for those that no user has set."""

    kind: Kind
    passages: tuple[Passage, ...] = ()
    details: Details = field(default_factory=Details)


@dataclass(frozen=True, kw_only=True)
class Found(Reference):
    """A reference that matches a text query. The best result has a `score` of 1.

    `snippet` is the best-matching passage, or the names of the detected concepts. `time` is the
    time of that speech or detection, in seconds.
    """

    score: float
    snippet: str
    time: float | None


@dataclass(frozen=True)
class Cue:
    """A subtitle or a transcribed phrase, and its start time in seconds."""

    time: float
    text: str


@dataclass(frozen=True)
class Transcript:
    """One subtitle track or speech transcript. `source` is a file's path or an upload's name."""

    source: str
    kind: Kind
    cues: tuple[Cue, ...]


@dataclass(frozen=True)
class Transcribed:
    """The number of references transcribed, the number that had speech, and any warnings."""

    references: int
    with_speech: int
    warnings: tuple[str, ...]
