"""The query set in the style of TRECVID: copies of video, of audio, of both, and no copy."""

from collections.abc import Callable, Iterator
from functools import partial

from benchmarks.edits.corpus import Corpus
from benchmarks.edits.edit import Edit, EditFactory, apply_edit_to_track, embed_in_unrelated_footage
from benchmarks.edits.query_builder import FRAME_RATE_HZ, Chains, Excerpt, QueryBuilder
from benchmarks.edits.query_set import PlannedFile
from benchmarks.edits.trecvid_audio import SAME_SPEED_AUDIO_EDITS, TRECVID_AUDIO_EDITS
from benchmarks.edits.trecvid_video import SAME_SPEED_VIDEO_EDITS, TRECVID_VIDEO_EDITS

MIN_COPY_S, MAX_COPY_S = 3, 14
# The fraction of single copies that have unrelated footage before and after them.
EMBEDDED_FRACTION = 0.6
MASHUP_COPY_COUNT = 3


def plan_trecvid_queries(corpus: Corpus, seed: int, count: int) -> Iterator[PlannedFile]:
    """Yield the planned queries of the TRECVID-style query set.

    There are `count` queries for each video edit and each audio edit, 4 * `count` copies of both
    tracks, `count` mashups and 10 * `count` queries without a copy.
    """
    kinds: list[tuple[str, str, int, Callable[[QueryBuilder], None]]] = [
        (track, name, count, partial(_build_track_copy, track=track, create_edit=create_edit))
        for track, edits in (("video", TRECVID_VIDEO_EDITS), ("audio", TRECVID_AUDIO_EDITS))
        for name, create_edit in edits.items()
    ]
    kinds += [
        ("both", "combined", 4 * count, _build_combined_copy),
        ("both", "mashup", count, _build_mashup),
        ("none", "unrelated", 10 * count, _build_unrelated_query),
    ]
    for track, name, query_count, build_query in kinds:
        for index in range(query_count):
            builder = QueryBuilder(corpus, stem := f"{track}-{name}-{seed}-{index}")
            build_query(builder)
            yield PlannedFile(stem, builder, {"track": track, "edit": name})


def draw_copy_duration_s(builder: QueryBuilder) -> float:
    """Return a random duration from `MIN_COPY_S` to `MAX_COPY_S`, in whole frames."""
    return builder.draw_duration_s(MIN_COPY_S * FRAME_RATE_HZ, MAX_COPY_S * FRAME_RATE_HZ)


def _build_track_copy(builder: QueryBuilder, track: str, create_edit: EditFactory) -> None:
    """Build a query that copies one `track` of a reference. Its other track is unrelated."""
    duration_s, is_video = draw_copy_duration_s(builder), track == "video"
    excerpt = builder.cut_reference(duration_s, needs_motion=is_video, needs_audio=not is_video)
    edit = create_edit(builder, duration_s)
    start_s = _complete_query(builder, apply_edit_to_track(builder, excerpt, edit, track))
    builder.record_copy(excerpt, start_s, edit.speed, **edit.settings)


def _build_combined_copy(builder: QueryBuilder) -> None:
    """Build a query that copies both tracks of a reference, each under a random edit."""
    excerpt = builder.cut_reference(draw_copy_duration_s(builder), needs_audio=True)
    builder.record_copy(excerpt, _complete_query(builder, _edit_both_tracks(builder, excerpt)))


def _build_mashup(builder: QueryBuilder) -> None:
    """Build a query of consecutive copies of different references, each under random edits."""
    parts, start_s = [], 0.0
    for _ in range(MASHUP_COPY_COUNT):
        excerpt = builder.cut_reference(draw_copy_duration_s(builder), needs_audio=True)
        parts.append(_edit_both_tracks(builder, excerpt))
        builder.record_copy(excerpt, start_s)
        start_s += excerpt.duration_s
    builder.concatenate_parts(parts)


def _build_unrelated_query(builder: QueryBuilder) -> None:
    """Build a query without a copy, under the same edits as the copies."""
    excerpt = builder.cut_unrelated_clip(draw_copy_duration_s(builder))
    _complete_query(builder, _edit_both_tracks(builder, excerpt))


def _edit_both_tracks(builder: QueryBuilder, excerpt: Excerpt) -> Chains:
    """Return the excerpt's chains, each with a random edit that keeps the speed."""

    def draw_edit(edits: dict[str, EditFactory]) -> Edit:
        return builder.rng.choice(list(edits.values()))(builder, excerpt.duration_s)

    video_edit, audio_edit = draw_edit(SAME_SPEED_VIDEO_EDITS), draw_edit(SAME_SPEED_AUDIO_EDITS)
    # An echo lengthens the audio, which would delay the parts that follow.
    audio = f"{excerpt.audio},{audio_edit.chain},atrim=duration={excerpt.duration_s}"
    return Chains(f"{excerpt.video},{video_edit.chain}", audio)


def _complete_query(builder: QueryBuilder, part: Chains) -> float:
    """Complete the graph with `part`, alone or embedded, and return its start in seconds."""
    if builder.rng.random() >= EMBEDDED_FRACTION:
        builder.concatenate_parts([part])
        return 0.0
    lead_s = builder.draw_duration_s(FRAME_RATE_HZ, 5 * FRAME_RATE_HZ)
    embed_in_unrelated_footage(builder, part, lead_s)
    return lead_s
