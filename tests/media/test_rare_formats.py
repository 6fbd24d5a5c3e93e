"""Unusual color tags, pixel formats, sample formats and containers decode like ordinary ones."""

import struct

import numpy as np
import pytest

from support.media_samples import (
    H264,
    Pipe,
    assert_shows_footage,
    compute_crc32,
    correlate_with_footage,
    decode_and_validate,
    define_audio,
    define_video,
    measure_audio_delay_s,
    mux_streams,
)


@pytest.mark.parametrize(
    ("tag", "values"),
    [("colorspace", range(18)), ("color_trc", (3, 9, 10, 17)), ("color_primaries", (3, 10, 22))],
)
def test_every_color_tag_is_decoded(tag, values, tmp_path):
    for value in values:
        stream = define_video(
            "ffv1",
            duration_s=0.04,
            pixel_format="yuv422p10le",
            configure=lambda stream, value=value: setattr(stream.cctx, tag, value),
        )
        decoded = decode_and_validate(
            mux_streams("matroska", stream), proxy_path=tmp_path / "proxy.mp4"
        )
        assert_shows_footage(decoded)
        assert not decoded.info.is_partial


def test_an_unsupported_pixel_format_leaves_the_audio_and_a_warning():
    data = mux_streams(
        "nut",
        define_video("rawvideo", duration_s=0.2, pixel_format="rgb8"),
        define_audio("pcm_s16le"),
    )
    header_start = data.index(b"NS\x11\x40\x5b\xf2\xf9\xdb")
    tag_start = data.index(b"RGB\x08", header_start)
    header_end = header_start + 9 + data[header_start + 8]
    data = bytearray(data[:tag_start] + b"RGB\x04" + data[tag_start + 4 :])
    data[header_end - 4 : header_end] = compute_crc32(data[header_start + 9 : header_end - 4])
    decoded = decode_and_validate(bytes(data))
    assert not decoded.frames and decoded.audio.any()
    assert decoded.info.is_partial and "pixel format" in decoded.info.warnings[0]


@pytest.mark.parametrize(("layout", "gains"), [("mono", (1,)), ("5.1", (1,) * 6)])
def test_64_bit_pcm_equals_16_bit_pcm(layout, gains, tmp_path):
    expected = decode_and_validate(mux_streams("wav", define_audio("pcm_s16le")))
    data = mux_streams("wav", define_audio("pcm_s64le", layout=layout, gains=gains))
    decoded = decode_and_validate(data, proxy_path=tmp_path / "proxy.mp4")
    np.testing.assert_allclose(decoded.audio, expected.audio, atol=1e-3)


@pytest.mark.parametrize("source", [bytes, Pipe])
def test_a_live_flv_is_decoded(source):
    data = mux_streams(
        "flv", define_video("flv", duration_s=0.4), options={"flvflags": "no_metadata"}
    )
    body = b"\2\0\12onMetaData\3\0\6Server\2\0\12NGINX RTMP\0\0\11"
    script_tag = b"\22" + len(body).to_bytes(3) + bytes(7) + body + (len(body) + 11).to_bytes(4)
    decoded = decode_and_validate(source(data[:13] + script_tag + data[13:]))
    assert len(decoded.frames) == 10 and not decoded.info.is_partial
    assert_shows_footage(decoded)


def set_edit_lists(data, edits_s):
    """Return the MOV `data` with each track's edit list set to `edits_s`.

    Each edit is (media start, duration) in seconds. The `moov` box must be last.
    """
    data = bytearray(data)
    moov_start = position = data.rindex(b"moov") - 4
    while (position := data.find(b"elst", position + 1)) >= 0:
        timescale_start = data.index(b"mdhd", position) + 16
        timescale = int.from_bytes(data[timescale_start : timescale_start + 4])
        delay_ticks = int.from_bytes(data[position + 16 : position + 20])
        entries = b"".join(
            struct.pack(
                ">3I", round(duration_s * 1000), delay_ticks + round(media_s * timescale), 1 << 16
            )
            for media_s, duration_s in edits_s
        )
        data[position + 8 : position + 24] = len(edits_s).to_bytes(4) + entries
        parent_starts = [data.rindex(name, 0, position) - 4 for name in (b"trak", b"edts")]
        for start in (moov_start, *parent_starts, position - 4):
            size = int.from_bytes(data[start : start + 4]) + len(entries) - 12
            data[start : start + 4] = size.to_bytes(4)
    return bytes(data)


@pytest.mark.parametrize("b_frames", ["0", "3"])
def test_edit_list_concatenates_its_edits(b_frames):
    video = define_video(duration_s=8, rate=10, options=H264 | {"bf": b_frames, "g": "20"})
    data = mux_streams(
        "mov", video, define_audio(duration_s=8), options={"movie_timescale": "1000"}
    )
    edits_s = [(1, 1.5), (5.5, 2), (3.3, 1)]
    decoded = decode_and_validate(set_edit_lists(data, edits_s))
    assert decoded.info.duration_s == pytest.approx(4.5, abs=0.11)
    assert not decoded.info.warnings
    # With B-frames, FFmpeg positions an edit to within one frame.
    errors_s = (0,) if b_frames == "0" else (-0.1, 0, 0.1)
    start_s = 0
    for media_s, duration_s in edits_s:
        offsets_s = (decoded.times_s - start_s).round(3)
        indexes = np.flatnonzero((max(errors_s) <= offsets_s) & (offsets_s < duration_s))
        assert len(indexes) >= 4 * duration_s
        for index in indexes:
            expected_s = media_s + offsets_s[index]
            assert (
                max(
                    correlate_with_footage(decoded.frames[index], expected_s + error_s)
                    for error_s in errors_s
                )
                > 0.97
            )
        delay_s = measure_audio_delay_s(decoded.audio[0], media_s + 0.3)
        assert delay_s == pytest.approx(start_s - media_s, abs=0.07)
        start_s += duration_s


OGG_LINK_FORMATS = [
    {"codec": "libopus", "rate": 48_000},
    {"codec": "libopus", "rate": 48_000, "layout": "stereo", "gains": (1, 1)},
    {"codec": "flac", "rate": 16_000},
    {"codec": "flac", "rate": 44_100, "layout": "stereo", "gains": (1, 1)},
]


@pytest.mark.parametrize("source", [bytes, Pipe])
def test_audio_of_every_chained_ogg_link_is_decoded(source):
    links = [
        mux_streams("ogg", define_audio(**link_format, start_s=index, duration_s=1))
        for index, link_format in enumerate(OGG_LINK_FORMATS)
    ]
    decoded = decode_and_validate(source(b"".join(links)))
    assert decoded.info.duration_s == pytest.approx(4, abs=0.03)
    assert not decoded.info.warnings
    for index in range(len(links)):
        assert measure_audio_delay_s(decoded.audio[0], index + 0.25) == pytest.approx(0, abs=0.03)


def test_video_of_every_chained_ogg_link_is_decoded():
    links = [
        mux_streams("ogg", define_video("libvpx", start_s=index, duration_s=1, rate=rate))
        for index, rate in enumerate([25, 5])
    ]
    decoded = decode_and_validate(b"".join(links))
    assert len(decoded.frames) == 30 and not decoded.info.warnings
    assert_shows_footage(decoded)


def test_corrupt_ogg_link_does_not_affect_other_links():
    link = mux_streams("ogg", define_audio("flac", duration_s=1))
    decoded = decode_and_validate(link + link[:20] + bytes(500) + link[520:] + link)
    assert decoded.info.is_partial
    assert decoded.info.duration_s == pytest.approx(2)
