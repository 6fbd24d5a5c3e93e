"""A proxy stores the decoded frames and audio at their original times."""

import errno
import resource
import signal

import av
import cv2
import numpy as np
import pytest

from cliptrace.core.errors import DamagedDataError
from cliptrace.media import AUDIO_RATE_HZ, PROXY_SAMPLING, Proxy
from cliptrace.media.stills import extract_still
from support import footage
from support.media_samples import (
    H264,
    SEED,
    correlate_with_footage,
    decode_and_validate,
    define_audio,
    define_video,
    measure_audio_delay_s,
    mux_streams,
)

IRREGULAR_FRAME_INDEXES = [*range(50), *range(50, 100, 7), *range(175, 200)]


@pytest.fixture(scope="module")
def source():
    tracks = define_audio(duration_s=8), define_audio(duration_s=8, seed=9, gains=(0.01,))
    return mux_streams(
        "mp4", define_video(frame_indexes=IRREGULAR_FRAME_INDEXES, size=(480, 266)), *tracks
    )


@pytest.fixture(scope="module")
def stored_proxy(source, tmp_path_factory):
    path = tmp_path_factory.mktemp("proxy") / "proxy"
    return path, decode_and_validate(source, PROXY_SAMPLING, proxy_path=path)


@pytest.mark.parametrize(("start_s", "end_s"), [(-1, 99), (3.3, 6.1), (7.5, 8), (20, 30), (2, 2)])
def test_any_interval_returns_the_frames_at_their_original_times(stored_proxy, start_s, end_s):
    path, decoded = stored_proxy
    indexes = np.flatnonzero((start_s <= decoded.times_s) & (decoded.times_s < end_s))
    with Proxy(path) as proxy:
        assert (proxy.size, proxy.duration_s) == (decoded.frames[0].shape[::-1], 8)
        proxy.read_audio(5, 6)
        times_s, frames = proxy.read_frames(start_s, end_s)
    assert times_s == pytest.approx(decoded.times_s[indexes], abs=5e-4)
    for frame, index in zip(frames, indexes, strict=True):
        assert frame.flags.c_contiguous and cv2.PSNR(frame, decoded.frames[index]) > 26


@pytest.mark.parametrize("time_s", [-1, 0.31, 2.95, 3.05, 6.9, 99])
def test_still_is_the_nearest_frame_in_color(stored_proxy, time_s):
    path, decoded = stored_proxy
    still = extract_still(path, time_s)
    expected_s = decoded.times_s[np.abs(decoded.times_s - time_s).argmin()]
    assert still.time_s == pytest.approx(expected_s, abs=5e-4)
    image = cv2.imdecode(np.frombuffer(still.jpeg, np.uint8), cv2.IMREAD_COLOR)
    assert image.shape == (still.height, still.width, 3)
    frame_index = max(index for index in IRREGULAR_FRAME_INDEXES if index / 25 <= expected_s + 1e-6)
    expected = footage.render_frame(SEED, frame_index / 25, (still.width, still.height))
    assert cv2.PSNR(image, cv2.cvtColor(expected, cv2.COLOR_RGB2BGR)) > 22


@pytest.mark.parametrize("start_s", [0, 1.024, 3.3335, 7.25])
def test_audio_is_sample_accurate_at_any_level(stored_proxy, start_s):
    with Proxy(stored_proxy[0]) as proxy:
        proxy.read_frames(6, 7)
        loud, quiet = proxy.read_audio(start_s, start_s + 0.75)
    assert len(loud) == 0.75 * AUDIO_RATE_HZ
    assert (
        measure_audio_delay_s(loud, start_s)
        == measure_audio_delay_s(quiet, start_s, seed=9)
        == -start_s
    )


def test_audio_outside_the_proxy_is_zero(stored_proxy):
    with Proxy(stored_proxy[0]) as proxy:
        samples = proxy.read_audio(-1, 10)[0]
        assert not proxy.read_audio(50, 51).any()
    assert measure_audio_delay_s(samples, 2) == 1
    assert not samples[:AUDIO_RATE_HZ].any() and not samples[9 * AUDIO_RATE_HZ :].any()


