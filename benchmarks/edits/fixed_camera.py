"""The query set of fixed cameras: the same view at other times, and true copies of it.

One half of each recording is a reference. Excerpts of that half are copies. Excerpts of the other
half are not, although they have the same background and may show another person doing the same
thing. All files are silent, so that the video alone decides.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from benchmarks.edits.corpus import Clip, Corpus, decode_clip
from benchmarks.edits.query_builder import Chains, Excerpt, QueryBuilder, format_silence
from benchmarks.edits.query_set import PlannedFile
from benchmarks.edits.trecvid_video import SAME_SPEED_VIDEO_EDITS

QUERY_DURATION_S = 5
# The time between the two halves, so that no action continues from one into the other.
GAP_S = 2
# A pixel moves if it changes by this many gray levels in one second.
MIN_PIXEL_CHANGE = 25
# A second is active if this fraction of its frame moves. Queries use only active seconds:
# two views of the empty scene are identical, and labelling them "no copy" would mislead the fit.
MIN_MOVING_FRACTION = 0.02
# The fraction of queries that get an edit. Without one, a look-alike is hardest to reject.
EDITED_FRACTION = 0.5


def plan_fixed_camera_queries(
    corpus: Corpus, seed: int, count: int, *, recordings: Sequence[Path]
) -> Iterator[PlannedFile]:
    """Yield, for each recording, a reference, `count` copies and `count` look-alikes.

    An even `seed` makes the first half the reference, and an odd one the second half.
    """
    for camera_index, path in enumerate(recordings):
        clip, is_active = _analyze_recording(path)
        half_s = (len(is_active) - GAP_S) // 2
        half_starts_s = 0, half_s + GAP_S
        reference_start_s, other_start_s = half_starts_s[seed % 2], half_starts_s[1 - seed % 2]
        stem = f"camera{camera_index}-{seed}"
        builder = QueryBuilder(corpus, stem)
        reference = builder.cut_clip(clip, half_s, reference_start_s)
        builder.concatenate_parts([Chains(reference.video, format_silence(half_s))])
        yield PlannedFile(stem, builder)
        for track, half_start_s in (("video", reference_start_s), ("none", other_start_s)):
            offsets_s = _find_active_offsets(is_active[half_start_s : half_start_s + half_s])
            if not offsets_s:
                raise ValueError(
                    f"{path} needs {QUERY_DURATION_S} s of activity in each half, and has less "
                    f"from {half_start_s} s to {half_start_s + half_s} s."
                )
            for index in range(count):
                builder = QueryBuilder(corpus, query_stem := f"{stem}-{track}-{index}")
                offset_s = builder.rng.choice(offsets_s)
                excerpt = builder.cut_clip(clip, QUERY_DURATION_S, half_start_s + offset_s)
                _build_query(builder, excerpt)
                if track == "video":
                    end_s = offset_s + QUERY_DURATION_S
                    builder.record_copy(excerpt, ref_id=stem, ref_start=offset_s, ref_end=end_s)
                labels = {"track": track, "edit": "fixed-camera", "twin": stem}
                yield PlannedFile(query_stem, builder, labels)


def _analyze_recording(path: Path) -> tuple[Clip, list[bool]]:
    """Return the recording at `path` as a `Clip`, and an activity flag for each second.

    A second is active if more than `MIN_MOVING_FRACTION` of the pixels change.
    """
    info, thumbnails, _ = decode_clip(path)
    min_duration_s = 2 * QUERY_DURATION_S + GAP_S + 1
    if len(thumbnails) < min_duration_s:
        raise ValueError(f"{path} must have at least {min_duration_s} s of video.")
    # Subtracting each frame's median level keeps a change of exposure from counting as activity.
    thumbnails -= np.median(thumbnails, axis=(1, 2), keepdims=True)
    is_moving = abs(np.diff(thumbnails, axis=0)) > MIN_PIXEL_CHANGE
    is_active = is_moving.mean((1, 2)) > MIN_MOVING_FRACTION
    return Clip(path, info, has_motion=True, is_audible=False), is_active.tolist()


def _find_active_offsets(is_active: Sequence[bool]) -> list[int]:
    """Return the start, in seconds, of each query interval in which most seconds are active."""
    return [
        offset_s
        for offset_s in range(len(is_active) - QUERY_DURATION_S + 1)
        if sum(is_active[offset_s : offset_s + QUERY_DURATION_S]) > QUERY_DURATION_S / 2
    ]


def _build_query(builder: QueryBuilder, excerpt: Excerpt) -> None:
    """Build a silent query of `excerpt`, with or without a random edit."""
    video = excerpt.video
    if builder.rng.random() < EDITED_FRACTION:
        create_edit = builder.rng.choice(list(SAME_SPEED_VIDEO_EDITS.values()))
        video += f",{create_edit(builder, excerpt.duration_s).chain}"
    builder.concatenate_parts([Chains(video, format_silence(excerpt.duration_s))])
