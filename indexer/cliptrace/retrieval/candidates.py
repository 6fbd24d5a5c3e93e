"""The candidates that voting proposes for verification."""

from dataclasses import dataclass
from typing import TypeVar

from cliptrace.core.arrays import Array
from cliptrace.core.intervals import Interval, TimeMap

# A second seed for the same reference and query time needs this fraction of the first's support.
MIN_COMPETING_SUPPORT = 0.4


@dataclass(frozen=True)
class Candidate:
    """An interval of the query that may be a copy. `votes` is the weight of its hits."""

    digest: str
    time_map: TimeMap
    interval: Interval
    votes: float


@dataclass(frozen=True)
class VideoCandidate(Candidate):
    """A candidate whose 3x3 `homography` maps the reference's frame to the query's.

    Both frames have their origin in the center, y downward, and their longer side as the unit.
    """

    homography: Array


@dataclass(frozen=True)
class AudioCandidate(Candidate):
    """A candidate in the query's audio track number `track`."""

    track: int
    pitch_semitones: float


CandidateT = TypeVar("CandidateT", bound=Candidate)
# The support of the hit that a vote started from, and the candidate that grew from it, if any.
Seed = tuple[float, CandidateT | None]
