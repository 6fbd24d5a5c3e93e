"""Fuses the results of consecutive windows, and yields each match as soon as it has ended."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from cliptrace.alignment.fusion import Aligner
from cliptrace.core.intervals import Interval
from cliptrace.core.results import Match, SearchGaps
from cliptrace.features.window import CHUNK_S
from cliptrace.verification.records import Difference, Verification


@dataclass(frozen=True)
class WindowResult:
    """What the search of one window found, and what it could not compare."""

    interval: Interval
    verifications: list[Verification]
    differences: list[Difference]
    gaps: SearchGaps

    def merge_program(self, other: "WindowResult") -> "WindowResult":
        """Return the pooled results of two programs in the same window."""
        return WindowResult(
            self.interval,
            self.verifications + other.verifications,
            self.differences + other.differences,
            self.gaps | other.gaps,
        )


def iterate_ended_matches(windows: Iterable[WindowResult], aligner: Aligner) -> Iterator[Match]:
    """Yield each match once no later window can continue it."""
    config = aligner.config
    pending: list[Verification] = []
    differences: list[Difference] = []
    for window in windows:
        differences += window.differences
        next_start_s = window.interval.end_s - CHUNK_S  # Windows overlap by one chunk.
        ended, pending = _split_ended_verifications(
            [*pending, *window.verifications], next_start_s, config.max_gap_s
        )
        counts = Counter(each.digest for each in pending)
        open_digests = {d for d, count in counts.items() if count <= config.max_open_verifications}
        ended += [each for each in pending if each.digest not in open_digests]
        yield from aligner.fuse_verifications(ended, differences)
        pending = [each for each in pending if each.digest in open_digests]
        differences = [each for each in differences if each.digest in open_digests]
    yield from aligner.fuse_verifications(pending, differences)


def _split_ended_verifications(
    verifications: list[Verification], next_start_s: float, max_gap_s: float
) -> tuple[list[Verification], list[Verification]]:
    """Partition `verifications` into (ended, pending) lists.

    A verification is pending if it ends at most `max_gap_s` before `next_start_s`, or before the
    start of a pending verification of the same reference.
    """
    linked_starts_s: dict[str, float] = {}
    ended, pending = [], []
    for each in sorted(verifications, key=lambda each: -each.interval.end_s):
        linked_start_s = linked_starts_s.get(each.digest, next_start_s)
        if each.interval.end_s + max_gap_s >= linked_start_s:
            linked_starts_s[each.digest] = min(linked_start_s, each.interval.start_s)
            pending.append(each)
        else:
            ended.append(each)
    return ended, pending
