"""Builders of small media files in any format, and assertions on their decoded content."""

import io
from dataclasses import dataclass
from fractions import Fraction

import av
import cv2
import numpy as np

from cliptrace.core.limits import Limits
from cliptrace.core.results import MediaInfo
from cliptrace.media import AUDIO_RATE_HZ, FrameSampling, decode_media
from support import footage

SEED = 5
SIZE = (160, 96)
EVERY_FRAME = FrameSampling(max_pixels=10**7, min_gap_s=0)
H264 = {"preset": "ultrafast", "crf": "22", "bf": "2"}


class Pipe(io.BytesIO):
    """A non-seekable in-memory file."""

    def seekable(self):
        return False

    def seek(self, *_):
        raise io.UnsupportedOperation


@dataclass
class DecodedMedia:
    """A file's chunks, concatenated. `audio` is (tracks, samples)."""

    info: MediaInfo
    times_s: np.ndarray
    frames: list
    audio: np.ndarray


def decode_and_validate(source, sampling=EVERY_FRAME, limits=Limits(), chunk_s=1.3, **options):  # noqa: B008
    """Decode all of `source`, assert the invariants of `Chunk`, and return a `DecodedMedia`."""
    source = io.BytesIO(source) if isinstance(source, bytes) else source
    with decode_media(source, sampling, limits=limits, chunk_s=chunk_s, **options) as decoding:
        chunks = list(decoding)
        assert decoding.progress == 1
    assert [chunk.start_s for chunk in chunks] == [0, *(chunk.end_s for chunk in chunks[:-1])]
    assert chunks[-1].end_s == decoding.info.duration_s
    for chunk in chunks:
        assert len(chunk.times_s) == len(chunk.frames)
        assert np.all((chunk.start_s <= chunk.times_s) & (chunk.times_s < chunk.end_s))
        assert chunk.audio.shape[1] == round((chunk.end_s - chunk.start_s) * AUDIO_RATE_HZ)
        assert chunk.audio.dtype == np.float32 and np.isfinite(chunk.audio).all()
    times_s = np.concatenate([chunk.times_s for chunk in chunks])
    frames = [frame for chunk in chunks for frame in chunk.frames]
    assert np.all(np.diff(times_s) > 0)
    assert len({frame.shape for frame in frames}) <= 1
    assert all(frame.flags.c_contiguous and frame.dtype == np.uint8 for frame in frames)
    return DecodedMedia(
        decoding.info, times_s, frames, np.hstack([chunk.audio for chunk in chunks])
    )


def define_video(
    codec="libx264",
    *,
    duration_s=2,
    start_s=0,
    rate=25,
    size=SIZE,
    pixel_format="yuv420p",
    frame_indexes=None,
    options=None,
    edit=None,
    configure=None,
):
    """Return a video stream definition for `mux_streams`.

    `frame_indexes` selects the frames to store, and `configure(stream)` runs before encoding.
    """

    def encode_stream(container):
        settings = H264 if options is None and codec == "libx264" else options
        stream = container.add_stream(codec, rate, settings)
        context = stream.cctx
        context.width, context.height = size
        context.pix_fmt, context.thread_count = pixel_format, 1
        if codec != "libx264":
            context.bit_rate = 1_500_000
        if configure:
            configure(stream)
        for frame_index in frame_indexes or range(round(duration_s * rate)):
            rgb = footage.render_frame(SEED, start_s + frame_index / rate)
            rgb = cv2.resize(edit(rgb) if edit else rgb, size, interpolation=cv2.INTER_AREA)
            frame = av.VideoFrame.from_ndarray(rgb, "rgb24")
            frame.pts, frame.time_base = frame_index, 1 / Fraction(rate)
            yield from stream.encode(frame)
        yield from stream.encode(None)

    return encode_stream


def define_audio(
    codec="aac",
    *,
    duration_s=2,
    start_s=0,
    rate=16_000,
    layout="mono",
    gains=(1,),
    seed=SEED,
    is_default=False,
):
    """Return an audio stream definition for `mux_streams`. `gains` has one value per channel."""

    def encode_stream(container):
        stream = container.add_stream(codec, rate, {"aac_coder": "fast"} if codec == "aac" else {})
        stream.cctx.layout = layout
        stream.disposition = av.stream.Disposition(is_default)
        channels = np.outer(np.float32(gains), footage.synthesize_audio(seed, start_s, duration_s))
        for start in range(0, channels.shape[1], 1600):
            part = channels[:, start : start + 1600].copy()
            frame = av.AudioFrame.from_ndarray(part, "fltp", layout)
            frame.sample_rate, frame.pts = footage.SAMPLE_RATE_HZ, start
            frame.time_base = Fraction(1, footage.SAMPLE_RATE_HZ)
            yield from stream.encode(frame)
        yield from stream.encode(None)

    return encode_stream


