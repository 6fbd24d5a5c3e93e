"""Merges segments one range of words at a time, so that memory does not grow with their size."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from cliptrace.index.posting_owners import find_posting_owners
from cliptrace.index.segment import (
    PAYLOAD_WIDTHS,
    WORD_COUNT,
    Modality,
    Postings,
    count_list_sizes,
    open_segment,
    write_inverted_lists,
)
from cliptrace.index.snapshot import SegmentEntry

# The approximate number of postings in memory at once.
SLICE_POSTINGS = 2_000_000


def merge_segments(path: Path, entries: Sequence[SegmentEntry]) -> None:
    """Write one segment to `path` with the live references of `entries`. The caller syncs it."""
    segments = [open_segment(entry.path) for entry in entries]
    live_masks = [
        segment.mask_live_references(entry.deleted)
        for segment, entry in zip(segments, entries, strict=True)
    ]
    digests, shifts, first_ticks = [], [], [0]
    for segment, is_live in zip(segments, live_masks, strict=True):
        old_ticks = segment.first_ticks.astype(np.int64)
        new_ticks = first_ticks[-1] + np.append(0, np.cumsum(np.diff(old_ticks) * is_live))
        digests += segment.digests[is_live].tolist()
        shifts.append(new_ticks - old_ticks)
        first_ticks += new_ticks[1:][is_live].tolist()

    def read_live_postings(
        segment_index: int, modality: Modality, start: int, end: int
    ) -> Postings:
        """Return one segment's live postings in a range of words, on the merged timeline."""
        postings = segments[segment_index].lists[modality].read_word_range(start, end)
        if live_masks[segment_index].all():
            return postings.shift_ticks(shifts[segment_index][0])
        owner = find_posting_owners(segments[segment_index].first_ticks, postings.payload)
        rows = np.flatnonzero(live_masks[segment_index][owner])
        return postings.take_rows(rows).shift_ticks(shifts[segment_index][owner[rows]])

    def iterate_slices(modality: Modality) -> Iterator[Postings]:
        """Yield the live postings of all segments, in ascending ranges of words."""
        posting_count = sum(len(segment.lists[modality].codes) for segment in segments)
        step = 64 * max(1, WORD_COUNT // 64 // (1 + posting_count // SLICE_POSTINGS))
        for start in range(0, WORD_COUNT, step):
            parts = (
                read_live_postings(segment_index, modality, start, start + step)
                for segment_index in range(len(segments))
            )
            yield Postings.from_parts(modality, parts)

    sizes = {
        modality: count_list_sizes(postings.words for postings in iterate_slices(modality))
        for modality in PAYLOAD_WIDTHS
    }
    write_inverted_lists(path, digests, np.array(first_ticks), sizes, iterate_slices)
