"""Decoded times equal playback times, for any timestamps and interleaving."""

import functools
import io
import itertools
import re
import tracemalloc

import numpy as np
import pytest

from cliptrace.core.limits import Limits
from cliptrace.media import (
    AUDIO_RATE_HZ,
    PROXY_SAMPLING,
    FrameSampling,
    decode_media,
    late_tracks,
    packets,
)
from support.media_samples import (
    H264,
    Pipe,
    assert_shows_footage,
    correlate_with_footage,
    decode_and_validate,
    define_audio,
    define_video,
    measure_audio_delay_s,
    mux_streams,
)

NO_REORDERING = H264 | {"bf": "0"}
PCM = "pcm_s16le"


def assert_decoded_equal(decoded, expected):
    assert decoded.info == expected.info
    np.testing.assert_array_equal(decoded.times_s, expected.times_s)
    np.testing.assert_array_equal(decoded.frames, expected.frames)
    np.testing.assert_allclose(decoded.audio, expected.audio, atol=1e-5)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(
    ("rate", "b_frames", "pyramid"),
    [(25, 3, "normal"), (25, 16, "normal"), (25, 16, "none"), (5, 3, "normal"), (2, 3, "none")],
)
def test_skipping_frames_leaves_no_long_gap(rate, b_frames, pyramid, threads):
    options = H264 | {"bf": str(b_frames), "b-pyramid": pyramid}
    decoded = decode_and_validate(
        mux_streams("mp4", define_video(rate=rate, options=options)), threads=threads
    )
    assert np.diff(decoded.times_s).max() <= max(0.25, 1 / rate) + 1e-9
    assert decoded.times_s[-1] == pytest.approx(2 - 1 / rate)
    assert decoded.info.duration_s == 2
    assert all(
        correlate_with_footage(*pair) > 0.97
        for pair in zip(decoded.frames, decoded.times_s, strict=True)
    )
    if rate == 25:
        assert len(decoded.frames) < 50


@pytest.mark.parametrize("threads", [1, 3, 5])
@pytest.mark.parametrize("codec", ["libx264", "mpeg4", "mpeg2video", "ffv1"])
def test_frames_without_pts_are_timed_in_presentation_order(codec, threads):
    options = {"libx264": H264 | {"bf": "3"}, "ffv1": {}}.get(codec, {"bf": "2"})
    decoded = decode_and_validate(
        mux_streams("avi", define_video(codec, duration_s=1, options=options)), threads=threads
    )
    assert decoded.times_s == pytest.approx(np.arange(25) / 25)
    assert_shows_footage(decoded)


def test_frames_closer_than_min_gap_are_dropped():
    decoded = decode_and_validate(
        mux_streams("mp4", define_video(options=NO_REORDERING)), FrameSampling(10**6, 0.2)
    )
    assert decoded.times_s == pytest.approx(np.arange(10) * 0.2)


@pytest.mark.parametrize("container", ["mp4", "matroska", "avi"])
def test_last_frame_before_a_gap_is_repeated(container):
    frame_indexes = [0, 1, 2, 3, 1000, 1001]
    stream = define_video(frame_indexes=frame_indexes, options=NO_REORDERING)
    decoded = decode_and_validate(mux_streams(container, stream), PROXY_SAMPLING)
    assert decoded.times_s == pytest.approx(np.arange(81) * 0.5)
    assert correlate_with_footage(decoded.frames[40], 3 / 25) > 0.99
    assert correlate_with_footage(decoded.frames[-1], 40) > 0.99
    assert not decoded.info.warnings


@pytest.mark.parametrize("container", ["mp4", "matroska", "mpegts"])
def test_frames_may_be_reordered_across_a_long_gap(container):
    frame_indexes = [*range(9), *range(400, 409), 800, 801]
    decoded = decode_and_validate(
        mux_streams(
            container, define_video(frame_indexes=frame_indexes), define_audio("mp2", duration_s=33)
        )
    )
    for time_s, frame_index in ((8, 8), (24, 408), (32.03, 801)):
        index = np.searchsorted(decoded.times_s, decoded.times_s[0] + time_s)
        assert correlate_with_footage(decoded.frames[index], frame_index / 25) > 0.99
    assert not decoded.info.warnings


