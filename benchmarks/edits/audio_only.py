"""The query set of files that have no video stream.

They are cheap to render and to search, so they add many examples of weak audio evidence.
"""

from collections.abc import Iterator

from benchmarks.edits.corpus import Corpus
from benchmarks.edits.edit import EditFactory
from benchmarks.edits.query_builder import FRAME_RATE_HZ, QueryBuilder
from benchmarks.edits.query_set import PlannedFile
from benchmarks.edits.trecvid_audio import TRECVID_AUDIO_EDITS
from benchmarks.edits.trecvid_queries import draw_copy_duration_s


def plan_audio_only_queries(corpus: Corpus, seed: int, count: int) -> Iterator[PlannedFile]:
    """Yield, for each TRECVID audio edit, `count` copies and `count` queries without a copy."""
    for name, create_edit in TRECVID_AUDIO_EDITS.items():
        for index in range(count):
            for track in ("audio", "none"):
                builder = QueryBuilder(corpus, stem := f"audio-only-{track}-{name}-{seed}-{index}")
                _build_audio_query(builder, create_edit, is_copy=track == "audio")
                yield PlannedFile(stem, builder, {"track": track, "edit": name})


def _build_audio_query(builder: QueryBuilder, create_edit: EditFactory, *, is_copy: bool) -> None:
    """Build an edited excerpt of a reference or of an unrelated clip, between unrelated audio."""
    duration_s = draw_copy_duration_s(builder)
    if is_copy:
        excerpt = builder.cut_reference(duration_s, needs_motion=False, needs_audio=True)
    else:
        excerpt = builder.cut_unrelated_clip(duration_s)
    edit = create_edit(builder, duration_s)
    before, after = (
        builder.cut_unrelated_clip(builder.draw_duration_s(FRAME_RATE_HZ, 5 * FRAME_RATE_HZ))
        for _ in range(2)
    )
    builder.concatenate_audio([before.audio, f"{excerpt.audio},{edit.chain}", after.audio])
    if is_copy:
        builder.record_copy(excerpt, before.duration_s, edit.speed, **edit.settings)
