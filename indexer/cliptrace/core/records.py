"""The records that a `Collection` accepts and returns.

Field names are the JSON keys of the command line, the HTTP API and stored runs. Times are seconds.
"""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import Any, Generic, TypeVar

from cliptrace.core.errors import CliptraceError, InvalidInputError
from cliptrace.core.results import AudioEvidence, VideoEvidence
from cliptrace.core.search_options import Modality, Profile, validate_modality

_Item = TypeVar("_Item")


class Verdict(StrEnum):
    """A reviewer's decision on a match."""

    CONFIRMED = "confirmed"
    DISMISSED = "dismissed"


class Coverage(StrEnum):
    """How much of a query was compared with the references. A run's warnings give the cause."""

    FULL = "full"
    PARTIAL = "partial"
    NONE = "none"


# An interval that occurs in this many otherwise different references is shared content.
MIN_SHARING_REFERENCES = 5


@dataclass(frozen=True)
class Exclusion:
    """An interval of a reference whose video, audio or both are excluded from matches."""

    start: float
    end: float
    modality: Modality = Modality.BOTH

    def __post_init__(self) -> None:
        if not 0 <= self.start < self.end < math.inf:
            raise InvalidInputError(
                "An excluded interval must start at 0 or later and end after its start, "
                f"not run from {self.start} to {self.end}."
            )
        validate_modality(self.modality)


@dataclass(frozen=True)
class Details:
    """A reference's editable metadata. None leaves a field unchanged."""

    title: str | None = None
    description: str | None = None
    tags: tuple[str, ...] | None = None


@dataclass(frozen=True)
class Reference:
    """One indexed file. `digest` is its SHA-256; `paths` are its source paths."""

    id: str
    name: str
    duration: float
    digest: str
    width: int
    height: int
    has_sound: bool
    size_bytes: int
    title: str
    description: str
    tags: tuple[str, ...]
    paths: tuple[str, ...]
    added_at: datetime
    exclusions: tuple[Exclusion, ...] = ()

    @property
    def label(self) -> "ReferenceLabel":
        return ReferenceLabel(self.id, self.name, self.duration)

    def to_json(self) -> dict[str, Any]:
        """Return the fields as JSON values, with `added_at` in ISO 8601."""
        return asdict(self) | {"added_at": self.added_at.isoformat()}


@dataclass(frozen=True)
class Added:
    """A file that is now in the collection. `created` is false if its content already was.

    In that case `updated_fields` names the details that were filled in or extended, `kept_fields`
    those whose existing value was kept, and `repaired` is true if a damaged proxy was rebuilt.
    """

    path: Path
    reference: Reference
    created: bool
    warnings: tuple[str, ...] = ()
    updated_fields: tuple[str, ...] = ()
    kept_fields: tuple[str, ...] = ()
    repaired: bool = False


@dataclass(frozen=True)
class Failure:
    """An input of a batch that failed, and its error."""

    path: Path
    error: CliptraceError


@dataclass(frozen=True)
class Skipped(Failure):
    """A file of a batch that was not added, because the reference with its content was deleted."""


@dataclass(frozen=True)
class Query:
    """The file that was searched for. `width` and `height` are 0 if it has no video.

    `digest` is the SHA-256 of the searched content, and None in runs stored by version 0.1.
    """

    name: str
    duration: float
    width: int
    height: int
    has_sound: bool
    digest: str | None = None


@dataclass(frozen=True)
class ReferenceLabel:
    """A reference's id, name and duration at the time of a run."""

    id: str
    name: str
    duration: float


@dataclass(frozen=True)
class RunMatch:
    """One copied interval, on both timelines. `speed` is reference seconds per query second.

    `query_share` and `reference_share` are the fractions of each file that it covers, from 0 to 1;
    a stream has no `query_share`. `edits` describes the transformations of the copy, and `doubt`
    the check that came nearest to failing. A `shared` match contains only content that occurs in
    all of `shared_by`, such as an intro.
    """

    reference: ReferenceLabel
    query_start: float
    query_end: float
    reference_start: float
    reference_end: float
    score: float
    speed: float
    video: VideoEvidence | None
    audio: AudioEvidence | None
    query_share: float | None = None
    reference_share: float = 0.0
    edits: tuple[str, ...] = ()
    doubt: str = ""
    shared: bool = False
    shared_by: tuple[ReferenceLabel, ...] = ()
    verdict: Verdict | None = None

    @property
    def duration(self) -> float:
        """The duration in the query, in seconds."""
        return round(self.query_end - self.query_start, 3)

    def to_json(self) -> dict[str, Any]:
        """Return the fields as JSON values."""
        return asdict(self)


@dataclass(frozen=True)
class Run:
    """One search: the matches that reached `threshold`, best first, and each stage's seconds.

    `coverage` is None in runs stored by version 0.1.
    """

    id: str
    profile: Profile
    min_score: float | None
    threshold: float
    query: Query
    matches: tuple[RunMatch, ...]
    warnings: tuple[str, ...]
    timings: Mapping[str, float]
    owner: str | None
    created_at: datetime
    tags: tuple[str, ...] = ()
    modality: Modality = Modality.BOTH
    min_duration: float = 0.0
    coverage: Coverage | None = None

    def to_json(self) -> dict[str, Any]:
        """Return the fields as JSON values, with `created_at` in ISO 8601."""
        return asdict(self) | {"created_at": self.created_at.isoformat()}


@dataclass(frozen=True)
class Searched:
    """One query of a batch, and its run."""

    path: Path
    run: Run


@dataclass(frozen=True)
class Page(Generic[_Item]):
    """One page of a list. `next_cursor` requests the next page, and is None on the last."""

    items: tuple[_Item, ...]
    next_cursor: str | None


@dataclass(frozen=True)
class Summary:
    """The size of a collection, and the thresholds that its searches use."""

    references: int
    hours: float
    segments: int
    index_bytes: int
    thresholds: Mapping[Profile, float]


@dataclass(frozen=True)
class Fault:
    """An integrity error in a data directory. `subject` and `problem` form one sentence."""

    subject: str
    problem: str
    remedy: str


@dataclass(frozen=True)
class Calibration:
    """The runs of clips that contain no copy, and the thresholds before and after calibration.

    `suspects` score so high that they must contain a copy, and were not counted.
    """

    clips: tuple[Searched, ...]
    suspects: tuple[Searched, ...]
    failures: tuple[Failure, ...]
    before: Mapping[Profile, float]
    after: Mapping[Profile, float]

    def count_false_alarms(self, threshold: float) -> int:
        """Return the number of matches in `clips` that score at least `threshold`."""
        return sum(match.score >= threshold for clip in self.clips for match in clip.run.matches)
