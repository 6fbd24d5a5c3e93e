"""Synthetic footage for tests: unbounded in length, deterministic, and different for every seed.

    write_video(path, seed=1, duration_s=30)                         # a reference
    write_video(path, seed=1, duration_s=5, start_s=12)              # an excerpt of it
    write_video(path, 1, 5, audio=False, edit=lambda rgb, time_s: rgb[:, ::-1])
    write_clips(path, [ClipSpec(9, 3), ClipSpec(1, 5, start_s=12)])  # a copy after other footage

The file's extension selects the container.
"""

import functools
import itertools
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction

import av
import cv2
import numpy as np

SIZE = (320, 180)
FRAME_RATE_HZ = 12
SAMPLE_RATE_HZ = 16_000
SHOT_S = 3.0
PHRASE_S = 2.0
FAST_H264 = {"preset": "ultrafast", "crf": "24"}


@dataclass(frozen=True)
class ClipSpec:
    """`duration_s` of output, taken from a seed's footage at `start_s`.

    `audio_seed` replaces the audio with another seed's. `speed` is footage seconds per output
    second, and shifts the pitch by resampling. `edit(rgb, time_s)` and `edit_audio(samples)` return
    edited copies; `time_s` is relative to the start of the clip.
    """

    seed: int
    duration_s: float
    start_s: float = 0.0
    audio_seed: int | None = None
    speed: float = 1.0
    edit: Callable | None = None
    edit_audio: Callable | None = None


def write_video(
    path,
    seed,
    duration_s,
    *,
    start_s=0.0,
    audio_seed=None,
    speed=1.0,
    edit=None,
    edit_audio=None,
    **options,
):
    """Write one `ClipSpec` and return `path`. `options` are those of `write_clips`."""
    clip = ClipSpec(seed, duration_s, start_s, audio_seed, speed, edit, edit_audio)
    return write_clips(path, [clip], **options)


def write_clips(path, clips, *, video=True, audio=True, size=SIZE, rate_hz=FRAME_RATE_HZ):
    """Write `clips` in sequence as H.264 and AAC (PCM in a WAV file), and return `path`.

    Frames are rendered at `size`. The file has the size of the first frame after its edit.
    """
    with av.open(f"file:{path}", "w") as container:
        packets = []
        if video:
            packets += _encode_video(container, clips, size, rate_hz)
        if audio:
            packets += _encode_audio(container, clips)
        container.mux(sorted(packets, key=lambda packet: packet.dts * float(packet.time_base)))
    return path


def render_frame(seed, time_s, size=SIZE):
    """Return the seed's (height, width, 3) RGB frame of a moving camera and moving sprites."""
    shot, phase_s = divmod(time_s + 1e-6, SHOT_S)
    scene, camera, sprites = _generate_shot(seed, int(shot))
    x, y, angle, zoom = camera[0] + camera[1] * phase_s
    transform = cv2.getRotationMatrix2D((x, y), angle, zoom)
    transform[:, 2] += np.array(SIZE) / 2 - (x, y)
    frame = cv2.warpAffine(scene, transform, SIZE, borderMode=cv2.BORDER_REFLECT)
    for texture, mask, center, amplitude, angular_speed, phase_offset in sprites:
        position = center + amplitude * np.sin(angular_speed * phase_s + phase_offset)
        left, top = np.clip(position, 0, np.array(SIZE) - len(mask)).astype(int)
        cv2.copyTo(texture, mask, frame[top : top + len(mask), left : left + len(mask)])
    return frame if size == SIZE else cv2.resize(frame, size, interpolation=cv2.INTER_AREA)


