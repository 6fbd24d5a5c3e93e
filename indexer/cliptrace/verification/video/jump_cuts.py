"""Detects a jump cut inside a video verification.

Before a fixed camera, every time resembles every other. So one edit's time map also fits the next
edit, only less well, and the verification's similarity has a step at the cut.
"""

from dataclasses import dataclass

import numpy as np

from cliptrace.core.intervals import Interval
from cliptrace.verification.records import Verification


@dataclass(frozen=True)
class JumpCutDetector:
    """Finds steps in similarity, and compares the time maps on their worse side."""

    # Each side of a step lasts at least this long.
    min_part_s: float = 1.5
    # The worse side's dissimilarity exceeds the better side's by this amount and by this factor.
    # Lower values find subtler cuts, and search more ordinary copies a second time.
    min_step: float = 0.04
    min_step_ratio: float = 1.6
    # The worse side is extended by this, so that path selection can locate the cut.
    cut_margin_s: float = 0.3
    # Another time map must raise the mean similarity by this much.
    min_gain: float = 0.02

    def find_worse_part(self, verification: Verification) -> Interval | None:
        """Return the leading or trailing interval of `verification` with lower similarity.

        The similarity trace is split into two constant levels by least squares. Return None if no
        split leaves `min_part_s` on both sides, or the step between the dissimilarities is below
        `min_step` or `min_step_ratio`.
        """
        interval, times_s, trace = verification.interval, verification.times_s, verification.trace
        is_allowed = interval.add_margin(-self.min_part_s).mask_times(times_s[1:])
        if interval.duration_s < 2 * self.min_part_s or not is_allowed.any():
            return None
        # The least-squares split into two constant levels.
        sizes, deviations = np.arange(1, len(trace)), np.cumsum(trace - trace.mean())[:-1]
        split = 1 + int((is_allowed * deviations**2 / (sizes * (len(trace) - sizes))).argmax())
        before, after = (1 - float(np.median(part)) for part in np.split(trace, [split]))
        better, worse = sorted((before, after))
        if worse < max(better + self.min_step, better * self.min_step_ratio):
            return None
        cut_s = float(times_s[split])
        if before > after:
            return Interval(interval.start_s, cut_s + self.cut_margin_s)
        return Interval(cut_s - self.cut_margin_s, interval.end_s)

    def is_better_alignment(self, competitor: Verification, original: Verification) -> bool:
        """Return whether `competitor` is a better alignment to the reference of `original`.

        `competitor` must have a different time map, and its mean similarity must exceed that of
        `original` in their overlap by more than `min_gain`.
        """
        overlap = competitor.interval.mask_times(original.times_s)
        if competitor.digest != original.digest or competitor.has_same_alignment(original):
            return False
        return bool(
            overlap.any()
            and competitor.trace.mean() > original.trace[overlap].mean() + self.min_gain
        )
