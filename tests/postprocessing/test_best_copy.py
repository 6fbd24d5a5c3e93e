"""Best-copy ranking, on measurements of real encodes."""

import av
import cv2
import numpy as np
import pytest

from cliptrace.core.intervals import TimeMap
from cliptrace.core.limits import Limits
from cliptrace.core.quality import QualityMeasurement
from cliptrace.media import PROXY_SAMPLING, decode_media
from cliptrace.postprocessing.duplicates.ranking import Copy, rank_copies
from cliptrace.postprocessing.duplicates.records import File
from support.footage import render_frame, synthesize_audio

RATE_HZ, DURATION_S = 2, 6
FRAMES = [render_frame(7, number / RATE_HZ) for number in range(RATE_HZ * DURATION_S)]


def encode_video(path, frames, *, qp=12, rate_hz=RATE_HZ, pixel_format="yuv420p"):
    with av.open(str(path), "w") as container:
        options = {"preset": "veryfast", "qp": str(qp), "bf": "0"}
        stream = container.add_stream("libx264", rate_hz, options)
        stream.cctx.height, stream.cctx.width = frames[0].shape[:2]
        stream.cctx.pix_fmt, stream.cctx.thread_count = pixel_format, 1
        for rgb in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(rgb, "rgb24")))
        container.mux(stream.encode(None))
    return path


def encode_audio(path, samples, rate_hz=16_000):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("pcm_s16le", rate_hz, layout="mono")
        frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
        frame.sample_rate, frame.pts = 16_000, 0
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return path


def rank_files(*paths):
    """Return the name of the best file in `paths` (or None) and the ranking's reason.

    Assert that reversing `paths` selects the same best file.
    """
    copies, measurements = [], {}
    for path in paths:
        with decode_media(path, PROXY_SAMPLING, limits=Limits(), measure_quality=True) as decoding:
            list(decoding)
        info = decoding.info
        measurements[path.name] = QualityMeasurement.from_bytes(info.quality)
        file = File(path.name, path.name, str(path), info.duration_s, info.width, 1, True, 1)
        copies.append(Copy(file, path.name, TimeMap(0)))
    ranking = rank_copies(copies, measurements.get)
    assert rank_copies(copies[::-1], measurements.get).best == ranking.best
    return ranking.best and ranking.best.name, ranking.reason


def resize_frame(rgb, width, height):
    method = cv2.INTER_AREA if width < rgb.shape[1] else cv2.INTER_CUBIC
    return cv2.resize(rgb, (width, height), interpolation=method)


def add_bars(rgb):
    return np.pad(resize_frame(rgb, 224, 126), ((56, 58), (100, 102), (0, 0)))


def add_logo(rgb):
    marked = cv2.rectangle(rgb.copy(), (20, 16), (130, 60), (255, 255, 255), -1)
    return cv2.putText(marked, "LOGO", (30, 50), cv2.FONT_HERSHEY_SIMPLEX, 1, (0, 0, 0), 2)


def remove_color(rgb):
    return cv2.cvtColor(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)


def sharpen_frame(rgb):
    return cv2.addWeighted(rgb, 2, cv2.GaussianBlur(rgb, (0, 0), 1), -1, 0)


def add_noise(rgb):
    noise = np.random.default_rng(int(rgb.sum())).normal(0, 8, (*rgb.shape[:2], 1))
    return (rgb + noise).clip(0, 255).astype(np.uint8)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return encode_video(tmp_path_factory.mktemp("best") / "original.mp4", FRAMES, qp=18)


@pytest.mark.parametrize(
    ("edit", "qp", "defect"),
    [
        (lambda rgb: resize_frame(rgb, 160, 90), 4, "less real detail"),
        (add_bars, 20, "less real detail"),
        (add_logo, 8, "a logo or other overlay"),
        (remove_color, 8, "no color"),
    ],
)
def test_the_original_ranks_above_a_degraded_copy(original, tmp_path, edit, qp, defect):
    copy = encode_video(tmp_path / "copy.mp4", [edit(rgb) for rgb in FRAMES], qp=qp)
    reason = f"Compared with original.mp4, copy.mp4: {defect}."
    assert rank_files(original, copy) == ("original.mp4", reason)


