"""The results of decoding and searching a file, as records that are cheap to import and pickle.

The fields of `Match` and its evidence are keys of stored JSON, and must not be renamed.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

# Sorted, disjoint (start_s, end_s) pairs in the query's time.
Intervals = tuple[tuple[float, float], ...]
# The shortest copies that are verified. Shorter audio may be a stock effect that two works share.
MIN_VIDEO_S, MIN_AUDIO_S = 0.8, 1.5


@dataclass(frozen=True)
class MediaInfo:
    """The properties of a decoded file. The size is as displayed, and 0 if it has no video.

    `tags` and `cues` (each subtitle's start and text) are read only when a proxy is written.
    `is_partial` is true if some video or audio of the file was not delivered; `warnings` say why.
    `quality` is a serialized `QualityMeasurement`, set once a measured decode is complete.
    """

    duration_s: float
    width: int
    height: int
    has_sound: bool
    warnings: tuple[str, ...] = ()
    tags: Mapping[str, str] = field(default_factory=dict)
    cues: tuple[tuple[float, str], ...] = ()
    is_partial: bool = False
    quality: bytes | None = field(default=None, repr=False)


@dataclass(frozen=True)
class VideoEvidence:
    """The video evidence of a match.

    `rotation` is in degrees clockwise, after any mirroring. `region` is left, top, right and
    bottom, as fractions of the query's frame. `trace` is the similarity to the reference, from
    0 to 1, in equal steps from the match's start to its end.
    """

    score: float
    flipped: bool
    rotation: float
    region: tuple[float, float, float, float]
    trace: tuple[float, ...] = ()


@dataclass(frozen=True)
class AudioEvidence:
    """The audio evidence of a match. The pitch is positive where the query is higher."""

    score: float
    pitch_semitones: float
    trace: tuple[float, ...] = ()


@dataclass(frozen=True)
class Match:
    """An interval of a query copied from the reference whose content hash is `digest`.

    `score` is the fused confidence from 0 to 1; `speed` is reference seconds per query second.
    `doubt` is a sentence that names the criterion which came nearest to failing, if any did.

    `verified_video` and `verified_audio` are the intervals in which that modality equals the
    reference's. In `differing_video` and `differing_audio`, the reference has content, and the
    query was compared and differs. `is_static` is true if the matched video has no motion.
    """

    digest: str
    query_start_s: float
    query_end_s: float
    reference_start_s: float
    reference_end_s: float
    score: float
    speed: float
    video: VideoEvidence | None
    audio: AudioEvidence | None
    doubt: str = ""
    verified_video: Intervals = ()
    verified_audio: Intervals = ()
    differing_video: Intervals = ()
    differing_audio: Intervals = ()
    is_static: bool = False


@dataclass(frozen=True)
class SearchScope:
    """The modalities and references to search. Without `thorough`, no fallback pass runs.

    `ignored` holds the content hashes of references to treat as absent.
    """

    video: bool = True
    audio: bool = True
    thorough: bool = True
    ignored: frozenset[str] = frozenset()


@dataclass(frozen=True)
class SearchGaps:
    """What a search could not compare.

    `unreadable_proxies` holds the digests of candidates whose proxies are missing or damaged.
    `has_video` and `has_audio` are false if that modality had nothing to search for.
    """

    unreadable_proxies: frozenset[str] = frozenset()
    has_video: bool = False
    has_audio: bool = False

    def __or__(self, other: "SearchGaps") -> "SearchGaps":
        """Return the combined gaps of two parts of one query."""
        return SearchGaps(
            self.unreadable_proxies | other.unreadable_proxies,
            self.has_video or other.has_video,
            self.has_audio or other.has_audio,
        )


@dataclass(frozen=True)
class SearchResult:
    """Every match of one query, best first, and the CPU seconds of each stage."""

    query: MediaInfo
    matches: tuple[Match, ...]
    timings_s: Mapping[str, float]
    gaps: SearchGaps