def mux_streams(container_format, *streams, shift=None, interleave=True, options=None):
    """Encode and mux `streams`, and return the bytes of the file.

    `shift(stream_type, time_s)` returns the seconds to add to a packet's timestamps, or None to
    drop the packet. Without `interleave`, each stream is stored in full before the next.
    """
    file = io.BytesIO()
    options = options or ({} if interleave else {"max_interleave_delta": "1"})
    with av.open(file, "w", container_format, container_options=options) as container:
        packets = [packet for encode_stream in streams for packet in encode_stream(container)]
        if interleave:
            packets.sort(key=lambda packet: packet.dts * float(packet.time_base))
        for packet in packets:
            time_base_s = float(packet.time_base)
            shift_s = shift(packet.stream.type, packet.pts * time_base_s) if shift else 0
            if shift_s is not None:
                packet.pts += round(shift_s / time_base_s)
                packet.dts += round(shift_s / time_base_s)
                container.mux(packet)
    return file.getvalue()


def correlate_with_footage(frame, time_s):
    """Return the correlation of a decoded `frame` with the footage at `time_s`."""
    gray = cv2.cvtColor(footage.render_frame(SEED, time_s), cv2.COLOR_RGB2GRAY)
    small = [cv2.resize(image, (64, 36), interpolation=cv2.INTER_AREA) for image in (frame, gray)]
    return np.corrcoef(small[0].ravel(), small[1].ravel())[0, 1]


def assert_shows_footage(decoded, offset_s=0.0):
    """Assert that each frame is the footage at its time plus `offset_s`, rounded to 25 Hz."""
    assert len(decoded.frames)
    for time_s, frame in zip(decoded.times_s, decoded.frames, strict=True):
        assert correlate_with_footage(frame, max(round((time_s + offset_s) * 25) / 25, 0)) > 0.97, (
            time_s
        )


def measure_audio_delay_s(samples, start_s, seed=SEED):
    """Return the delay in `samples` of the 0.5 s of footage audio that starts at `start_s`."""
    expected = footage.synthesize_audio(seed, start_s, 0.5)[::2]
    correlations = np.abs(cv2.matchTemplate(samples[None], expected[None], cv2.TM_CCORR)[0])
    index = correlations.argmax()
    assert abs(np.corrcoef(samples[index : index + len(expected)], expected)[0, 1]) > 0.8
    return index / AUDIO_RATE_HZ - start_s


def build_multiplex(programs, clock_starts_s):
    """Return a transport stream of `programs`, each a list of streams with a clock of its own."""
    table = b"\0\1\xc1\0\0"
    ranked_packets = []
    for index, (streams, start_s) in enumerate(zip(programs, clock_starts_s, strict=True)):
        table += (index + 1).to_bytes(2) + (0xE000 | 4096 + index).to_bytes(2)
        options = {
            "mpegts_service_id": str(index + 1),
            "mpegts_pmt_start_pid": str(4096 + index),
            "mpegts_start_pid": str(256 + 16 * index),
        }
        data = mux_streams("mpegts", *streams, shift=lambda *_, s=start_s: s, options=options)
        for offset in range(0, len(data), 188):
            if int.from_bytes(data[offset + 1 : offset + 3]) & 0x1FFF >= 256:
                ranked_packets.append((offset / len(data), data[offset : offset + 188]))
    section = b"\0" + (0xB000 | len(table) + 4).to_bytes(2) + table
    association = b"\x47\x40\0\x10\0" + section + compute_crc32(section, 0xFFFF_FFFF)
    ranked_packets.sort(key=lambda pair: pair[0])
    return association.ljust(188, b"\xff") + b"".join(packet for _, packet in ranked_packets)


def compute_crc32(data, checksum=0):
    """Return the unreflected CRC-32 of MPEG-2 sections and NUT headers."""
    for byte in data:
        checksum ^= byte << 24
        for _ in range(8):
            checksum = checksum << 1 ^ (0x1_04C1_1DB7 if checksum >> 31 else 0)
    return checksum.to_bytes(4)
