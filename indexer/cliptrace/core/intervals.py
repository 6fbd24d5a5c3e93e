"""Time intervals, and the maps from a query's time to a reference's."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from cliptrace.core.arrays import Array

TimeT = TypeVar("TimeT", float, Array)


@dataclass(frozen=True, order=True)
class Interval:
    """The time from `start_s` to `end_s`. It is empty unless the end is after the start."""

    start_s: float
    end_s: float

    @property
    def duration_s(self) -> float:
        return max(0.0, self.end_s - self.start_s)

    @property
    def middle_s(self) -> float:
        return (self.start_s + self.end_s) / 2

    def __and__(self, other: "Interval") -> "Interval":
        """Return the intersection."""
        return Interval(max(self.start_s, other.start_s), min(self.end_s, other.end_s))

    def __or__(self, other: "Interval") -> "Interval":
        """Return the shortest interval that contains this interval and `other`."""
        return Interval(min(self.start_s, other.start_s), max(self.end_s, other.end_s))

    def add_margin(self, margin_s: float) -> "Interval":
        """Return the interval extended by `margin_s` at both ends."""
        return Interval(self.start_s - margin_s, self.end_s + margin_s)

    def mask_times(self, times_s: Array) -> Array:
        """Return a mask of the `times_s` that are in the interval, ends included."""
        return np.asarray((times_s >= self.start_s) & (times_s <= self.end_s))

    def subtract_intervals(self, others: Iterable["Interval"]) -> list["Interval"]:
        """Return the sorted subintervals of this interval that overlap none of `others`."""
        parts, start_s = [], self.start_s
        for removed in sorted(other & self for other in others):
            if removed.duration_s:
                parts.append(Interval(start_s, removed.start_s))
                start_s = max(start_s, removed.end_s)
        return [part for part in (*parts, Interval(start_s, self.end_s)) if part.duration_s]

    def clip_intervals(self, others: Iterable["Interval"]) -> tuple["Interval", ...]:
        """Return the parts of `others` that are in this interval, without the empty ones."""
        return tuple(part for other in others if (part := other & self).duration_s)

    def measure_coverage_s(self, others: Iterable["Interval"]) -> float:
        """Return the seconds of this interval that are in any of `others`."""
        return self.duration_s - sum(part.duration_s for part in self.subtract_intervals(others))


def merge_intervals(intervals: Iterable[Interval]) -> list[Interval]:
    """Return the union of `intervals` as sorted, disjoint intervals."""
    merged: list[Interval] = []
    for interval in sorted(intervals):
        if merged and interval.start_s <= merged[-1].end_s:
            merged[-1] |= interval
        else:
            merged.append(interval)
    return merged


@dataclass(frozen=True)
class TimeMap:
    """A linear map: reference time = `offset_s` + `speed` * query time."""

    offset_s: float
    speed: float = 1.0

    @classmethod
    def from_point(cls, query_s: float, reference_s: float, speed: float) -> "TimeMap":
        """Return the map with `speed` that takes `query_s` to `reference_s`."""
        return cls(float(reference_s - speed * query_s), float(speed))

    def map_time(self, query_s: TimeT) -> TimeT:
        """Return the reference time of `query_s`, a number or an array."""
        return self.offset_s + self.speed * query_s

    def map_interval(self, interval: Interval) -> Interval:
        """Return the interval of the reference that `interval` of the query maps to."""
        return Interval(self.map_time(interval.start_s), self.map_time(interval.end_s))

    def compute_inverse(self) -> "TimeMap":
        """Return the map from reference time to query time."""
        return TimeMap(-self.offset_s / self.speed, 1 / self.speed)

    def measure_distance_s(self, other: "TimeMap", interval: Interval) -> float:
        """Return the greatest difference between the two maps on `interval` of the query."""
        ends_s = interval.start_s, interval.end_s
        return max(abs(self.map_time(time_s) - other.map_time(time_s)) for time_s in ends_s)
