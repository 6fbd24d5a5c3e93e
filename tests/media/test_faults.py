"""Invalid files are rejected, corruption gives a warning, and limits are enforced."""

import functools
import io

import numpy as np
import pytest

from cliptrace.core.errors import LimitError, UnreadableMediaError
from cliptrace.core.limits import Limits
from cliptrace.media import PROXY_SAMPLING, Proxy, decode_media
from support.media_samples import (
    H264,
    Pipe,
    assert_shows_footage,
    correlate_with_footage,
    decode_and_validate,
    define_audio,
    define_video,
    mux_streams,
)

SHORT_GOP_OPTIONS = H264 | {"g": "12"}


@functools.cache
def build_intact_file(container):
    codec = "aac" if container in ("mp4", "flv") else "mp2"
    streams = (
        define_video(duration_s=4, options=SHORT_GOP_OPTIONS),
        define_audio(codec, duration_s=4),
    )
    return mux_streams(container, *streams[container == "mp2" :])


@pytest.mark.parametrize(
    ("name", "create_data", "message"),
    [
        ("empty.mp4", lambda: b"", "empty"),
        ("notes.txt", lambda: b"This is not a video.\n" * 500, "not video or audio"),
        ("page.mp3", lambda: b"<html><body>Not found</body></html>\n" * 50, "not video or audio"),
        ("no_index.mp4", lambda: build_intact_file("mp4")[:20_000], "header is damaged"),
        ("list.mp4", lambda: b"ffconcat version 1.0\nfile sibling.ts\n", "not video or audio"),
        (
            "list.m3u8",
            lambda: b"#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXTINF:4,\nsibling.ts\n#EXT-X-ENDLIST\n",
            "not video or audio",
        ),
        (
            "unknown.mp4",
            lambda: mux_streams("mp4", define_video()).replace(b"avc", b"xyz"),
            "unsupported",
        ),
        (
            "header.wav",
            lambda: mux_streams("wav", define_audio("pcm_s16le"))[:78],
            "could be decoded",
        ),
    ],
)
def test_invalid_file_is_rejected(name, create_data, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "sibling.ts").write_bytes(build_intact_file("mpegts"))
    (tmp_path / name).write_bytes(create_data())
    with pytest.raises(UnreadableMediaError, match=message) as error_info:
        decode_and_validate(tmp_path / name, proxy_path=tmp_path / "proxy.mp4")
    assert tmp_path.name not in str(error_info.value)
    assert not (tmp_path / "proxy.mp4").exists()


def test_missing_file_error_omits_the_path(tmp_path):
    with pytest.raises(
        UnreadableMediaError, match=r"^The file cannot be opened: No such file[^/]*$"
    ):
        decode_and_validate(tmp_path / "missing.mp4")


def test_piped_mp4_with_trailing_index_is_rejected_with_the_reason():
    with pytest.raises(UnreadableMediaError, match="only if its index comes first"):
        decode_and_validate(Pipe(build_intact_file("mp4")))


