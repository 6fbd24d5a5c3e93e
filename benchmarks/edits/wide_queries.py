"""The query set of wide edits: single copies between unrelated footage, and composite queries."""

from collections.abc import Iterator

from benchmarks.edits.composite import COMPOSITE_QUERIES
from benchmarks.edits.corpus import Corpus
from benchmarks.edits.edit import EditFactory, apply_edit_to_track, embed_in_unrelated_footage
from benchmarks.edits.query_builder import QueryBuilder
from benchmarks.edits.query_set import PlannedFile
from benchmarks.edits.wide_audio import WIDE_AUDIO_EDITS
from benchmarks.edits.wide_video import WIDE_VIDEO_EDITS


def plan_wide_queries(corpus: Corpus, seed: int, count: int) -> Iterator[PlannedFile]:
    """Yield `count` queries for each video edit, audio edit and composite structure."""
    for index in range(count):
        for track, edits in (("video", WIDE_VIDEO_EDITS), ("audio", WIDE_AUDIO_EDITS)):
            for name, create_edit in edits.items():
                builder = QueryBuilder(corpus, stem := f"{track}-{name}-{seed}-{index}")
                duration_s = 2.0 if name == "two-seconds" else builder.draw_uniform(4, 9)
                _build_single_copy(builder, track, create_edit, duration_s)
                yield PlannedFile(stem, builder, {"track": track, "edit": name})
        for name, build_query in COMPOSITE_QUERIES.items():
            builder = QueryBuilder(corpus, stem := f"both-{name}-{seed}-{index}")
            build_query(builder)
            yield PlannedFile(stem, builder, {"track": "both", "edit": name})


def _build_single_copy(
    builder: QueryBuilder, track: str, create_edit: EditFactory, duration_s: float
) -> None:
    """Build a query that copies one `track` of a reference, between unrelated footage."""
    is_video = track == "video"
    excerpt = builder.cut_reference(duration_s, needs_motion=is_video, needs_audio=not is_video)
    edit = create_edit(builder, duration_s)
    lead_s = builder.draw_duration_s(25, 75)
    embed_in_unrelated_footage(builder, apply_edit_to_track(builder, excerpt, edit, track), lead_s)
    builder.record_copy(excerpt, lead_s, edit.speed, **edit.settings)