@pytest.mark.parametrize(
    "edit", [np.copy, sharpen_frame, add_noise, lambda rgb: rgb[:, ::-1].copy()]
)
def test_no_best_copy_is_selected_if_the_evidence_is_symmetric(original, tmp_path, edit):
    copy = encode_video(tmp_path / "copy.mp4", [edit(rgb) for rgb in FRAMES], qp=16)
    assert rank_files(original, copy)[0] is None


@pytest.mark.parametrize("qp", [30, 40])
def test_upscaling_artifacts_do_not_rank_a_copy_above_the_original(original, tmp_path, qp):
    copy = encode_video(
        tmp_path / "copy.mp4", [resize_frame(rgb, 640, 360) for rgb in FRAMES], qp=qp
    )
    assert rank_files(original, copy)[0] != "copy.mp4"


def test_sharp_footage_ranks_above_its_upscaled_copy(tmp_path):
    frames = [resize_frame(rgb, 208, 118) for rgb in FRAMES]
    source = encode_video(tmp_path / "source.mp4", frames)
    copy = encode_video(
        tmp_path / "copy.mp4", [resize_frame(rgb, 416, 236) for rgb in frames], qp=16
    )
    reason = "Compared with source.mp4, copy.mp4: more pixels, but less real detail."
    assert rank_files(source, copy) == ("source.mp4", reason)


def test_bit_depth_and_black_padding_do_not_improve_the_rank(original, tmp_path):
    frames = FRAMES + [np.zeros_like(FRAMES[0])] * 4
    copy = encode_video(tmp_path / "copy.mp4", frames, qp=28, pixel_format="yuv420p10le")
    assert rank_files(original, copy)[0] is None


def test_a_logo_over_a_black_leader_is_not_extra_content(tmp_path):
    frames = [np.zeros_like(FRAMES[0])] * 3 + FRAMES
    plain = encode_video(tmp_path / "plain.mp4", frames)
    marked = encode_video(tmp_path / "marked.mp4", [add_logo(rgb) for rgb in frames])
    assert rank_files(plain, marked)[0] == "plain.mp4"


def test_a_shorter_copy_is_never_the_best(original, tmp_path):
    short = encode_video(tmp_path / "short.mp4", FRAMES[:-2], qp=16)
    assert rank_files(original, short) == (
        "original.mp4",
        "Compared with original.mp4, short.mp4: 1.0 s missing.",
    )
    small = encode_video(tmp_path / "small.mp4", [resize_frame(rgb, 160, 90) for rgb in FRAMES])
    best, reason = rank_files(short, small)
    assert (best, "each has a defect" in reason) == (None, True)


def test_a_damaged_copy_is_never_the_best(original, tmp_path):
    content = bytearray(original.read_bytes())
    start, length = len(content) // 2, len(content) // 10
    content[start : start + length] = bytes(length)
    (damaged := tmp_path / "damaged.mp4").write_bytes(content)
    best, reason = rank_files(original, damaged)
    assert (best, "damaged.mp4: damaged" in reason) == ("original.mp4", True)


def test_audio_files_rank_by_bandwidth_and_not_by_sample_rate(tmp_path):
    samples = synthesize_audio(3, 0, 12)
    spectrum = np.fft.rfft(samples)
    spectrum[len(spectrum) // 4 :] = 0
    full = encode_audio(tmp_path / "full.wav", samples)
    low_passed = encode_audio(tmp_path / "muffled.wav", np.fft.irfft(spectrum).astype("f"), 48_000)
    assert rank_files(full, low_passed)[0] == "full.wav"
    assert rank_files(full, encode_audio(tmp_path / "upsampled.wav", samples, 48_000))[0] is None
