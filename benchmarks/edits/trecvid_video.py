"""Video edits after the transformations T1 to T10 of the TRECVID 2010 copy detection task.

The task names each transformation. The filters and parameter ranges are this project's own. Four
edits that are common in uploads are added: rotation, speed, and two conversions to portrait.
"""

from benchmarks.edits.edit import Edit, EditFactory, combine_edits
from benchmarks.edits.query_builder import FRAME_RATE_HZ, QueryBuilder
from benchmarks.edits.wide_video import (
    add_caption,
    create_inset,
    set_video_speed,
    squeeze_width,
)


def simulate_camcorder(builder: QueryBuilder, _duration_s: float) -> Edit:
    """Return T1: a screen filmed from an angle, with a wrong exposure, flicker, blur and noise."""
    corners = ":".join(
        f"x{index}=W*{abs(x - builder.draw_uniform(0.02, 0.16)):.2f}:"
        f"y{index}=H*{abs(y - builder.draw_uniform(0.02, 0.16)):.2f}"
        for index, (x, y) in enumerate([(0, 0), (1, 0), (0, 1), (1, 1)])
    )
    # The filter `perspective` repeats the edge pixels outward, so the edge is made dark first.
    screen = f"drawbox=t=3:c=0x181818,perspective={corners}:sense=destination"
    flicker = f"{builder.draw_uniform(0.01, 0.03)}*sin(t*{builder.draw_uniform(3, 12)})"
    exposure = f"eq=gamma={builder.draw_uniform(0.8, 1.5)}:brightness='{flicker}':eval=frame"
    sensor = f"tmix=2,gblur=sigma={builder.draw_uniform(0.6, 1.6)},noise=alls=9:allf=t"
    return Edit(f"{screen},{exposure},{sensor}")


def create_large_inset(builder: QueryBuilder, duration_s: float) -> Edit:
    """Return T2: the video as an inset of 30 to 50% of the frame's width."""
    return create_inset(builder, duration_s, builder.draw_uniform(0.3, 0.5))


def insert_pattern(builder: QueryBuilder, _duration_s: float) -> Edit:
    """Return T3: a static or animated pattern over 20 to 45% of the frame's width."""
    source = builder.rng.choice(["testsrc2", "smptebars", "rgbtestsrc"])
    size = builder.format_size(builder.draw_uniform(0.2, 0.45), "x")
    pattern = builder.add_chain(f"{source}=s={size}:r={FRAME_RATE_HZ}")
    position = f"(W-w)*{builder.draw_uniform(0, 1)}:(H-h)*{builder.draw_uniform(0, 1)}"
    label = builder.create_label()
    return Edit(f"null{label};{label}{pattern}overlay={position}:shortest=1")


def apply_strong_compression(builder: QueryBuilder, _duration_s: float) -> Edit:
    """Return TRECVID edit T4: downscaling to 40 to 70% of the resolution, then upscaling.

    Also set the CRF of the whole output file to a value from 36 to 43.
    """
    builder.encoder_options += ["-crf", str(builder.rng.randrange(36, 44))]
    reduced_size = builder.format_size(builder.draw_uniform(0.4, 0.7))
    return Edit(f"scale={reduced_size},scale={builder.format_size(1)}")


def change_gamma(builder: QueryBuilder, _duration_s: float) -> Edit:
    """Return T5: a gamma from 1.4 to 2.5, or its reciprocal."""
    return Edit(f"eq=gamma={2 ** builder.draw_uniform(0.5, 1.3, random_sign=True):.2f}")


def decrease_quality(builder: QueryBuilder, duration_s: float) -> Edit:
    """Return TRECVID edit T6: three random quality degradations.

    The choices are blur, gamma, dropped frames, contrast, compression, aspect ratio and noise.
    """
    return combine_edits(builder, duration_s, builder.rng.sample(_QUALITY_EDITS, 3))


def apply_post_production(builder: QueryBuilder, duration_s: float) -> Edit:
    """Return TRECVID edit T8: three random post-production edits.

    The choices are crop, shift, contrast, caption, mirror, pattern and inset.
    """
    factories = builder.rng.sample(_POST_PRODUCTION_EDITS, 3)
    # The inset comes last, so that a crop or a shift cannot move it out of the frame.
    factories.sort(key=lambda factory: factory is create_large_inset)
    return combine_edits(builder, duration_s, factories)


def combine_transformations(builder: QueryBuilder, duration_s: float) -> Edit:
    """Return TRECVID edit T10: one random geometric edit, then two photometric edits.

    The geometric edit is T1, T2 or T8, and the photometric edits are two of T3 to T6.
    """
    geometric = [simulate_camcorder, create_large_inset, apply_post_production]
    photometric = [insert_pattern, apply_strong_compression, change_gamma, decrease_quality]
    factories = [builder.rng.choice(geometric), *builder.rng.sample(photometric, 2)]
    return combine_edits(builder, duration_s, factories)


