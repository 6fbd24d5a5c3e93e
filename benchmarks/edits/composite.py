"""Queries with a structure: several references at once, re-cuts, cutaways and freeze frames."""

from collections.abc import Callable

from benchmarks.edits.edit import describe_region
from benchmarks.edits.query_builder import Chains, Excerpt, QueryBuilder
from benchmarks.edits.wide_video import WIDE_VIDEO_EDITS


def build_inset_in_reference(builder: QueryBuilder) -> None:
    """Build a query that shows one reference as an inset in another."""
    duration_s, scale = builder.draw_uniform(4, 8), builder.draw_uniform(0.28, 0.45)
    left, top = builder.draw_uniform(0, 1 - scale), builder.draw_uniform(0, 1 - scale)
    background, inset = builder.cut_reference(duration_s), builder.cut_reference(duration_s)
    labels = builder.add_chain(background.video)
    labels += builder.add_chain(_shrink_video(builder, inset, scale))
    video = f"{labels}overlay=W*{left}:H*{top}"
    builder.concatenate_parts([Chains(video, builder.cut_unrelated_clip(duration_s).audio)])
    builder.record_copy(background, track="video", **describe_region(0, 0, 1, 1))
    builder.record_copy(inset, track="video")


def build_two_insets(builder: QueryBuilder) -> None:
    """Build a query that shows two references as insets in unrelated footage."""
    duration_s = builder.draw_uniform(4, 8)
    insets = builder.cut_reference(duration_s), builder.cut_reference(duration_s)
    background = builder.cut_unrelated_clip(duration_s)
    video = background.video
    for inset, position in zip(insets, ("W*0.05:H*0.05", "W*0.55:H*0.52"), strict=True):
        shrunk = _shrink_video(builder, inset, builder.draw_uniform(0.3, 0.42))
        video = f"{builder.add_chain(video)}{builder.add_chain(shrunk)}overlay={position}"
        builder.record_copy(inset, track="video")
    builder.concatenate_parts([Chains(video, background.audio)])


def build_side_by_side(builder: QueryBuilder) -> None:
    """Build a query that shows two references next to each other, at half size."""
    duration_s = builder.draw_uniform(4, 8)
    labels = ""
    for _ in range(2):
        excerpt = builder.cut_reference(duration_s)
        shrunk = _shrink_video(builder, excerpt, 0.5)
        labels += builder.add_chain(f"{shrunk},pad={builder.format_size(0.5)}:-1:-1")
        builder.record_copy(excerpt, track="video")
    video = f"{labels}hstack,pad=iw:ih*2:-1:-1"
    builder.concatenate_parts([Chains(video, builder.cut_unrelated_clip(duration_s).audio)])


def build_dubbed_copy(builder: QueryBuilder) -> None:
    """Build a query that has the video of one reference and the audio of another."""
    duration_s = builder.draw_uniform(4, 8)
    video_source = builder.cut_reference(duration_s)
    audio_source = builder.cut_reference(duration_s, needs_motion=False, needs_audio=True)
    builder.concatenate_parts([Chains(video_source.video, audio_source.audio)])
    builder.record_copy(video_source, track="video")
    builder.record_copy(audio_source, track="audio")


def build_recut(builder: QueryBuilder) -> None:
    """Build a query of 4 s from each third of one reference, with the last third first."""
    clip = builder.choose_clip([clip for clip in builder.corpus.references if clip.has_motion], 24)
    third_s = clip.info.duration_s / 3
    starts_s = [builder.draw_uniform(n * third_s, (n + 1) * third_s - 4.5) for n in (2, 0, 1)]
    excerpts = [builder.cut_clip(clip, 4, start_s) for start_s in starts_s]
    builder.concatenate_parts([excerpt.chains for excerpt in excerpts])
    for index, excerpt in enumerate(excerpts):
        builder.record_copy(excerpt, 4 * index)


def build_cutaway(builder: QueryBuilder) -> None:
    """Build a copy of 9 s in which unrelated footage replaces about 0.5 to 1.6 s."""
    excerpt, cutaway_s = builder.cut_reference(9), builder.draw_duration_s(12, 40)
    head = builder.cut_clip(excerpt.clip, 4, excerpt.start_s)
    cutaway = builder.cut_unrelated_clip(cutaway_s)
    tail = builder.cut_clip(excerpt.clip, 5 - cutaway_s, round(excerpt.start_s + 4 + cutaway_s, 2))
    builder.concatenate_parts([head.chains, cutaway.chains, tail.chains])
    builder.record_copy(excerpt)


def build_freeze_frame(builder: QueryBuilder) -> None:
    """Build a copy of 8 s whose middle frame is held for about 0.5 to 1.6 s."""
    excerpt, freeze_s = builder.cut_reference(8), builder.draw_duration_s(12, 40)
    head = builder.cut_clip(excerpt.clip, 4, excerpt.start_s)
    tail = builder.cut_clip(excerpt.clip, 4, excerpt.start_s + 4)
    frozen_video = f"{head.video},tpad=stop_mode=clone:stop_duration={freeze_s}"
    builder.concatenate_parts([Chains(frozen_video, head.audio), tail.chains])
    builder.record_copy(excerpt, query_end=8 + freeze_s)


def build_audio_delay(builder: QueryBuilder) -> None:
    """Build a copy of 8 s whose audio lags its video by 0.1 to 0.6 s."""
    excerpt = builder.cut_reference(8, needs_audio=True)
    audio = f"{excerpt.audio},adelay={builder.rng.randrange(100, 600)},atrim=end=8"
    builder.concatenate_parts([Chains(excerpt.video, audio)])
    builder.record_copy(excerpt)


def build_still_scene(builder: QueryBuilder) -> None:
    """Build an edited copy of the video of a reference that has little or no motion."""
    duration_s = builder.draw_uniform(4, 7)
    still_clips = [clip for clip in builder.corpus.references if not clip.has_motion]
    excerpt = builder.cut_clip(builder.choose_clip(still_clips, duration_s), duration_s)
    edit_name = builder.rng.choice(["tilt", "frame", "stylised", "hand-held"])
    video = f"{excerpt.video},{WIDE_VIDEO_EDITS[edit_name](builder, duration_s).chain}"
    builder.concatenate_parts([Chains(video, builder.cut_unrelated_clip(duration_s).audio)])
    builder.record_copy(excerpt, track="video")


def _shrink_video(builder: QueryBuilder, excerpt: Excerpt, scale: float) -> str:
    """Return the excerpt's video chain, at its clip's aspect ratio, within `scale` of the frame."""
    restore_size = f"scale={excerpt.clip.info.width}:{excerpt.clip.info.height}"
    fit = "force_original_aspect_ratio=decrease:force_divisible_by=2"
    return f"{excerpt.video},{restore_size},scale={builder.format_size(scale)}:{fit},setsar=1"


# A key is the `edit` column of truth.csv, and part of each query's random seed.
COMPOSITE_QUERIES: dict[str, Callable[[QueryBuilder], None]] = {
    "inset-in-reference": build_inset_in_reference,
    "two-insets": build_two_insets,
    "side-by-side": build_side_by_side,
    "dubbed": build_dubbed_copy,
    "recut": build_recut,
    "cutaway": build_cutaway,
    "freeze": build_freeze_frame,
    "out-of-step": build_audio_delay,
    "still-scene": build_still_scene,
}
