"""The measurements that a verification's score is computed from.

Correlations run from -1 to 1, and fractions from 0 to 1.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Appearance:
    """How well paired frames agree, by grid cell. A cell *agrees* if its correlation is high."""

    # The fraction of the reference's gradient energy that is in agreeing cells.
    agreeing_fraction: float
    # The mean correlation of the better half of the cells, and of the worst quarter.
    best_half: float
    worst_quarter: float


@dataclass(frozen=True)
class Motion:
    """How well the frames agree once their mean over time is subtracted."""

    # The correlation, weighted by the reference's motion, by the query's, and in agreeing cells.
    correlation: float
    query_weighted: float
    in_agreeing: float
    # The fraction of the reference's energy that moves: in agreeing cells, and in all.
    agreeing_fraction: float
    reference_fraction: float


@dataclass(frozen=True)
class Change:
    """How well the differences between nearby frames agree. They hold only fast motion."""

    correlation: float
    in_agreeing: float
    # The fraction of the reference's energy that changes.
    reference_fraction: float
    # How many standard deviations better the changes agree than when shifted in time.
    synchrony: float


@dataclass(frozen=True)
class Detail:
    """How well corners and texture agree."""

    # The correlation: in all cells, in agreeing cells, and in moving cells.
    correlation: float
    in_agreeing: float
    in_moving: float
    # The detail's energy per frame, on the side that has less.
    energy: float
    # The energy of motion that both sides have in the same cells, relative to a cell's mean.
    shared_activity: float
    # The fraction of edge energy that is neither horizontal nor vertical.
    obliqueness: float


@dataclass(frozen=True)
class VideoMeasurements:
    """The evidence of a video verification."""

    appearance: Appearance
    motion: Motion
    change: Change
    detail: Detail
    # The mean similarity, and by how much that of the best competing time map is lower.
    similarity: float
    sharpness: float
    votes: float
    # The shorter of the durations in the query and in the reference.
    duration_s: float
    abs_log_speed: float
    # The fraction of the reference's frame that the query shows, and its anisotropy in octaves.
    visible_fraction: float
    anisotropy: float


@dataclass(frozen=True)
class AudioMeasurements:
    """The evidence of an audio verification."""

    # The mean similarity: over all audible frames, and in the weakest quarter of them.
    similarity: float
    weakest_quarter: float
    # The correlation of the differences between nearby frames.
    change: float
    # The fraction of the similarity that another recording of a periodic source would reach.
    recurrence: float
    # The similarity of the best competing time map, as a fraction of this one's.
    competing_fraction: float
    audible_s: float
    # The effective number of dimensions: few for a note, many for speech.
    variety: float
    # How many of pitch and speed differ from the reference's.
    warp_count: int
