"""An edit of the video or the audio of an excerpt, and how to apply it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from benchmarks.edits.query_builder import Chains, Excerpt, QueryBuilder


@dataclass(frozen=True)
class Edit:
    """A filter chain, its playback speed, and the settings that a match is expected to report."""

    chain: str
    speed: float = 1.0
    settings: Mapping[str, float] = field(default_factory=dict)


# Draws the parameters of an edit. It takes the builder and the excerpt's duration in seconds.
# The output of a video edit has the builder's frame size.
EditFactory = Callable[[QueryBuilder, float], Edit]


def describe_region(left: float, top: float, width: float, height: float) -> dict[str, float]:
    """Return the truth columns of a region, given in fractions of the query's frame."""
    return {"left": left, "top": top, "right": left + width, "bottom": top + height}


def combine_edits(
    builder: QueryBuilder, duration_s: float, factories: Sequence[EditFactory]
) -> Edit:
    """Return one edit that chains the edits of `factories`, and omits their settings.

    The edits must not change the playback speed.
    """
    return Edit(",".join(create_edit(builder, duration_s).chain for create_edit in factories))


def apply_edit_to_track(builder: QueryBuilder, excerpt: Excerpt, edit: Edit, track: str) -> Chains:
    """Return the chains of `excerpt` with `edit` applied to `track` (video or audio).

    The unedited track is replaced with that of an unrelated clip.
    """
    unrelated = builder.cut_unrelated_clip(round(excerpt.duration_s / edit.speed, 2))
    if track == "video":
        return Chains(f"{excerpt.video},{edit.chain}", unrelated.audio)
    return Chains(unrelated.video, f"{excerpt.audio},{edit.chain}")


def embed_in_unrelated_footage(builder: QueryBuilder, part: Chains, lead_s: float) -> None:
    """Complete the graph with `part` between two excerpts of unrelated footage.

    The leading excerpt lasts `lead_s`, and the trailing excerpt 1 to 3 s.
    """
    before = builder.cut_unrelated_clip(lead_s)
    after = builder.cut_unrelated_clip(builder.draw_uniform(1, 3))
    builder.concatenate_parts([before.chains, part, after.chains])
