"""Every program and video stream is decoded, each on its own playback timeline."""

import functools
import io

import av
import numpy as np
import pytest

from cliptrace.core.limits import Limits
from cliptrace.media import PROXY_SAMPLING, decode_media
from support.media_samples import (
    DecodedMedia,
    Pipe,
    assert_shows_footage,
    build_multiplex,
    decode_and_validate,
    define_audio,
    define_video,
    measure_audio_delay_s,
    mux_streams,
)


def read_programs(source, **options):
    with decode_media(source, PROXY_SAMPLING, limits=Limits(), chunk_s=1.3, **options) as decoding:
        chunks = list(decoding)
    return [
        DecodedMedia(
            decoding.info,
            np.concatenate([chunk.times_s for chunk in program_chunks]),
            [frame for chunk in program_chunks for frame in chunk.frames],
            np.hstack([chunk.audio for chunk in program_chunks]),
        )
        for program_chunks in zip(*(chunk.programs for chunk in chunks), strict=True)
    ]


def define_program(start_s, size=(160, 96)):
    video = define_video("mpeg2video", start_s=start_s, size=size)
    return [video, define_audio("mp2", start_s=start_s, rate=48_000)]


@functools.cache
def build_three_programs(clock_starts_s):
    radio = [define_audio("mp2", start_s=20, rate=48_000)]
    programs = [define_program(0), define_program(10, (128, 80)), radio]
    return build_multiplex(programs, clock_starts_s)


@pytest.mark.parametrize("source", [io.BytesIO, Pipe])
@pytest.mark.parametrize("clock_starts_s", [(0, 0, 0), (5000, 3, 70_000), (4, 9, 1)])
def test_each_program_is_timed_from_its_own_start(clock_starts_s, source):
    programs = read_programs(source(build_three_programs(clock_starts_s)))
    info = programs[0].info
    assert info.duration_s == pytest.approx(2, abs=0.1) and not info.warnings
    for program, start_s in zip(programs, (0, 10, 20), strict=True):
        (samples,) = program.audio
        assert measure_audio_delay_s(samples, start_s + 1) == pytest.approx(-start_s, abs=0.03)
    for program, start_s in zip(programs[:2], (0, 10), strict=True):
        assert program.times_s[0] < 0.03
        assert_shows_footage(program, start_s - program.times_s[0])
    assert not programs[2].frames


def test_the_proxy_keeps_every_program(tmp_path):
    proxy = tmp_path / "proxy.mp4"
    original = read_programs(io.BytesIO(build_three_programs((0, 0, 0))), proxy_path=proxy)
    stored = read_programs(proxy)
    assert [program.frames[0].shape for program in stored] == [(96, 160), (80, 128)]
    assert len(stored[0].audio) == 3
    assert stored[1].times_s == pytest.approx(original[1].times_s, abs=0.02)


def test_more_than_eight_radio_programs_are_read_and_kept(tmp_path):
    proxy = tmp_path / "proxy.mp4"
    data = build_multiplex([[define_audio("mp2", duration_s=0.5)]] * 10, [0] * 10)
    assert len(read_programs(io.BytesIO(data), proxy_path=proxy)) == 10
    stored = decode_and_validate(proxy)
    assert len(stored.audio) == 10 and not stored.info.is_partial


def test_a_program_that_is_appended_follows_the_first():
    first = mux_streams("mpegts", define_video("mpeg2video", duration_s=12, rate=5))
    options = {"mpegts_service_id": "2", "mpegts_start_pid": "512", "mpegts_pmt_start_pid": "5000"}
    second = mux_streams("mpegts", define_video("mpeg2video", start_s=30, rate=5), options=options)
    _, appended = read_programs(io.BytesIO(first + second))
    assert appended.times_s[0] == pytest.approx(12, abs=1)
    assert_shows_footage(appended, 30 - appended.times_s[0])


def test_a_second_video_stream_is_read():
    streams = (
        define_video(duration_s=1, size=(80, 48), start_s=10),
        define_video(duration_s=1),
        define_audio(),
    )
    large, small = read_programs(io.BytesIO(mux_streams("matroska", *streams)))
    assert (len(large.audio), len(small.audio)) == (1, 0)
    assert_shows_footage(large, -large.times_s[0])
    assert_shows_footage(small, 10 - small.times_s[0])
    assert not large.info.is_partial


def test_photos_of_a_motion_photo_are_not_a_video_stream():
    def set_default(stream):
        stream.disposition = av.stream.Disposition.default

    photos = define_video(frame_indexes=[10, 30], size=(320, 192), configure=set_default)
    (program,) = read_programs(
        io.BytesIO(mux_streams("mp4", define_video(configure=set_default), photos))
    )
    assert program.info.width == 160 and not program.info.is_partial
    assert_shows_footage(program)


def test_a_video_stream_past_the_pixel_limit_makes_the_file_partial():
    data = mux_streams("matroska", define_video(duration_s=0.2), define_video(duration_s=0.2))
    info = decode_and_validate(data, limits=Limits(max_pixels=160 * 96)).info
    assert info.is_partial and "more video streams" in info.warnings[0]
