"""`is_partial` reports lost video or audio, and resource exhaustion is not a media error."""

import errno
import functools
import resource
from contextlib import contextmanager

import av
import pytest

from cliptrace.core.errors import ResourceExhaustedError
from cliptrace.media import resources
from cliptrace.storage.inputs import gather_inputs
from support.media_samples import (
    build_multiplex,
    decode_and_validate,
    define_audio,
    define_video,
    mux_streams,
)

CODECS = {
    "wav": "pcm_s16le",
    "w64": "pcm_s16le",
    "aiff": "pcm_s16be",
    "au": "pcm_s16be",
    "caf": "pcm_s16le",
    "flv": "pcm_s16le",
    "matroska": "pcm_s16le",
    "ogg": "flac",
    "flac": "flac",
}


@functools.cache
def build_file(container):
    if container in ("gif", "apng"):
        return mux_streams(
            container,
            define_video(container, rate=5, pixel_format="rgb8" if container == "gif" else "rgb24"),
        )
    options = {"matroska": {"cluster_time_limit": "500"}, "ogg": {"page_duration": "200000"}}
    stream = define_audio(CODECS[container], duration_s=3, rate=22_050)
    return mux_streams(container, stream, options=options.get(container))


@pytest.mark.parametrize("container", [*CODECS, "gif", "apng"])
def test_truncated_file_is_partial_and_complete_file_is_not(container):
    data = build_file(container)
    assert not decode_and_validate(data).info.is_partial
    info = decode_and_validate(data[: len(data) * 8 // 9]).info
    assert info.is_partial and info.warnings


@pytest.mark.parametrize("placeholder", [0xFFFF_FFFF, 0x7FFF_F024, 0x8000_0024])
def test_wav_with_placeholder_size_is_complete(placeholder):
    data = build_file("wav")
    assert not decode_and_validate(
        data[:4] + placeholder.to_bytes(4, "little") + data[8:]
    ).info.is_partial


@pytest.mark.parametrize("container", ["matroska", "ogg", "flac"])
def test_data_that_the_demuxer_skips_makes_the_file_partial(container):
    data = bytearray(build_file(container))
    start, length = len(data) // 2, len(data) // 4
    data[start : start + length] = bytes(length)
    assert decode_and_validate(bytes(data)).info.is_partial


def test_timestamp_jump_does_not_make_the_file_partial():
    info = decode_and_validate(mux_streams("mpegts", define_audio("mp2")) * 2).info
    assert info.warnings and not info.is_partial


def test_an_unread_or_undecodable_track_makes_the_file_partial():
    assert decode_and_validate(
        mux_streams("matroska", *[define_audio("pcm_u8", duration_s=0.1)] * 9)
    ).info.is_partial
    data = mux_streams("mp4", define_video(duration_s=0.2), define_video("mpeg4", duration_s=0.2))
    assert decode_and_validate(data.replace(b"avc", b"xyz")).info.is_partial


def test_a_scrambled_program_makes_the_file_partial():
    data = bytearray(build_multiplex([[define_audio("mp2")], [define_video("mpeg2video")]], [0, 0]))
    for offset in range(0, len(data), 188):
        if int.from_bytes(data[offset + 1 : offset + 3]) & 0x1FFF == 256 + 16:
            data[offset + 3] |= 0x80
            data[offset + 4 : offset + 188] = bytes(range(184))
    info = decode_and_validate(bytes(data)).info
    assert info.is_partial and "encrypted" in info.warnings[-1]


@contextmanager
def exhaust_descriptors():
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (0, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


@pytest.mark.parametrize("name", ["audio.wav", "animation.gif"])
def test_descriptor_exhaustion_is_not_unreadable_media(name, tmp_path):
    (path := tmp_path / name).write_bytes(build_file(name.partition(".")[2]))
    for function, argument in (
        (decode_and_validate, path),
        (gather_inputs, path),
        (gather_inputs, tmp_path),
    ):
        with pytest.raises(ResourceExhaustedError, match="open files"), exhaust_descriptors():
            function(argument)


def test_enomem_from_ffmpeg_is_exhaustion_only_if_allocation_fails(monkeypatch):
    error = av.error.MemoryError(errno.ENOMEM, "Cannot allocate memory")
    assert resources.raise_if_ffmpeg_exhausted(error) is None
    monkeypatch.setattr(resources, "MAX_VALID_ALLOCATION_BYTES", 2**62)
    with pytest.raises(ResourceExhaustedError, match="memory"):
        resources.raise_if_ffmpeg_exhausted(error)
