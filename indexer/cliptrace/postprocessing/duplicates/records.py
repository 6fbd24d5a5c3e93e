"""The records of duplicate detection. Times are in seconds, and field names are JSON keys."""

from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Any

from cliptrace.core.records import ReferenceLabel
from cliptrace.core.search_options import Modality


class Relation(StrEnum):
    """The relation of the first file of a pair to the second, from the closest to the loosest."""

    IDENTICAL_FILE = "identical_file"
    SAME_VIDEO = "same_video"
    VARIANT = "variant"
    CONTAINED_IN = "contained_in"
    SHARE_A_PART = "share_a_part"


@dataclass(frozen=True)
class File:
    """A file that the reference `id` was indexed from. An upload has no path."""

    id: str
    name: str
    path: str | None
    duration: float
    width: int
    height: int
    has_sound: bool
    size_bytes: int

    @property
    def display_name(self) -> str:
        """The path, or the name for an upload."""
        return self.path or self.name


@dataclass(frozen=True)
class Part:
    """An interval that two files have in common, on the timeline of each."""

    first_start: float
    first_end: float
    second_start: float
    second_end: float


@dataclass(frozen=True)
class Pair:
    """Two related files, and the fraction of each, from 0 to 1, that was verified in the other.

    The order of the files matters only in `contained_in`. `difference` describes a `variant`.
    """

    relation: Relation
    first: File
    second: File
    first_share: float
    second_share: float
    modality: Modality
    score: float
    parts: tuple[Part, ...]
    difference: str = ""


@dataclass(frozen=True)
class Group:
    """Files that contain the same video. `best` is the one to keep, or None if that is unclear.

    `reason` explains either result. Without a `best`, the order of `files` is not a ranking.
    """

    files: tuple[File, ...]
    best: File | None = None
    reason: str = ""


class FileState(StrEnum):
    """The reason why an indexed path does not count as a copy of its reference."""

    UNREACHABLE = "unreachable"
    CHANGED = "changed"
    # Its timestamps changed, and `find` has not hashed it since.
    UNVERIFIED = "unverified"


@dataclass(frozen=True)
class UnavailableFile:
    """A path that the reference `id` was indexed from, and that is not verified to contain it."""

    id: str
    path: str
    state: FileState


@dataclass(frozen=True)
class Place:
    """An interval of a reference, in seconds."""

    reference: ReferenceLabel
    start: float
    end: float


@dataclass(frozen=True)
class SharedContent:
    """An intro, outro or jingle, and all its occurrences."""

    places: tuple[Place, ...]


@dataclass(frozen=True)
class Duplicates:
    """The pairs, groups and shared content of a collection.

    `pending` is the number of references that have not been compared yet.
    """

    pairs: tuple[Pair, ...]
    groups: tuple[Group, ...]
    shared: tuple[SharedContent, ...]
    pending: int = 0
    warnings: tuple[str, ...] = ()
    unavailable: tuple[UnavailableFile, ...] = ()

    def to_json(self) -> dict[str, Any]:
        """Return the JSON object that the command prints and that a job stores."""
        return asdict(self)