def synthesize_audio(seed, start_s, duration_s, speed=1.0):
    """Return `duration_s` of the seed's mono float32 audio at `SAMPLE_RATE_HZ`."""
    length = round(PHRASE_S * SAMPLE_RATE_HZ)
    positions = round(start_s * SAMPLE_RATE_HZ) + speed * np.arange(
        round(duration_s * SAMPLE_RATE_HZ)
    )
    first, last = int(positions[0] // length), int(positions[-1] // length)
    samples = np.concatenate([_synthesize_phrase(seed, index) for index in range(first, last + 1)])
    return np.interp(positions - first * length, np.arange(len(samples)), samples).astype(
        np.float32
    )


def _encode_video(container, clips, size, rate_hz):
    stream = container.add_stream("libx264", Fraction(rate_hz), FAST_H264)
    codec = stream.cctx
    codec.thread_count, codec.gop_size = 1, round(2 * rate_hz) or 1
    starts_s = [0, *itertools.accumulate(clip.duration_s for clip in clips)]
    packets = []
    for index in range(max(round(starts_s[-1] * rate_hz), 1)):
        clip_index = np.searchsorted(starts_s, index / rate_hz + 1e-9) - 1
        clip, time_s = clips[clip_index], index / rate_hz - starts_s[clip_index]
        rgb = render_frame(clip.seed, clip.start_s + time_s * clip.speed, size)
        rgb = np.ascontiguousarray(clip.edit(rgb, time_s) if clip.edit else rgb)
        if index == 0:
            codec.width, codec.height = rgb.shape[1] // 2 * 2, rgb.shape[0] // 2 * 2
        rgb = cv2.resize(rgb, (codec.width, codec.height))
        frame = av.VideoFrame.from_ndarray(cv2.cvtColor(rgb, cv2.COLOR_RGB2YUV_I420), "yuv420p")
        frame.pts = index
        packets += stream.encode(frame)
    return packets + stream.encode(None)


def _encode_audio(container, clips):
    if container.format.name == "wav":
        stream = container.add_stream("pcm_s16le", SAMPLE_RATE_HZ)
    else:
        stream = container.add_stream("aac", SAMPLE_RATE_HZ, {"aac_coder": "fast"})
        stream.cctx.bit_rate = 40_000
    stream.cctx.layout = "mono"
    parts = []
    for clip in clips:
        seed = clip.seed if clip.audio_seed is None else clip.audio_seed
        samples = synthesize_audio(seed, clip.start_s, clip.duration_s, clip.speed)
        parts.append(clip.edit_audio(samples) if clip.edit_audio else samples)
    frame = av.AudioFrame.from_ndarray(np.concatenate(parts, dtype=np.float32)[None], "flt", "mono")
    frame.sample_rate, frame.pts = SAMPLE_RATE_HZ, 0
    return stream.encode(frame) + stream.encode(None)


@functools.lru_cache(maxsize=32)
def _generate_shot(seed, index):
    """Return a shot's background, its camera's (start, velocity), and its sprites."""
    rng = np.random.default_rng([0, seed, index])
    scene = _generate_texture(rng, 480, 300)
    start = [240, 150, rng.uniform(-20, 20), rng.uniform(0.95, 1.15)]
    heading = rng.uniform(0, 2 * np.pi)
    drift = [14 * np.cos(heading), 9 * np.sin(heading), *rng.uniform(-1, 1, 2) * (1.5, 0.03)]
    sprites = []
    for side in rng.integers(36, 72, 4).tolist():
        mask = cv2.circle(np.zeros((side, side), np.uint8), (side // 2,) * 2, side // 2 - 1, 1, -1)
        center = rng.uniform(0.15, 0.85, 2) * (np.array(SIZE) - side)
        motion = rng.uniform(15, 50, 2), rng.uniform(0.8, 2.4, 2), rng.uniform(0, 7, 2)
        sprites.append((_generate_texture(rng, side, side), mask, center, *motion))
    return scene, np.array([start, drift]), sprites


def _generate_texture(rng, width, height):
    """Return an RGB image of smooth noise under ellipses and rectangles at four scales."""
    low_frequency = rng.integers(40, 216, (height // 40 + 2, width // 40 + 2, 3), np.uint8)
    image = cv2.resize(low_frequency, (width, height), interpolation=cv2.INTER_CUBIC)
    for radius, coverage in ((24, 0.4), (12, 0.3), (6, 0.2), (3, 0.1)):
        count = int(coverage * width * height / (3 * radius**2))
        centers = rng.uniform(0, 1, (count, 2)) * (width, height)
        sides = rng.uniform(1.2, 2.8, (count, 2)) * radius
        colors = np.clip(rng.uniform(0, 255, (count, 1)) + rng.normal(0, 35, (count, 3)), 0, 255)
        for center, side, color in zip(centers, sides, colors.tolist(), strict=True):
            box = (tuple(center), tuple(side), rng.uniform(0, 180))
            if rng.random() < 0.7:
                cv2.ellipse(image, box, color, -1)
            else:
                cv2.fillConvexPoly(image, cv2.boxPoints(box).astype(np.int32), color)
    return cv2.GaussianBlur(image, (0, 0), 0.8)


@functools.lru_cache(maxsize=64)
def _synthesize_phrase(seed, index):
    """Return `PHRASE_S` of two voices of gliding, formant-filtered tones and noise bursts."""
    rng = np.random.default_rng([1, seed, index])
    length = round(PHRASE_S * SAMPLE_RATE_HZ)
    samples = rng.normal(0, 0.002, length)
    for pitches_hz in ((100, 260), (260, 700)):
        start = 0
        while start < length - 400:
            count = min(round(rng.uniform(0.08, 0.35) * SAMPLE_RATE_HZ), length - start)
            synthesize = _synthesize_noise_burst if rng.random() < 0.2 else _synthesize_tone
            part = synthesize(rng, count, rng.uniform(*pitches_hz))
            envelope = np.sin(np.pi * np.linspace(0, 1, count) ** rng.uniform(0.3, 1))
            samples[start : start + count] += rng.uniform(0.03, 0.12) * envelope * part / part.std()
            start += count + round(rng.uniform(0, 0.06) * SAMPLE_RATE_HZ)
    return samples.clip(-1, 1)


def _synthesize_tone(rng, count, pitch_hz):
    glide = np.linspace(1, rng.uniform(0.85, 1.18), count)
    phase = (2 * np.pi * pitch_hz / SAMPLE_RATE_HZ * glide.cumsum()).astype(np.float32)
    harmonics = np.arange(1, int(3600 / pitch_hz) + 1, dtype=np.float32)
    return _generate_formant_envelope(rng, harmonics * pitch_hz) @ np.sin(
        np.outer(harmonics, phase)
    )


def _synthesize_noise_burst(rng, count, _pitch_hz):
    shape = _generate_formant_envelope(rng, np.fft.rfftfreq(count, 1 / SAMPLE_RATE_HZ))
    return np.fft.irfft(np.fft.rfft(rng.normal(size=count)) * shape, count)


def _generate_formant_envelope(rng, frequencies_hz):
    """Return the gain at each of `frequencies_hz` of a filter with three random formants."""
    formants_hz = rng.uniform((250, 900, 2000), (900, 2000, 3400))
    peaks = 1 / (1 + ((frequencies_hz[:, None] - formants_hz) / 140) ** 2)
    return (peaks @ rng.uniform(0.3, 1, 3)).astype(np.float32)
