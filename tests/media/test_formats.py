"""Every supported format decodes to the same content at the same times."""

from fractions import Fraction

import cv2
import numpy as np
import pytest
from av.stream import Disposition
from av.video.reformatter import ColorRange, ColorTrc

from cliptrace.media import FrameSampling
from cliptrace.media.tone_mapping import build_tone_curve
from support.media_samples import (
    SIZE,
    Pipe,
    assert_shows_footage,
    correlate_with_footage,
    decode_and_validate,
    define_audio,
    define_video,
    measure_audio_delay_s,
    mux_streams,
)

INTERLACED = {"flags": "+ildct+ilme", "bf": "2"}
PCM = define_audio("pcm_s16le", rate=48_000)
FORMATS = {
    "mp4": ("mp4", define_video(), define_audio()),
    "hevc": ("matroska", define_video("libx265", options={"x265-params": "log-level=none"}), PCM),
    "webm": (
        "webm",
        define_video("libvpx", options={"deadline": "realtime"}),
        define_audio("libopus"),
    ),
    "avi without pts": ("avi", define_video(), PCM),
    "avi": ("avi", define_video("mpeg4", options={"bf": "2"}), PCM),
    "wmv": ("asf", define_video("wmv2"), PCM),
    "flv": ("flv", define_video("flv"), define_audio("libmp3lame", rate=22_050)),
    "program stream": ("mpeg", define_video("mpeg2video"), define_audio("mp2")),
    "interlaced": (
        "mpegts",
        define_video("mpeg2video", options=INTERLACED),
        define_audio("ac3", rate=48_000),
    ),
    "mxf": ("mxf", define_video("mpeg2video"), PCM),
    "prores": (
        "mov",
        define_video("prores", pixel_format="yuv422p10le"),
        define_audio("pcm_s24le"),
    ),
    "dv": (
        "dv",
        define_video("dvvideo", size=(720, 576)),
        define_audio("pcm_s16le", rate=48_000, layout="stereo", gains=(1, 1)),
    ),
}


@pytest.mark.parametrize("format_name", FORMATS)
def test_video_and_audio_are_correct_and_in_sync(format_name):
    decoded = decode_and_validate(mux_streams(*FORMATS[format_name]), FrameSampling(320 * 180, 0.1))
    lead_s = decoded.times_s[0]
    assert lead_s < 0.1
    assert_shows_footage(decoded, -lead_s)
    assert measure_audio_delay_s(decoded.audio[0], 1) == pytest.approx(lead_s, abs=0.03)
    assert decoded.info.duration_s == pytest.approx(2, abs=0.15)
    assert decoded.info.has_sound and not decoded.info.warnings


def test_elementary_stream_is_timed_by_its_frame_rate():
    decoded = decode_and_validate(mux_streams("h264", define_video()))
    assert decoded.times_s == pytest.approx(np.arange(50) / 25)
    assert_shows_footage(decoded)
    assert len(decoded.audio) == 0 and not decoded.info.has_sound


@pytest.mark.parametrize(
    ("degrees", "is_mirrored", "edit"),
    [
        (90, False, lambda rgb: np.rot90(rgb, -1)),
        (180, False, lambda rgb: np.rot90(rgb, 2)),
        (-90, False, np.rot90),
        (0, True, np.fliplr),
        (90, True, lambda rgb: np.rot90(np.fliplr(rgb), -1)),
    ],
)
def test_the_display_matrix_is_applied(degrees, is_mirrored, edit):
    video = define_video(
        duration_s=0.2,
        size=SIZE[::-1] if degrees % 180 else SIZE,
        edit=edit,
        configure=lambda stream: stream.set_display_rotation(degrees, is_mirrored),
    )
    decoded = decode_and_validate(mux_streams("mp4", video))
    assert (decoded.info.width, decoded.info.height) == SIZE
    assert_shows_footage(decoded)


@pytest.mark.parametrize("container", ["mp4", "mpegts", "matroska"])
def test_pixels_are_made_square(container):
    def set_pixel_aspect(stream):
        stream.cctx.sample_aspect_ratio = Fraction(2)

    decoded = decode_and_validate(
        mux_streams(
            container, define_video(duration_s=0.4, size=(80, 96), configure=set_pixel_aspect)
        )
    )
    assert decoded.frames[0].shape == (96, 160)
    assert_shows_footage(decoded)


