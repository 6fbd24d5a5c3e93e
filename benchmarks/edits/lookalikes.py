"""The query set of look-alikes: each reference has a true copy, and a query that resembles one."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from benchmarks.edits.corpus import Clip, Corpus
from benchmarks.edits.query_builder import (
    FRAME_RATE_HZ,
    SAMPLE_RATE_HZ,
    Chains,
    QueryBuilder,
    format_silence,
)
from benchmarks.edits.query_set import PlannedFile

DURATION_S = 6
SILENCE = format_silence(DURATION_S)
SOURCE_OPTIONS = f"s=640x360:r={FRAME_RATE_HZ}:d={DURATION_S}"
WORDS = "harbour budget winter archive signal market garden railway theatre census river".split()  # noqa: SIM905


@dataclass(frozen=True)
class LookalikePair:
    """Functions that return the chains of a reference and of its look-alike, for a new builder."""

    create_reference: Callable[[QueryBuilder], Chains]
    create_lookalike: Callable[[QueryBuilder], Chains]
    has_copy: bool = True


def plan_lookalikes(corpus: Corpus, seed: int, count: int) -> Iterator[PlannedFile]:
    """Yield `count` references of each kind, each with its look-alike and a degraded video copy."""
    for index in range(count):
        for name, create_pair in LOOKALIKE_PAIRS.items():
            stem = f"{name}-{seed}-{index}"
            pair = create_pair(QueryBuilder(corpus, stem))
            labels = {"edit": name, "twin": stem}
            reference, lookalike = QueryBuilder(corpus, stem), QueryBuilder(corpus, stem)
            reference.concatenate_parts([pair.create_reference(reference)])
            yield PlannedFile(stem, reference)
            lookalike.concatenate_parts([pair.create_lookalike(lookalike)])
            yield PlannedFile(f"{stem}-not", lookalike, {"track": "none", **labels})
            if pair.has_copy:
                copy = _build_copy(QueryBuilder(corpus, stem), pair, stem)
                yield PlannedFile(f"{stem}-copy", copy, {"track": "video", **labels})


def create_later_excerpt_pair(builder: QueryBuilder) -> LookalikePair:
    """Return two excerpts of one clip, 1.5 s apart: the same scene, people, voice and music."""
    clips = [*builder.corpus.references, *builder.corpus.unrelated]
    clip = builder.choose_clip([clip for clip in clips if clip.has_motion], 2 * DURATION_S + 1.5)
    start_s = builder.draw_uniform(0, clip.info.duration_s - 2 * DURATION_S - 1.8)
    return LookalikePair(
        lambda target: target.cut_clip(clip, DURATION_S, start_s).chains,
        lambda target: target.cut_clip(clip, DURATION_S, start_s + DURATION_S + 1.5).chains,
    )


def create_same_overlay_pair(builder: QueryBuilder) -> LookalikePair:
    """Return two different clips under one channel's logo, banner and border."""
    title = _draw_words(builder, 4).title()
    banner = f"drawbox=0:ih*0.78:iw:ih*0.22:0x702020:fill,{_format_text(title, 0.04, 0.84, 20)}"
    logo = _format_text(
        builder.rng.choice(WORDS).upper(), builder.draw_uniform(0.05, 0.6), 0.08, 10
    )
    scale = builder.draw_uniform(0.5, 1)
    border = f"scale=trunc(iw*{scale}/2)*2:trunc(ih*{scale}/2)*2,pad=640:360:-1:-1:0x205040"
    first, second = (builder.choose_clip(builder.corpus.unrelated, DURATION_S) for _ in range(2))

    def add_overlay(target: QueryBuilder, clip: Clip) -> Chains:
        video, audio = target.cut_clip(clip, DURATION_S, 0).chains
        return Chains(f"{video},scale=640:360,setsar=1,{border},{banner},{logo}", audio)

    return LookalikePair(
        lambda target: add_overlay(target, first), lambda target: add_overlay(target, second)
    )


def create_same_template_pair(builder: QueryBuilder) -> LookalikePair:
    """Return two still slides that have the same background and heading, and different text."""
    color = f"0x{builder.rng.randrange(2**24) & 0x7F7F7F:06x}"
    heading = _format_text(_draw_words(builder, 2).upper(), 0.06, 0.08, 16)

    def create_slide() -> Chains:
        tops = (0.35, 0.5, 0.65, 0.8)
        lines = [_format_text(_draw_words(builder, 4), 0.1, top, 24) for top in tops]
        return Chains(",".join([f"color={color}:{SOURCE_OPTIONS}", heading, *lines]), SILENCE)

    first, second = create_slide(), create_slide()
    return LookalikePair(lambda _target: first, lambda _target: second)


def create_same_leader_pair(builder: QueryBuilder) -> LookalikePair:
    """Return a pair whose reference and look-alike are the same color bars and test tone.

    Such content is generic, so the pair is not labelled as a copy.
    """
    bars = builder.rng.choice(["smptehdbars", "pal75bars", "pal100bars", "smptebars"])
    tone = f"sine={builder.rng.choice([440, 1000])}:r={SAMPLE_RATE_HZ}:d={DURATION_S}"
    leader = Chains(f"{bars}={SOURCE_OPTIONS}", tone)
    return LookalikePair(lambda _target: leader, lambda _target: leader, has_copy=False)


def _build_copy(builder: QueryBuilder, pair: LookalikePair, reference_stem: str) -> QueryBuilder:
    """Build a silent copy of the pair's reference with blur and noise, and return `builder`."""
    sigma, noise_level = builder.draw_uniform(0.3, 2), builder.rng.randrange(25)
    degradation = f"gblur=sigma={sigma},noise=alls={noise_level}:allf=t"
    video = f"{pair.create_reference(builder).video},{degradation}"
    builder.concatenate_parts([Chains(video, SILENCE)])
    times = {"query_start": 0, "query_end": DURATION_S, "ref_start": 0, "ref_end": DURATION_S}
    builder.truth_rows.append({"ref_id": reference_stem, **times})
    return builder


def _draw_words(builder: QueryBuilder, count: int) -> str:
    return " ".join(builder.rng.sample(WORDS, count))


def _format_text(text: str, left: float, top: float, size_divisor: int) -> str:
    """Return a filter that draws `text`, with a font size of the frame's width / `size_divisor`."""
    position = f"x=w*{left}:y=h*{top}"
    return f"drawtext=text='{text}':fontsize=w/{size_divisor}:fontcolor=white:{position}"


# A key is the `edit` column of truth.csv, and part of each query's random seed.
LOOKALIKE_PAIRS: dict[str, Callable[[QueryBuilder], LookalikePair]] = {
    "another-time": create_later_excerpt_pair,
    "same-overlay": create_same_overlay_pair,
    "same-template": create_same_template_pair,
    "same-leader": create_same_leader_pair,
}