def test_last_frame_is_repeated_to_the_end_of_the_stream():
    def add_held_frame(container):
        for packet in define_video(frame_indexes=[0], options=NO_REORDERING)(container):
            packet.duration = 6 * 25
            yield packet

    decoded = decode_and_validate(mux_streams("mp4", add_held_frame))
    assert decoded.times_s == pytest.approx(np.arange(12) * 0.5)
    assert decoded.info.duration_s == 6


def test_edit_list_skips_the_start():
    decoded = decode_and_validate(
        mux_streams("mp4", define_video(), define_audio(), shift=lambda *_: -1)
    )
    assert decoded.info.duration_s == pytest.approx(1, abs=0.01)
    assert_shows_footage(decoded, 1)
    assert measure_audio_delay_s(decoded.audio[0], 1.25) == -1


@pytest.mark.parametrize("first_s", [3600, 2**33 / 90_000 - 1])
def test_a_broadcast_clock_may_start_late_and_wrap(first_s):
    decoded = decode_and_validate(mux_streams("mpegts", define_video(), shift=lambda *_: first_s))
    assert decoded.info.duration_s == pytest.approx(2)
    assert_shows_footage(decoded)


def test_late_and_missing_audio_is_zero_filled():
    def drop_audio(stream_type, time_s):
        return None if stream_type == "audio" and (time_s < 0.49 or 1.19 < time_s < 1.99) else 0

    data = mux_streams(
        "matroska", define_video(duration_s=3), define_audio(PCM, duration_s=3), shift=drop_audio
    )
    (samples,) = decode_and_validate(data).audio
    assert not samples[: AUDIO_RATE_HZ // 2].any() and not samples[10_000:16_000].any()
    assert (
        measure_audio_delay_s(samples, 0.6)
        == measure_audio_delay_s(samples, 2.25)
        == pytest.approx(0)
    )


@pytest.mark.parametrize(
    ("jump_s", "first_pid"),
    [(0, "256"), (500, "256"), (0, "512")],
    ids=["backward", "forward", "new pids"],
)
def test_spliced_broadcasts_are_continuous_and_in_sync(jump_s, first_pid):
    def build_part(start_s, **options):
        streams = define_video(start_s=start_s), define_audio("mp2", start_s=start_s, rate=48_000)
        return mux_streams("mpegts", *streams, **options)

    tail = build_part(2, shift=lambda *_: jump_s, options={"mpegts_start_pid": first_pid})
    decoded = decode_and_validate(build_part(0) + tail)
    assert decoded.info.duration_s == pytest.approx(4, abs=0.1)
    lead_s = decoded.times_s[-1] - 99 / 25
    assert correlate_with_footage(decoded.frames[-1], 99 / 25) > 0.97
    assert measure_audio_delay_s(decoded.audio[0], 3) == pytest.approx(lead_s, abs=0.03)
    assert any("timestamps jump" in warning for warning in decoded.info.warnings)


def shift_timestamps(data, stream_type, shift):
    """Return the transport stream `data` with `shift(time_s)` added to one track's PTS and DTS."""
    data, stream_id = bytearray(data), {"video": b"\xe0", "audio": b"\xc0"}[stream_type]
    for header in re.finditer(b"\0\0\1" + stream_id + b"..\x80([\x80\xc0])", data, re.DOTALL):
        shift_ticks = None
        for index in range(header.end() + 1, header.end() + (6 if header[1] == b"\x80" else 11), 5):
            bits = int.from_bytes(data[index : index + 5])
            timestamp = (bits >> 33 & 7) << 30 | (bits >> 17 & 0x7FFF) << 15 | bits >> 1 & 0x7FFF
            shift_ticks = (
                round(90_000 * shift(timestamp / 90_000 - 100))
                if shift_ticks is None
                else shift_ticks
            )
            timestamp += shift_ticks
            encoded_bits = (
                (timestamp >> 30) << 33
                | (timestamp >> 15 & 0x7FFF) << 17
                | (timestamp & 0x7FFF) << 1
            )
            data[index : index + 5] = (bits & 0xF1_0001_0001 | encoded_bits).to_bytes(5)
    return bytes(data)


@functools.cache
def build_30_s_broadcast():
    streams = (
        define_video(duration_s=30, rate=5, options=NO_REORDERING),
        define_audio("mp2", duration_s=30),
    )
    return mux_streams("mpegts", *streams, shift=lambda *_: 100)


@pytest.mark.parametrize("stream_type", ["video", "audio"])
@pytest.mark.parametrize(
    "shift",
    [
        lambda time_s: -5 * (8 < time_s < 12),
        lambda time_s: 40 * (8 < time_s < 12),
        lambda time_s: 40 * (8 < time_s < 16) + 90 * (12 < time_s < 16),
        lambda time_s: 60 * (time_s - 8) * (8 < time_s < 12),
        lambda time_s: (16 - time_s) * 3 * (8 < time_s < 16),
        lambda time_s: 500 * (time_s > 8),
    ],
    ids=["backward", "forward", "forward twice", "fast drift", "converging drift", "permanent"],
)
def test_timestamp_jump_in_one_stream_is_resynchronized(stream_type, shift):
    decoded = decode_and_validate(shift_timestamps(build_30_s_broadcast(), stream_type, shift))
    assert decoded.info.warnings
    delay_s = measure_audio_delay_s(decoded.audio[0], 28)
    # Audio that drifts forward in small steps is indistinguishable from audio with pauses.
    assert abs(delay_s) < 0.05 or (stream_type == "audio" and shift(9) == 60)
    late_indexes = np.flatnonzero(np.abs(decoded.times_s - delay_s - 27.5) < 1.5)
    assert len(late_indexes) >= 14
    for index in late_indexes:
        assert (
            correlate_with_footage(
                decoded.frames[index], round((decoded.times_s[index] - delay_s) * 5) / 5
            )
            > 0.97
        )


@functools.cache
def build_late_track_file(container, late_type):
    """Return a 60 s file whose `late_type` track exists only from 20 s to 24 s."""

    def build_part(start_s, duration_s, stream_types, shift=None):
        streams = {
            "video": define_video(
                "mpeg2video", start_s=start_s, duration_s=duration_s, rate=5, options={"g": "1"}
            ),
            "audio": define_audio("mp2", start_s=start_s, duration_s=duration_s, rate=48_000),
        }
        return mux_streams(
            container, *map(streams.get, stream_types), shift=shift or (lambda *_: start_s)
        )

    other_type = "audio" if late_type == "video" else "video"
    if container == "mpeg":
        return build_part(
            0,
            60,
            [other_type, late_type],
            lambda stream_type, time_s: (
                0 if stream_type == other_type or 20 <= time_s < 24 else None
            ),
        )
    return (
        build_part(0, 20, [other_type])
        + build_part(20, 4, [other_type, late_type])
        + build_part(24, 36, [other_type])
    )


@pytest.mark.parametrize("container", ["mpegts", "mpeg"])
@pytest.mark.parametrize("late_type", ["video", "audio"])
def test_track_that_starts_mid_broadcast_is_read(container, late_type, monkeypatch):
    data = build_late_track_file(container, late_type)
    decoded = decode_and_validate(data)
    delay_s = measure_audio_delay_s(decoded.audio[0], 22)
    assert abs(delay_s) < 0.5
    index = np.abs(decoded.times_s - 22 - delay_s).argmin()
    assert correlate_with_footage(decoded.frames[index], 22) > 0.97
    assert not any("skipped" in warning for warning in decoded.info.warnings)
    assert "starts mid-file" in decode_and_validate(Pipe(data)).info.warnings[-1]
    monkeypatch.setattr(packets, "MAX_QUEUED_BYTES", 20_000)
    assert_decoded_equal(decode_and_validate(data), decoded)


@pytest.mark.parametrize("container", ["mpegts", "mpeg"])
def test_a_large_broadcast_is_only_sampled_for_late_tracks(container, monkeypatch):
    data = build_late_track_file(container, "audio")
    monkeypatch.setattr(late_tracks, "SCAN_RANGE_BYTES", len(data) // 100)
    monkeypatch.setattr(late_tracks, "SCAN_RANGE_COUNT", 30)
    assert decode_and_validate(data).info.has_sound
    monkeypatch.setattr(late_tracks, "SCAN_RANGE_COUNT", 1)
    assert "starts mid-file" in decode_and_validate(data).info.warnings[-1]


def test_very_long_timestamp_jump_is_removed():
    streams = define_video(options=NO_REORDERING), define_audio(PCM)
    decoded = decode_and_validate(
        mux_streams("matroska", *streams, shift=lambda _, time_s: 10**7 if time_s >= 1 else 0)
    )
    assert decoded.info.duration_s == pytest.approx(2, abs=0.01)
    assert_shows_footage(decoded)
    assert measure_audio_delay_s(decoded.audio[0], 1.25) == pytest.approx(0, abs=0.002)
    assert decoded.info.warnings[0].startswith("The timestamps jump at 1.0 s")


def test_one_corrupt_timestamp_does_not_shift_other_frames():
    data = bytearray(mux_streams("flv", define_video("flv")))
    offset = data.index((1000).to_bytes(3) + bytes(4))
    data[offset : offset + 3] = (900_000).to_bytes(3)
    decoded = decode_and_validate(bytes(data))
    assert decoded.times_s == pytest.approx(np.arange(50) / 25)
    assert decoded.info.warnings


@pytest.mark.parametrize("step", [1, -1], ids=["video first", "audio first"])
def test_non_interleaved_file_decodes_identically(step, monkeypatch):
    streams = [define_video(duration_s=6), define_audio(PCM, duration_s=6)][::step]
    expected = decode_and_validate(mux_streams("matroska", *streams))
    monkeypatch.setattr(packets, "MAX_QUEUED_BYTES", 20_000)
    assert_decoded_equal(
        decode_and_validate(mux_streams("matroska", *streams, interleave=False)), expected
    )


def test_non_interleaved_pipe_gives_a_warning(monkeypatch):
    monkeypatch.setattr(packets, "MAX_QUEUED_BYTES", 20_000)
    data = mux_streams(
        "matroska", define_video(duration_s=6), define_audio(PCM, duration_s=6), interleave=False
    )
    decoded = decode_and_validate(Pipe(data))
    assert_shows_footage(decoded)
    assert "skipped" in decoded.info.warnings[0]


def test_output_is_independent_of_pipes_threads_and_chunk_duration():
    data = mux_streams(
        "mpegts", define_video(duration_s=5), define_audio(duration_s=5, rate=44_100)
    )
    expected = decode_and_validate(data)
    assert_decoded_equal(decode_and_validate(Pipe(data)), expected)
    assert_decoded_equal(decode_and_validate(data, threads=3), expected)
    for chunk_s in (0.03, 1, 60):
        assert_decoded_equal(decode_and_validate(data, chunk_s=chunk_s), expected)


class LoopingStream(io.RawIOBase):
    """An infinite stream of `prefix` followed by repetitions of `loop`."""

    def __init__(self, prefix, loop):
        self.parts = itertools.chain([prefix], itertools.repeat(loop))
        self.current_part = io.BytesIO()

    def read(self, size):
        if not (data := self.current_part.read(size)):
            self.current_part = io.BytesIO(next(self.parts))
            data = self.current_part.read(size)
        return data


@pytest.mark.parametrize("has_audio_dropout", [False, True])
def test_infinite_stream_uses_bounded_memory(has_audio_dropout):
    streams = define_video(rate=5, duration_s=4, size=(64, 48)), define_audio("mp2", duration_s=4)
    prefix = mux_streams("mpegts", *streams)
    stream = LoopingStream(
        prefix, mux_streams("mpegts", streams[0]) if has_audio_dropout else prefix
    )
    traced_bytes = []
    tracemalloc.start()
    try:
        with decode_media(stream, PROXY_SAMPLING, limits=Limits()) as decoding:
            for chunk in itertools.islice(decoding, 30):
                assert len(chunk.frames) > 90
                traced_bytes.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    assert chunk.end_s == 600
    assert chunk.audio.any() != has_audio_dropout
    assert max(traced_bytes[20:]) < max(traced_bytes[:10]) + 300_000


def test_progress_increases_and_early_close_deletes_the_proxy(tmp_path):
    data, proxy = io.BytesIO(mux_streams("mp4", define_video())), tmp_path / "proxy.mp4"
    with decode_media(
        data, PROXY_SAMPLING, limits=Limits(), chunk_s=0.5, threads=2, proxy_path=proxy
    ) as decoder:
        assert [decoder.progress for _ in itertools.islice(decoder, 3)] == [0.25, 0.5, 0.75]
    assert not proxy.exists()