def apply_small_rotation(builder: QueryBuilder, _duration_s: float) -> Edit:
    """Return an edit that rotates by 2 to 15 degrees."""
    degrees = builder.draw_uniform(2, 15, random_sign=True)
    return Edit(f"rotate={degrees}*PI/180", settings={"rotation": degrees, "flipped": 0})


def apply_small_speed_change(builder: QueryBuilder, _duration_s: float) -> Edit:
    """Return an edit that plays the video 5 to 25% faster or slower."""
    return set_video_speed(round(1 + builder.draw_uniform(0.05, 0.25, random_sign=True), 2))


def add_blurred_background(builder: QueryBuilder, _duration_s: float) -> Edit:
    """Return an edit that shows the video, at 40 to 60%, over a blurred enlargement of itself."""
    foreground, background, shrunk, blurred = (builder.create_label() for _ in range(4))
    size = builder.format_size(builder.draw_uniform(0.4, 0.6))
    return Edit(
        f"split{foreground}{background};{foreground}scale={size}{shrunk};"
        f"{background}crop=iw/2:ih/2,scale={builder.format_size(1)},gblur=sigma=15{blurred};"
        f"{blurred}{shrunk}overlay=(W-w)/2:(H-h)/2"
    )


def crop_to_portrait(builder: QueryBuilder, _duration_s: float) -> Edit:
    """Return an edit that keeps a column of 32 to 55% of the frame's width, between black bars."""
    width = f"trunc(iw*{builder.draw_uniform(0.32, 0.55)}/2)*2"
    left = f"(iw-ow)*{builder.draw_uniform(0.3, 0.7)}"
    return Edit(f"crop={width}:ih:{left}:0,pad={builder.format_size(1)}:-1:-1")


def _blur_frames(builder: QueryBuilder, _duration_s: float) -> Edit:
    return Edit(f"gblur=sigma={builder.draw_uniform(1, 3)}")


def _drop_frames(builder: QueryBuilder, _duration_s: float) -> Edit:
    return Edit(f"fps={builder.rng.randrange(6, 16)},fps={FRAME_RATE_HZ}")


def _change_contrast(builder: QueryBuilder, _duration_s: float) -> Edit:
    return Edit(f"eq=contrast={1 + builder.draw_uniform(0.2, 0.5, random_sign=True):.2f}")


def _add_noise(builder: QueryBuilder, _duration_s: float) -> Edit:
    return Edit(f"noise=alls={builder.rng.randrange(12, 36)}:allf=t")


def _crop_frame(builder: QueryBuilder, _duration_s: float) -> Edit:
    size = builder.format_size(builder.draw_uniform(0.65, 0.9))
    position = f"(iw-ow)*{builder.draw_uniform(0, 1)}:(ih-oh)*{builder.draw_uniform(0, 1)}"
    return Edit(f"crop={size}:{position},scale={builder.format_size(1)}")


def _shift_frame(builder: QueryBuilder, _duration_s: float) -> Edit:
    position = f"(iw-ow)*{builder.draw_uniform(0, 1)}:(ih-oh)*{builder.draw_uniform(0, 1)}"
    return Edit(f"pad={builder.format_size(1.4)}:-1:-1,crop={builder.format_size(1)}:{position}")


def _mirror_frame(_builder: QueryBuilder, _duration_s: float) -> Edit:
    return Edit("hflip")


_QUALITY_EDITS: list[EditFactory] = [
    *(_blur_frames, change_gamma, _drop_frames, _change_contrast),
    *(apply_strong_compression, squeeze_width, _add_noise),
]
_POST_PRODUCTION_EDITS: list[EditFactory] = [
    *(_crop_frame, _shift_frame, _change_contrast, add_caption),
    *(_mirror_frame, insert_pattern, create_large_inset),
]
# A key is the `edit` column of truth.csv, and part of each query's random seed.
SAME_SPEED_VIDEO_EDITS: dict[str, EditFactory] = {
    "T1-camcord": simulate_camcorder,
    "T2-pip": create_large_inset,
    "T3-pattern": insert_pattern,
    "T4-reencode": apply_strong_compression,
    "T5-gamma": change_gamma,
    "T6-quality": decrease_quality,
    "T8-postprod": apply_post_production,
    "T10-combined": combine_transformations,
    "rotate": apply_small_rotation,
    "vertical-blur": add_blurred_background,
    "vertical-crop": crop_to_portrait,
}
TRECVID_VIDEO_EDITS = SAME_SPEED_VIDEO_EDITS | {"speed": apply_small_speed_change}
