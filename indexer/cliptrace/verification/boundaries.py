"""Finds where a copy starts and ends, from its similarity over time (INRIA 3.6)."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from cliptrace.core.arrays import Array
from cliptrace.core.intervals import Interval
from cliptrace.retrieval.candidates import CandidateT
from cliptrace.verification.config import BoundaryConfig, VerificationConfig
from cliptrace.verification.records import VerificationT
from cliptrace.verification.segmentation import compute_frame_edges, find_runs, mask_copied_frames


@dataclass(frozen=True)
class FrameGains:
    """Each compared frame's evidence for a copy. All arrays have the shape (frames,).

    Attributes:
        inside: A mask of the frames between the copy's boundaries.
        gains: The similarity above `threshold`. An unrelated frame has about `-threshold`.
        strict_gains: The similarity above a higher threshold, relative to the copy's level.
        blank: A mask of the frames that are silent or flat on both sides.
    """

    inside: Array
    gains: Array
    strict_gains: Array
    blank: Array
    threshold: float

    @classmethod
    def from_anchors(
        cls, anchors: Array, *, gains: Array, strict_gains: Array, blank: Array, threshold: float
    ) -> "FrameGains":
        """Return `FrameGains` whose `inside` is the maximum-sum run with an anchor frame.

        `anchors` is a bool mask of the frames. Frames in `blank` use `gains` as their strict gains.
        """
        inside = np.zeros(len(gains), bool)
        inside[find_best_run(gains, anchors)] = True
        return cls(inside, gains, np.where(blank, gains, strict_gains), blank, threshold)

    def find_intervals(
        self, interval: Interval, times_s: Array, min_gap_s: float, config: VerificationConfig
    ) -> tuple[tuple[Interval, ...], tuple[Interval, ...]]:
        """Return the verified and the blank subintervals of `interval`.

        `interval` must span the frames in the mask `inside`.
        """
        edges_s, gains = (
            compute_frame_edges(interval, times_s[self.inside]),
            self.gains[self.inside],
        )
        min_run_s = config.min_durations.run_s
        verified: tuple[Interval, ...] = (interval,)
        if (gains < 0).any():
            is_copied = mask_copied_frames(edges_s, gains, self.threshold * min_gap_s / 2)
            verified = find_runs(edges_s, is_copied, min_run_s)
        blank = find_runs(edges_s, self.blank[self.inside], min_run_s)
        trimmed = self._trim_weak_ends(interval, edges_s, config.boundaries)
        return trimmed.clip_intervals(verified), trimmed.clip_intervals(blank)

    def _trim_weak_ends(
        self, interval: Interval, edges_s: Array, config: BoundaryConfig
    ) -> Interval:
        """Return `interval` without a start or end whose strict gains are negative."""
        core = find_best_run(self.strict_gains[self.inside], np.ones(len(edges_s) - 1, bool))
        weak_ends_s = edges_s[core.start] - interval.start_s, interval.end_s - edges_s[core.stop]
        head_s, tail_s = (
            float(weak_s) if config.min_weak_end_s < weak_s < config.max_weak_end_s else 0.0
            for weak_s in weak_ends_s
        )
        return Interval(interval.start_s + head_s, interval.end_s - tail_s)


def find_best_run(gains: Array, anchors: Array) -> slice:
    """Return the maximum-sum slice of `gains` that contains a true index of `anchors`."""
    sums = np.append(0, np.cumsum(gains))
    best_sums = np.maximum.accumulate(sums[::-1])[-2::-1] - np.minimum.accumulate(sums)[:-1]
    anchor = int(np.where(anchors, best_sums, -np.inf).argmax())
    return slice(int(sums[: anchor + 1].argmin()), anchor + 1 + int(sums[anchor + 1 :].argmax()))


def extend_verification(
    candidate: CandidateT,
    limits: Interval,
    verify_scope: Callable[[CandidateT, Interval], VerificationT | None],
    config: BoundaryConfig,
) -> VerificationT | None:
    """Verify `candidate` with `verify_scope`, widening the scope up to `limits`.

    The scope is extended on each side where the verified interval ends within `config.edge_s` of
    the scope's boundary. Return the result of the last `verify_scope` call.
    """
    scope = candidate.interval.add_margin(config.margin_s) & limits
    while verification := verify_scope(candidate, scope):
        interval, extension_s = verification.interval, max(config.min_extension_s, scope.duration_s)
        wider = limits & Interval(
            scope.start_s - extension_s * (interval.start_s < scope.start_s + config.edge_s),
            scope.end_s + extension_s * (interval.end_s > scope.end_s - config.edge_s),
        )
        if wider.duration_s < scope.duration_s + 0.05:
            break
        candidate = replace(candidate, time_map=verification.time_map, interval=interval)
        scope = wider
    return verification