def test_truncated_file_yields_its_start_and_a_warning():
    decoded = decode_and_validate(
        build_intact_file("matroska")[: len(build_intact_file("matroska")) // 2]
    )
    assert decoded.info.duration_s == pytest.approx(2, abs=0.4)
    assert_shows_footage(decoded, -decoded.times_s[0])
    assert "earlier than its header declares" in decoded.info.warnings[-1]


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("container", ["mp4", "mpegts", "avi"])
def test_decoding_resumes_after_zeroed_bytes(container, threads):
    data = bytearray(build_intact_file(container))
    middle = len(data) // 2
    data[middle : middle + 8192] = bytes(8192)
    decoded = decode_and_validate(bytes(data), threads=threads)
    assert decoded.info.duration_s == pytest.approx(4, abs=0.1)
    assert correlate_with_footage(decoded.frames[-1], 99 / 25) > 0.97
    assert decoded.info.warnings


def test_audio_is_read_if_the_video_has_no_decoder():
    decoded = decode_and_validate(build_intact_file("mp4").replace(b"avc", b"xyz"))
    assert decoded.audio.any() and not decoded.frames
    assert "cannot be decoded" in decoded.info.warnings[0]


def test_nan_and_infinite_samples_are_bounded():
    data = bytearray(mux_streams("wav", define_audio("pcm_f32le")))
    data[-4000:] = np.float32([np.nan, np.inf] * 500).tobytes()
    assert np.abs(decode_and_validate(bytes(data)).audio).max() < 10


@pytest.mark.parametrize(
    "stream", [define_video(), define_audio("pcm_s16le")], ids=["video", "audio"]
)
@pytest.mark.parametrize("source", [io.BytesIO, Pipe])
def test_max_duration_is_enforced(stream, source):
    data = mux_streams("matroska", stream)
    assert decode_and_validate(source(data), limits=Limits(max_duration_s=2)).info.duration_s == 2
    with pytest.raises(
        LimitError, match=r"duration exceeds the limit of 1\.99 s \(max_duration_s\)"
    ):
        decode_and_validate(source(data), limits=Limits(max_duration_s=1.99))


def test_overlong_file_is_rejected_before_any_chunk():
    with pytest.raises(LimitError, match="duration"):
        decode_media(
            io.BytesIO(build_intact_file("mp4")), PROXY_SAMPLING, limits=Limits(max_duration_s=3)
        )


def test_overstated_header_duration_does_not_exceed_the_limit():
    first_half = build_intact_file("matroska")[: len(build_intact_file("matroska")) // 2]
    assert decode_and_validate(first_half, limits=Limits(max_duration_s=3)).info.duration_s < 3


@pytest.mark.parametrize("codec", ["libx264", "mpeg4", "libvpx"])
def test_max_pixels_is_enforced(codec):
    data = mux_streams("matroska", define_video(codec, duration_s=0.1))
    assert decode_and_validate(data, limits=Limits(max_pixels=160 * 96)).frames
    with pytest.raises(LimitError, match="160x96; the limit is 15,359 pixels"):
        decode_and_validate(data, limits=Limits(max_pixels=160 * 96 - 1))


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(
    ("container", "codec", "is_late"),
    [
        ("mp4", "libx264", False),
        ("matroska", "mpeg4", False),
        ("avi", "mpeg4", False),
        ("webm", "libvpx", False),
        ("mpegts", "mpeg2video", False),
        ("mpegts", "libx264", True),
        ("mpegts", "mpeg2video", True),
    ],
)
def test_frame_too_large_to_allocate_reports_the_limit(container, codec, is_late, threads):
    data = mux_streams(container, define_video(codec, duration_s=0.6, size=(640, 480)))
    prefix = mux_streams(container, define_video(codec, duration_s=6, rate=5)) if is_late else b""
    with pytest.raises(LimitError, match="limit is 20,000 pixels"):
        decode_and_validate(prefix + data, limits=Limits(max_pixels=20_000), threads=threads)


def test_one_corrupt_frame_size_does_not_exceed_the_limit():
    data = bytearray(
        mux_streams("avi", define_video("mjpeg", pixel_format="yuvj420p", duration_s=0.4))
    )
    size_offset = data.index(b"\x08\x00\x60\x00\xa0", len(data) // 2) + 1
    data[size_offset : size_offset + 4] = b"\x30\x00\x30\x00"
    decoded = decode_and_validate(bytes(data))
    assert len(decoded.frames) == 9 and "damaged" in decoded.info.warnings[0]
    assert_shows_footage(decoded)


def test_max_streams_is_enforced():
    data = mux_streams("matroska", *[define_audio("pcm_u8", duration_s=0.1)] * 3)
    assert len(decode_and_validate(data, limits=Limits(max_streams=3)).audio) == 3
    with pytest.raises(LimitError, match="3 streams; the limit is 2"):
        decode_and_validate(data, limits=Limits(max_streams=2))


def corrupt_bytes(data, rng):
    """Return `data` with random edits, concentrated at both ends, where the headers are."""
    data = bytearray(data)
    for _ in range(rng.integers(1, 12)):
        index = int(len(data) * rng.beta(0.2, 0.2))
        length = int(2 ** rng.uniform(0, 11))
        match rng.choice(
            ["bytes", "byte", "remove", "repeat", "cut"], p=[0.3, 0.58, 0.05, 0.05, 0.02]
        ):
            case "bytes":
                data[index : index + length] = rng.bytes(len(data[index : index + length]))
            case "byte":
                data[index : index + 1] = rng.bytes(1)
            case "remove":
                del data[index : index + length]
            case "repeat":
                data[index:index] = data[index : index + length]
            case "cut":
                del data[index:]
    return bytes(data)


@pytest.mark.parametrize("container", ["mp4", "matroska", "mpegts", "avi", "flv", "mpeg", "mp2"])
def test_random_corruption_gives_valid_chunks_or_an_error(container, tmp_path):
    rng, proxy, results = np.random.default_rng(1), tmp_path / "proxy.mp4", []
    for _ in range(15):
        data = corrupt_bytes(build_intact_file(container), rng)
        try:
            decoded = decode_and_validate(
                data, PROXY_SAMPLING, Limits(max_duration_s=60), proxy_path=proxy
            )
        except (UnreadableMediaError, LimitError):
            continue
        with Proxy(proxy) as stored:
            assert stored.read_frames(0, 61)[0] == pytest.approx(decoded.times_s, abs=1e-3)
        results.append(decoded)
    assert len(results) >= 3
