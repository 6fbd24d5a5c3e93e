"""Splits a verification's interval into the parts that equal the reference and the gaps."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from cliptrace.core.arrays import Array
from cliptrace.core.intervals import Interval
from cliptrace.core.kernel import kernel

# The sum of the gaps in one match. A match may cover 1 s unverified; the rest is boundary error.
MAX_UNVERIFIED_S = 0.85


def mask_copied_frames(edges_s: Array, gains: Array, switch_cost: float) -> Array:
    """Return a bool mask (frames,) of the frames in the Viterbi path's "copy" state.

    `gains` is each frame's similarity above the boundary threshold. Each transition between "copy"
    and "no copy" costs `switch_cost`, in similarity times seconds.
    """
    state_gains = np.column_stack([np.zeros(len(gains)), gains * np.diff(edges_s)])
    return np.asarray(find_best_path(state_gains, switch_cost) == 1)


def find_runs(edges_s: Array, mask: Array, min_duration_s: float) -> tuple[Interval, ...]:
    """Return the intervals of at least `min_duration_s` in which `mask` is true for each frame."""
    changes = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    runs = (Interval(*pair) for pair in edges_s[changes].reshape(-1, 2).tolist())
    return tuple(run for run in runs if run.duration_s >= min_duration_s)


def split_intervals(intervals: Sequence[Interval]) -> list[list[Interval]]:
    """Split the sorted `intervals` into groups, recursively at the longest gap.

    The gaps within each returned group total at most `MAX_UNVERIFIED_S`.
    """
    parts, pending = [], [list(intervals)] if intervals else []
    while pending:
        part = pending.pop()
        gaps_s = [later.start_s - earlier.end_s for earlier, later in pairwise(part)]
        if sum(gaps_s) <= MAX_UNVERIFIED_S:
            parts.append(part)
        else:
            index = gaps_s.index(max(gaps_s)) + 1
            pending += [part[index:], part[:index]]
    return parts


def compute_frame_edges(interval: Interval, times_s: Array) -> Array:
    """Return (frames + 1,) times: the ends of `interval`, and the midpoints between its frames."""
    midpoints_s = (times_s[1:] + times_s[:-1]) / 2
    edges_s = np.concatenate([[interval.start_s], midpoints_s, [interval.end_s]])
    return np.asarray(np.clip(edges_s, interval.start_s, interval.end_s))


@kernel
def find_best_path(gains: Array, switch_cost: float) -> Array:
    """Return the Viterbi path through `gains` (steps, states), at `switch_cost` for each change."""
    totals = gains[0].copy()
    predecessors = np.zeros(gains.shape, np.int32)
    for step in range(1, len(gains)):
        best_state = totals.argmax()
        switched = totals[best_state] - switch_cost
        for state in range(gains.shape[1]):
            predecessors[step, state] = best_state if switched > totals[state] else state
            totals[state] = max(totals[state], switched) + gains[step, state]
    path = np.empty(len(gains), np.int64)
    path[-1] = totals.argmax()
    for step in range(len(gains) - 1, 0, -1):
        path[step - 1] = predecessors[step, path[step]]
    return path
