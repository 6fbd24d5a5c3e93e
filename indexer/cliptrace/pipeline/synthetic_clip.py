"""Generates a clip whose video and audio take a search through every stage."""

from contextlib import closing
from pathlib import Path

import cv2
import numpy as np

from cliptrace.media import AUDIO_RATE_HZ
from cliptrace.media.proxy_writer import ProxyWriter

FRAME_SIZE = WIDTH, HEIGHT = (160, 90)
FRAME_COUNT = 12
FRAME_INTERVAL_S = 0.2


def write_synthetic_clip(path: Path, noise: float) -> None:
    """Write fixed blobs and white noise to `path`, with `noise` gray levels of video grain."""
    rng, duration_s = np.random.default_rng(0), FRAME_COUNT * FRAME_INTERVAL_S
    audio = rng.normal(0, 0.1, (1, round(duration_s * AUDIO_RATE_HZ))).astype(np.float32)
    first, last = (cv2.resize(rng.normal(0, 30, (18, 32)), FRAME_SIZE) for _ in range(2))
    images = np.full((FRAME_COUNT, HEIGHT * 3 // 2, WIDTH), 128, np.uint8)
    for image, phase in zip(images, np.linspace(0, 2, FRAME_COUNT), strict=True):
        grain = cv2.resize(rng.normal(0, noise, (30, 54)), FRAME_SIZE)
        image[:HEIGHT] = np.clip(128 + first * np.cos(phase) + last * np.sin(phase) + grain, 0, 255)
    if noise:  # A sudden shift, which only tracking follows.
        images[-4:, :HEIGHT] = np.roll(images[-4:, :HEIGHT], 9, axis=2)
    with closing(ProxyWriter(path, FRAME_SIZE, 1)) as writer:
        times_s = [index * FRAME_INTERVAL_S for index in range(FRAME_COUNT)]
        writer.write_chunk(times_s, list(images), audio)
        writer.finalize_file(duration_s)
