"""Video edits that go beyond those of TRECVID."""

from benchmarks.edits.edit import Edit, EditFactory, describe_region
from benchmarks.edits.query_builder import FRAME_RATE_HZ, QueryBuilder

CAPTIONS = ["You will not believe this", "PART 3  subscribe", "Seen on the evening news", "no way"]


def add_caption(builder: QueryBuilder, _duration_s: float) -> Edit:
    """Return an edit that draws a centered line of text at a random height."""
    text, top = builder.rng.choice(CAPTIONS), builder.draw_uniform(0.05, 0.9)
    style = "fontsize=w/18:fontcolor=black:box=1:boxcolor=white:boxborderw=6"
    return Edit(f"drawtext=text='{text}':{style}:x=(w-tw)/2:y=h*{top}")


def rotate_frame(builder: QueryBuilder, _duration_s: float) -> Edit:
    """Return an edit that rotates by 3 to 45 degrees, and mirrors half of the time."""
    degrees, flipped = builder.draw_uniform(3, 45, random_sign=True), builder.rng.randrange(2)
    chain = f"{'hflip,' * flipped}rotate={degrees}*PI/180"
    return Edit(chain, settings={"rotation": degrees, "flipped": flipped})


def rotate_by_right_angle(builder: QueryBuilder, _duration_s: float) -> Edit:
    """Return an edit that rotates by 90, -90 or 180 degrees, and fits the result in the frame."""
    rotations = [(90, "transpose=1"), (-90, "transpose=2"), (180, "hflip,vflip")]
    degrees, rotation = builder.rng.choice(rotations)
    size = builder.format_size(1)
    fit = f"scale={size}:force_original_aspect_ratio=decrease:force_divisible_by=2"
    return Edit(f"{rotation},{fit},pad={size}:-1:-1", settings={"rotation": degrees, "flipped": 0})


def create_inset(builder: QueryBuilder, duration_s: float, scale: float) -> Edit:
    """Return an edit that shrinks the video by `scale` and overlays it on unrelated footage."""
    left, top = builder.draw_uniform(0, 1 - scale), builder.draw_uniform(0, 1 - scale)
    background = builder.add_chain(builder.cut_unrelated_clip(duration_s).video)
    inset = builder.create_label()
    overlay = f"{background}{inset}overlay=W*{left}:H*{top}:shortest=1"
    chain = f"scale={builder.format_size(scale)}{inset};{overlay}"
    return Edit(chain, settings=describe_region(left, top, scale, scale))


def create_small_inset(builder: QueryBuilder, duration_s: float) -> Edit:
    """Return an edit that makes the video an inset of 25 to 32% of the frame's width."""
    return create_inset(builder, duration_s, builder.draw_uniform(0.25, 0.32))


def add_border(builder: QueryBuilder, duration_s: float) -> Edit:
    """Return an edit that shrinks the video inside a colored border, and adds a caption."""
    scale = builder.draw_uniform(0.55, 0.85)
    color = builder.rng.choice(["white", "0xe0a020", "0x3060c0"])
    left, top = builder.draw_uniform(0, 0.99 - scale), builder.draw_uniform(0, 0.99 - scale)
    border = f"pad={builder.format_size(1)}:ow*{left}:oh*{top}:{color}"
    chain = f"scale={builder.format_size(scale)},{border},{add_caption(builder, duration_s).chain}"
    return Edit(chain, settings=describe_region(left, top, scale, scale))


def apply_gradual_zoom(builder: QueryBuilder, _duration_s: float) -> Edit:
    """Return an edit that zooms toward a random point by 2 to 6% a second."""
    zoom = f"1+{builder.draw_uniform(0.02, 0.06)}*it"
    x, y = builder.draw_uniform(0, 1), builder.draw_uniform(0, 1)
    position = f"x='(iw-iw/zoom)*{x}':y='(ih-ih/zoom)*{y}'"
    output = f"d=1:s={builder.format_size(1, 'x')}:fps={FRAME_RATE_HZ}"
    return Edit(f"scale={builder.format_size(2)},zoompan=z='{zoom}':{position}:{output}")


def simulate_handheld_camera(builder: QueryBuilder, _duration_s: float) -> Edit:
    """Return an edit that imitates filming a screen: keystone, camera shake, blur and noise."""
    margin = builder.draw_uniform(0.03, 0.12)
    screen = f"scale={builder.format_size(0.85)},pad={builder.format_size(1.2)}:-1:-1:0x303030"
    keystone = f"perspective=x0=0:y0=H*{margin}:x2=0:y2=H*{1 - margin}:sense=destination"
    position = "'(iw-ow)/2*(1+sin(t*0.7))':'(ih-oh)/2*(1+sin(t*1.1+1))'"
    shake = f"rotate='0.06*sin(t*0.9)':c=0x303030,crop={builder.format_size(1)}:{position}"
    return Edit(f"{screen},{keystone},{shake},gblur=sigma=1.2,curves=lighter,noise=alls=12:allf=t")


def apply_style_filters(builder: QueryBuilder, duration_s: float) -> Edit:
    """Return an edit that applies three random effects, and adds a caption."""
    effects = [
        *("curves=vintage", "unsharp=7:7:2.5", "hue=s=0", "vignette=PI/3", "tmix=4", "histeq"),
        "drawgrid=w=iw/7:h=ih/5:t=2:c=white@0.4",
    ]
    return Edit(",".join([*builder.rng.sample(effects, 3), add_caption(builder, duration_s).chain]))


def squeeze_width(builder: QueryBuilder, _duration_s: float) -> Edit:
    """Return an edit that scales the width alone to 56 to 75%, between black bars."""
    factor = builder.draw_uniform(0.56, 0.75)
    return Edit(f"scale=trunc(iw*{factor}/2)*2:ih,pad={builder.format_size(1)}:-1:-1")


def set_video_speed(speed: float) -> Edit:
    """Return an edit that plays the video at `speed`."""
    return Edit(f"setpts=PTS/{speed},fps={FRAME_RATE_HZ}", speed)


def change_speed(builder: QueryBuilder, _duration_s: float) -> Edit:
    """Return an edit that plays the video at a speed of 0.5 to 0.7, or of 1.5 to 2."""
    speeds = [builder.draw_uniform(0.5, 0.7), builder.draw_uniform(1.5, 2)]
    return set_video_speed(builder.rng.choice(speeds))


# A key is the `edit` column of truth.csv, and part of each query's random seed.
WIDE_VIDEO_EDITS: dict[str, EditFactory] = {
    "tilt": rotate_frame,
    "quarter-turn": rotate_by_right_angle,
    "frame": add_border,
    "drifting-zoom": apply_gradual_zoom,
    "hand-held": simulate_handheld_camera,
    "stylised": apply_style_filters,
    "squeezed": squeeze_width,
    "retimed": change_speed,
    "small-inset": create_small_inset,
    "two-seconds": add_caption,
}
