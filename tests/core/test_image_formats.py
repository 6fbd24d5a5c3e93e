"""Animations and motion photos are video, and still images are not."""

import functools
import io

import cv2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cliptrace.core import image_formats
from cliptrace.core.errors import UnreadableMediaError
from cliptrace.storage.inputs import gather_inputs
from support import footage
from support.media_samples import (
    SEED,
    assert_shows_footage,
    decode_and_validate,
    define_video,
    mux_streams,
)

ANIMATION_FORMATS = {
    "gif": ("gif", "rgb8", {}),
    "apng": ("apng", "rgb24", {}),
    "webp": ("libwebp_anim", "yuv420p", {}),
    "avif": ("libsvtav1", "yuv420p", {"preset": "12"}),
}


@functools.cache
def build_animation(name, frame_count=5):
    codec, pixels, options = ANIMATION_FORMATS[name]
    stream = define_video(
        codec, duration_s=frame_count / 5, rate=5, pixel_format=pixels, options=options
    )
    return mux_streams(name, stream)


def encode_still(suffix):
    return cv2.imencode(suffix, footage.render_frame(SEED, 0))[1].tobytes()


def build_box(box_type, body):
    return (8 + len(body)).to_bytes(4) + box_type + body


@functools.cache
def build_files():
    """Return the contents of the files with video, and of the still images, by name."""
    mp4 = mux_streams("mp4", define_video(duration_s=1, rate=5))
    jpeg = encode_still(".jpg")
    heic = build_box(b"ftyp", b"heic\0\0\0\0mif1") + build_box(b"mdat", b"ftyp" * 9)
    videos = {f"animation.{name}": build_animation(name) for name in ANIMATION_FORMATS} | {
        "animation.png": build_animation("apng"),
        "google.jpg": jpeg + mp4,
        "samsung.JPEG": jpeg + b"ftyp MotionPhoto_Data" + mp4 + b"SEFH" + bytes(24) + b"SEFT",
        "google.heic": heic + build_box(b"mpvd", mp4),
        "appended.heic": heic + mp4,
    }
    stills = {f"still.{name}": build_animation(name, 1) for name in ANIMATION_FORMATS} | {
        "still.png": encode_still(".png"),
        "still.jpg": jpeg,
        "trailer.jpg": jpeg + b"SEFT",
        "still.heic": heic,
    }
    return videos, stills


def test_animations_and_motion_photos_are_decoded():
    for name, data in build_files()[0].items():
        decoded = decode_and_validate(data)
        assert decoded.times_s == pytest.approx([0, 0.2, 0.4, 0.6, 0.8]), name
        assert not decoded.info.warnings, name
        assert_shows_footage(decoded)


def test_still_images_are_refused():
    for data in build_files()[1].values():
        with pytest.raises(UnreadableMediaError, match="still image"):
            decode_and_validate(data)


def test_directory_scan_includes_animations_and_skips_still_images(tmp_path):
    videos, stills = build_files()
    for name, data in (videos | stills | {"empty.png": b""}).items():
        (tmp_path / name).write_bytes(data)
    (tmp_path / "broken.jpg").symlink_to("nowhere")
    inputs, failures = gather_inputs(tmp_path)
    assert [each.path.name for each in inputs] == sorted(videos)
    assert not failures and not any(each.has_unknown_suffix for each in inputs)


@pytest.mark.parametrize("block_bytes", range(16, 25))
def test_an_mp4_is_found_across_scan_blocks(block_bytes, monkeypatch):
    monkeypatch.setattr(image_formats, "SCAN_BLOCK_BYTES", block_bytes)
    data = b"\xff\xd8\xff" + bytes(97) + build_box(b"ftyp", b"isom") + build_box(b"moov", b"")
    assert image_formats.inspect_image(io.BytesIO(data)).video_offset == 100


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.data())
def test_a_corrupt_image_is_classified_without_an_error(data_directory):
    videos, stills = build_files()
    content = data_directory.draw(st.sampled_from([*videos.values(), *stills.values()]))
    content = content[: data_directory.draw(st.integers(12, 900))] + data_directory.draw(
        st.binary()
    )
    image = image_formats.inspect_image(io.BytesIO(content))
    assert 0 <= (image.video_offset or 0) < len(content)