def test_proxy_is_a_seekable_faststart_mp4_in_color(stored_proxy):
    data = stored_proxy[0].read_bytes()
    assert data.index(b"moov") < data.index(b"mdat")
    with av.open(stored_proxy[0]) as container:
        assert [stream.name for stream in container.streams] == ["h264", "aac", "aac"]
        frames = list(container.decode(video=0))
    assert np.diff([frame.time for frame in frames if frame.key_frame]) == pytest.approx(
        [3, 3], abs=0.5
    )
    rgb = frames[0].to_ndarray(format="rgb24")
    assert cv2.PSNR(rgb, footage.render_frame(SEED, 0, rgb.shape[1::-1])) > 24


def drop_first_keyframe(stream_type, time_s):
    return None if stream_type == "video" and time_s < 0.3 else 0


@pytest.mark.parametrize(
    "create_data",
    [
        lambda: mux_streams(
            "mp4", define_video(frame_indexes=IRREGULAR_FRAME_INDEXES), define_audio()
        ),
        lambda: mux_streams("mpegts", define_video(rate=30, size=(606, 378))),
        lambda: mux_streams("mp4", define_video(duration_s=0.04, size=(2, 2))),
        lambda: mux_streams("wav", define_audio("pcm_s16le", duration_s=0.01)),
        lambda: mux_streams(
            "mpegts", define_video(options=H264 | {"g": "25"}), shift=drop_first_keyframe
        ),
        lambda: mux_streams(
            "mpegts",
            define_video(options=H264 | {"g": "25"}),
            define_audio(),
            shift=drop_first_keyframe,
        ),
    ],
    ids=["irregular", "video only", "2x2", "10 ms", "late video", "late video with audio"],
)
def test_decoding_a_proxy_returns_all_its_content(create_data, tmp_path):
    first = decode_and_validate(create_data(), PROXY_SAMPLING, proxy_path=tmp_path / "proxy.mp4")
    second = decode_and_validate(tmp_path / "proxy.mp4", PROXY_SAMPLING)
    assert second.times_s == pytest.approx(first.times_s, abs=6e-4)
    assert np.shape(second.frames) == np.shape(first.frames)
    assert len(second.audio) == len(first.audio)
    assert second.info.duration_s == pytest.approx(first.info.duration_s, abs=2e-3)
    assert not second.info.warnings
    with Proxy(tmp_path / "proxy.mp4") as proxy:
        assert proxy.read_frames(0, 99)[0] == pytest.approx(second.times_s)
        assert len(proxy.read_audio(0, 1)) == len(first.audio)


def test_rotated_video_is_stored_upright(tmp_path):
    def set_rotation(stream):
        stream.set_display_rotation(-90)

    stream = define_video(duration_s=0.2, size=(90, 160), edit=np.rot90, configure=set_rotation)
    decode_and_validate(
        mux_streams("mp4", stream), PROXY_SAMPLING, proxy_path=tmp_path / "proxy.mp4"
    )
    with Proxy(tmp_path / "proxy.mp4") as proxy:
        assert proxy.size == (160, 90)
        assert correlate_with_footage(proxy.read_frames(0, 1)[1][0], 0) > 0.97


@pytest.mark.parametrize("kept_fraction", [None, 0, 0.003, 0.5, 0.95])
def test_missing_or_truncated_proxy_raises_damaged_data_error(
    stored_proxy, kept_fraction, tmp_path
):
    if kept_fraction is not None:
        data = stored_proxy[0].read_bytes()
        (tmp_path / "proxy.mp4").write_bytes(data[: int(len(data) * kept_fraction)])
    with pytest.raises(DamagedDataError) as error_info, Proxy(tmp_path / "proxy.mp4") as proxy:
        proxy.read_frames(7, 8)
        proxy.read_audio(7, 8)
    assert tmp_path.name not in str(error_info.value)


@pytest.mark.parametrize("size_fraction", [0, 0.5, 0.9999])
def test_write_failure_raises_os_error_and_deletes_the_proxy(
    source, stored_proxy, size_fraction, tmp_path
):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(
        resource.RLIMIT_FSIZE, (int(stored_proxy[0].stat().st_size * size_fraction), limits[1])
    )
    try:
        with pytest.raises(OSError) as error_info:
            decode_and_validate(source, PROXY_SAMPLING, proxy_path=tmp_path / "proxy.mp4")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert error_info.value.errno == errno.EFBIG
    assert tmp_path.name not in str(error_info.value)
    assert not list(tmp_path.iterdir())
