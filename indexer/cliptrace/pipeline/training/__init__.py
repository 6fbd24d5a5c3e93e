"""Trains a model on media files."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from cliptrace.core.arrays import Array
from cliptrace.core.limits import Limits
from cliptrace.index.codebooks import Model, save_model
from cliptrace.media import PROXY_SAMPLING, decode_media
from cliptrace.pipeline.training.audio import MAX_EXCERPTS, train_audio_codebook
from cliptrace.pipeline.training.sampling import Reservoir
from cliptrace.pipeline.training.video import MAX_FRAMES, train_visual_codebook

# Each excerpt of this duration contributes one frame and its audio tracks to the sample.
EXCERPT_S = 3.0


def train_model(paths: Iterable[Path], output_path: Path) -> None:
    """Train both codebooks on a uniform sample of `paths`, and write the model to `output_path`."""
    rng = np.random.default_rng(0)
    frames: Reservoir[Array] = Reservoir(MAX_FRAMES, rng)
    excerpts: Reservoir[Array] = Reservoir(MAX_EXCERPTS, rng)
    for path in paths:
        with decode_media(path, PROXY_SAMPLING, limits=Limits(), chunk_s=EXCERPT_S) as decoding:
            for chunk in decoding:
                if chunk.frames:
                    frames.offer_item(chunk.frames[len(chunk.frames) // 2].copy())
                for samples in chunk.audio:
                    excerpts.offer_item(samples.copy())
    visual = train_visual_codebook(frames.items, rng)
    save_model(Model(visual, train_audio_codebook(excerpts.items, rng)), output_path)