@pytest.mark.parametrize(
    ("size", "pixel_format", "shape"),
    [
        ((640, 360), "yuv420p", (90, 160)),
        ((480, 270), "yuv420p", (90, 160)),
        ((301, 171), "yuv444p", (90, 158)),
        ((128, 72), "yuv420p", (72, 128)),
        ((128, 72), "yuv420p10le", (72, 128)),
    ],
)
def test_frames_are_downscaled_to_max_pixels_and_never_upscaled(size, pixel_format, shape):
    data = mux_streams(
        "matroska", define_video(duration_s=0.2, size=size, pixel_format=pixel_format)
    )
    decoded = decode_and_validate(data, FrameSampling(160 * 90, 0))
    assert decoded.frames[0].shape == shape
    assert (decoded.info.width, decoded.info.height) == size
    assert_shows_footage(decoded)


@pytest.mark.parametrize("width", [300, 320, 500, 960])
def test_fine_stripes_do_not_alias(width):
    stripes = np.zeros((width * 3 // 5, width, 3), np.uint8)
    stripes[:, ::2] = 255
    stream = define_video(
        "ffv1", duration_s=0.04, size=stripes.shape[1::-1], edit=lambda _: stripes
    )
    assert (
        decode_and_validate(mux_streams("matroska", stream), FrameSampling(160 * 96, 0))
        .frames[0]
        .std()
        < 12
    )


@pytest.mark.parametrize("codec_and_format", [("mjpeg", "yuvj420p"), ("png", "rgb24")])
def test_full_range_is_converted_to_video_range(codec_and_format):
    def set_full_range(stream):
        stream.cctx.color_range = ColorRange.JPEG

    codec, pixel_format = codec_and_format
    baseline = decode_and_validate(mux_streams("mov", define_video(duration_s=0.04))).frames[0]
    stream = define_video(
        codec, duration_s=0.04, pixel_format=pixel_format, configure=set_full_range
    )
    assert decode_and_validate(mux_streams("mov", stream)).frames[0].std() == pytest.approx(
        baseline.std(), rel=0.04
    )


@pytest.mark.parametrize("transfer", [ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67])
def test_hdr_middle_gray_maps_to_sdr_middle_gray(transfer):
    """An 18% gray card has a signal of 38% in PQ and HLG, and 26 of 203 nits (ITU-R BT.2408)."""

    def set_transfer(stream):
        stream.cctx.color_trc = transfer

    card = np.full((96, 160, 3), round(0.38 * 255), np.uint8)
    stream = define_video(
        duration_s=0.04, pixel_format="yuv420p10le", edit=lambda _: card, configure=set_transfer
    )
    gray = decode_and_validate(mux_streams("mp4", stream)).frames[0].mean()
    assert gray == pytest.approx(16 + 219 * (26 / 203) ** (1 / 2.4), abs=3)
    assert np.all(np.diff(build_tone_curve(transfer).astype(int)) >= 0)


def test_new_size_is_scaled_and_new_aspect_ratio_is_letterboxed():
    parts = [define_video(duration_s=1, size=size) for size in (SIZE, (80, 48), (80, 96))]
    decoded = decode_and_validate(
        b"".join(mux_streams("mpegts", part) for part in parts), FrameSampling(10**6, 0.99)
    )
    assert [correlate_with_footage(frame, 0) > 0.95 for frame in decoded.frames] == [
        True,
        True,
        False,
    ]
    assert correlate_with_footage(decoded.frames[2][:, 40:120], 0) > 0.95
    assert np.all(decoded.frames[2][:, :40] == 16)


def test_cover_art_is_not_video():
    def mark_as_cover(stream):
        stream.disposition = Disposition.attached_pic

    cover = define_video("png", duration_s=0.04, pixel_format="rgb24", configure=mark_as_cover)
    decoded = decode_and_validate(mux_streams("mp3", define_audio("libmp3lame"), cover))
    assert (decoded.info.width, decoded.frames) == (0, [])
    assert measure_audio_delay_s(decoded.audio[0], 1) == pytest.approx(0, abs=0.04)


@pytest.mark.parametrize(
    ("codec", "rate", "layout", "gains", "level"),
    [
        ("pcm_u8", 8000, "mono", (1,), 1),
        ("pcm_s24le", 96_000, "mono", (1,), 1),
        ("pcm_f64le", 44_100, "stereo", (1, 1), 1),
        ("pcm_s16le", 22_050, "stereo", (1, -1), 1),
        ("pcm_s16le", 48_000, "stereo", (0, 1), 1 / 2),
        ("pcm_s32le", 48_000, "7.1", (0, 0, 1, 0, 0, 0, 0, 0), 1 / 8),
    ],
)
def test_every_sample_format_and_layout_is_downmixed(codec, rate, layout, gains, level):
    baseline = decode_and_validate(mux_streams("wav", define_audio("pcm_s16le"))).audio[0]
    (mixed,) = decode_and_validate(
        mux_streams("wav", define_audio(codec, rate=rate, layout=layout, gains=gains))
    ).audio
    assert measure_audio_delay_s(mixed, 1.1) == pytest.approx(0)
    assert cv2.norm(mixed) == pytest.approx(level * cv2.norm(baseline), rel=0.02)


def build_id3_tag(title, cover_bytes):
    def encode_size(body):
        return bytes(len(body) >> shift & 127 for shift in (21, 14, 7, 0))

    frames = {b"TIT2": b"\3" + title, b"APIC": b"\0image/png\0\3\0" + bytes(cover_bytes)}
    body = b"".join(name + encode_size(data) + bytes(2) + data for name, data in frames.items())
    return b"ID3\4\0\0" + encode_size(body) + body


@pytest.mark.parametrize("cover_bytes", [100, 3 << 20])
@pytest.mark.parametrize(
    ("container", "codec"),
    [
        ("flac", "flac"),
        ("adts", "aac"),
        ("mp3", "libmp3lame"),
        ("wav", "pcm_s16le"),
        ("ac3", "ac3"),
    ],
)
def test_an_id3_tag_of_any_size_changes_only_the_tags(container, codec, cover_bytes, tmp_path):
    untagged = mux_streams(container, define_audio(codec, rate=32_000))
    tagged = build_id3_tag(b"Harbour", cover_bytes) + untagged
    decoded = decode_and_validate(tagged, proxy_path=tmp_path / "proxy.mp4")
    np.testing.assert_array_equal(decoded.audio, decode_and_validate(untagged).audio)
    np.testing.assert_array_equal(
        decode_and_validate(Pipe(tagged)).audio, decode_and_validate(Pipe(untagged)).audio
    )
    assert not decoded.info.warnings
    if container in ("adts", "mp3"):  # The others have tags of their own, or none.
        assert decoded.info.tags["title"] == "Harbour"


def test_audio_stays_in_sync_after_a_channel_layout_and_sample_rate_change():
    head = mux_streams("mpegts", define_audio("mp2", rate=32_000))
    tail = mux_streams(
        "mpegts", define_audio("mp2", start_s=2, rate=48_000, layout="stereo", gains=(1, 1))
    )
    (samples,) = decode_and_validate(head + tail).audio
    assert measure_audio_delay_s(samples, 3) == pytest.approx(0, abs=0.06)


def test_eight_audio_tracks_are_read_with_the_default_first():
    tracks = [
        define_audio("flac", duration_s=1, seed=seed, is_default=seed == 2) for seed in range(9)
    ]
    decoded = decode_and_validate(mux_streams("matroska", *tracks))
    for samples, seed in zip(decoded.audio, [2, 0, 1, 3, 4, 5, 6, 7], strict=True):
        assert measure_audio_delay_s(samples, 0.25, seed) == 0
    assert "more audio tracks" in decoded.info.warnings[0]


def test_special_file_names_and_non_utf8_tags_are_accepted(tmp_path):
    def set_title(stream):
        stream.container.metadata["title"] = "Cafe_title"

    data = mux_streams("avi", define_video(duration_s=0.2, configure=set_title))
    path = tmp_path / "concat:100%d 動画.mp3"
    path.write_bytes(data.replace(b"Cafe_title", b"Caf\xe9_title"))
    assert_shows_footage(decode_and_validate(path, proxy_path=tmp_path / "pipe:1 100%d"))
    assert (tmp_path / "pipe:1 100%d").exists()
