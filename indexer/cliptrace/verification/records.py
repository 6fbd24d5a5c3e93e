"""The results of comparing candidates with proxies."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self, TypeVar

from cliptrace.core.arrays import Array
from cliptrace.core.intervals import Interval, TimeMap
from cliptrace.core.search_options import Modality
from cliptrace.verification.evidence import AudioMeasurements, VideoMeasurements

# Time maps that differ by less are the same copy, whose audio may be out of sync with its video.
SAME_ALIGNMENT_S = 0.75


@dataclass(frozen=True)
class Assessment:
    """What the scorer concludes from a verification's evidence.

    Attributes:
        log_odds: That the verification has found a copy.
        doubt: A sentence that names the criterion which it meets worst.
        is_unambiguous: No other time map into the reference can fit better.
        is_same_scene: The video shows the reference's scene, at the right time or not.
        is_ambiguous: It shows that scene, and would fit about as well at another time.
        is_imprecise: Nearby time maps fit the video about as well.
        is_static: The reference's frames have no motion at all, like a cover image.
    """

    log_odds: float
    doubt: str
    is_unambiguous: bool
    is_same_scene: bool = False
    is_ambiguous: bool = False
    is_imprecise: bool = False
    is_static: bool = False


@dataclass(frozen=True)
class Verification:
    """A candidate compared with its proxy, with a refined time map and boundaries.

    `trace` is the similarity at each of `times_s` in `interval`. Only the `verified` parts of
    `interval` equal the reference. In the `blank` ones, both sides are silent or flat.
    """

    modality: ClassVar[Modality]

    digest: str
    time_map: TimeMap
    interval: Interval
    votes: float
    times_s: Array
    trace: Array
    verified: tuple[Interval, ...]
    blank: tuple[Interval, ...]
    assessment: Assessment

    @property
    def log_odds(self) -> float:
        return self.assessment.log_odds

    @property
    def is_convincing(self) -> bool:
        """Whether `log_odds` is positive, so that the probability of a copy exceeds 0.5."""
        return self.log_odds > 0

    def has_same_alignment(self, other: "Verification") -> bool:
        """Return whether this verification and `other` overlap with matching time maps.

        The time maps match if they differ by less than `SAME_ALIGNMENT_S` in the overlap.
        """
        overlap = self.interval & other.interval
        return (
            overlap.duration_s > 0
            and self.time_map.measure_distance_s(other.time_map, overlap) < SAME_ALIGNMENT_S
        )

    def restrict_interval(self, interval: Interval) -> Self | None:
        """Return this verification clipped to `interval`.

        Return None if `interval` contains no verified frame.
        """
        mask, verified = interval.mask_times(self.times_s), interval.clip_intervals(self.verified)
        if not verified or not mask.any():
            return None
        return replace(
            self,
            interval=interval,
            times_s=self.times_s[mask],
            trace=self.trace[mask],
            verified=verified,
            blank=interval.clip_intervals(self.blank),
        )


@dataclass(frozen=True)
class Geometry:
    """Where the copy is in the query's frame. The fields are those of `VideoEvidence`."""

    flipped: bool
    rotation: float
    region: tuple[float, float, float, float]


@dataclass(frozen=True)
class VideoVerification(Verification):
    """A verification of video. `explained` masks the part of the query's frame that is copied."""

    modality: ClassVar[Modality] = Modality.VIDEO

    evidence: VideoMeasurements
    homography: Array
    geometry: Geometry
    explained: Array


@dataclass(frozen=True)
class AudioVerification(Verification):
    """A verification of the query's audio track number `track`."""

    modality: ClassVar[Modality] = Modality.AUDIO

    evidence: AudioMeasurements
    track: int
    pitch_semitones: float


VerificationT = TypeVar("VerificationT", bound=Verification)


@dataclass(frozen=True)
class Difference:
    """An interval of a copy in which `modality` was compared with the reference and differs."""

    digest: str
    interval: Interval
    modality: Modality
