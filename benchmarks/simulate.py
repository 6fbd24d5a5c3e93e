"""Fill a data directory with simulated references, to measure search in a large collection.

    python -m benchmarks.simulate DATA FOOTAGE... --hours 400

The footage is made unrelated to any query by negating its video and reversing its audio, and is
joined into base clips of five minutes. These give real proxies and real descriptors. Each
descriptor gets several randomly perturbed variants, so that the inverted lists fill with the skew
of real footage. A simulated reference is one base clip with its own choice of variants. Times and
positions are kept, so chance hits can form candidates, which are verified against the clip's proxy.

The simulated references share their proxies, so `cliptrace check` reports faults in the directory.
"""

import argparse
import hashlib
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from cliptrace.catalog import references, segments
from cliptrace.core.arrays import Array
from cliptrace.core.limits import Limits
from cliptrace.core.results import MediaInfo
from cliptrace.features.audio.descriptors import (
    Warp,
    compute_compound_descriptors,
    normalize_rows,
    project_descriptors,
)
from cliptrace.features.audio.spectrogram import compute_power_spectrogram, mask_informative_frames
from cliptrace.features.video.extraction import REFERENCE_EXTRACTION, extract_video_features
from cliptrace.index.codebooks import Model, load_model
from cliptrace.index.segment import Fingerprint, Postings, write_segment
from cliptrace.media import AUDIO_RATE_HZ, PROXY_SAMPLING, Chunk, Proxy, decode_media
from cliptrace.media.proxy_writer import ProxyWriter
from cliptrace.retrieval.audio import ivfadc
from cliptrace.retrieval.video import hamming_embedding
from cliptrace.storage.collection_store import Storage, open_storage
from cliptrace.storage.files import FileChecksum
from cliptrace.storage.staged_files import stage_file

SIMULATED_NAME_PREFIX = "simulated-"
FRAME_SIZE = (320, 180)
CHUNK_S = 5.0
CHUNKS_PER_CLIP = 60
CLIP_S = CHUNKS_PER_CLIP * CHUNK_S
MAX_SEGMENT_HOURS = 200
# The number of variants of each descriptor, and their displacement relative to the descriptors'
# standard deviation.
VARIANT_COUNT = 16
PERTURBATION = 0.6


@dataclass(frozen=True)
class PostingVariants:
    """One modality's n real postings, and their variants' `words` and `codes` (variants, n)."""

    original: Postings
    words: Array
    codes: Array

    def draw_postings(self, rng: np.random.Generator) -> Postings:
        """Return one random variant of each posting."""
        count = len(self.original.words)
        indices = rng.integers(VARIANT_COUNT, size=count), np.arange(count)
        # Flipping an eighth of the bits keeps references that drew the same variant from tying.
        flipped_bits = np.bitwise_and.reduce(rng.bit_generator.random_raw((3, count)))
        codes = self.codes[indices] ^ flipped_bits
        return Postings(self.words[indices], codes, self.original.payload)


# The variants of a base clip's video postings and audio postings.
ClipVariants = tuple[PostingVariants, PostingVariants]


def fill_collection(data_directory: Path, footage: Sequence[Path], hours: float) -> None:
    """Add simulated references, derived from `footage`, until the collection holds `hours`."""
    storage = open_storage(data_directory, create=False, database_url=None)
    model, rng = load_model(storage.ensure_model()), np.random.default_rng(0)
    with storage.open_staging_directory() as staging:
        clips = {
            path: compute_variants(path, model, rng) for path in write_base_clips(footage, staging)
        }
        while True:
            with storage.open_snapshot() as snapshot:
                segment_hours = min(hours - snapshot.hours, MAX_SEGMENT_HOURS)
            if (reference_count := int(segment_hours * 3600 / CLIP_S)) < 1:
                return
            add_simulated_segment(storage, clips, reference_count, round(snapshot.hours * 3600))


def write_base_clips(footage: Sequence[Path], directory: Path) -> Iterator[Path]:
    """Write `footage`, negated and reversed, as proxies of `CLIP_S`, and yield their paths."""
    chunks = list(_iterate_full_chunks(footage))
    if len(chunks) < CHUNKS_PER_CLIP:
        raise ValueError(f"The footage gives {len(chunks) * CHUNK_S:g} s; {CLIP_S:g} s are needed.")
    width, height = FRAME_SIZE
    for start in range(0, len(chunks) - CHUNKS_PER_CLIP + 1, CHUNKS_PER_CLIP):
        with closing(ProxyWriter(path := directory / f"clip{start}.mp4", FRAME_SIZE, 1)) as writer:
            for index, chunk in enumerate(chunks[start : start + CHUNKS_PER_CLIP]):
                yuv_frames = np.full((len(chunk.frames), height * 3 // 2, width), 128, np.uint8)
                for yuv_frame, frame in zip(yuv_frames, chunk.frames, strict=True):
                    yuv_frame[:height] = 251 - cv2.resize(frame, FRAME_SIZE).clip(16, 235)
                times_s = chunk.times_s - chunk.start_s + index * CHUNK_S
                writer.write_chunk(times_s.tolist(), list(yuv_frames), chunk.audio[:1, ::-1])
            writer.finalize_file(CLIP_S)
        yield path


def compute_variants(clip_path: Path, model: Model, rng: np.random.Generator) -> ClipVariants:
    """Return the perturbed video postings and audio postings of a base clip."""
    with Proxy(clip_path) as proxy:
        video = extract_video_features(
            *proxy.read_frames(0, proxy.duration_s), REFERENCE_EXTRACTION
        )
        power = compute_power_spectrogram(proxy.read_audio(0, proxy.duration_s)[0])
    stride = ivfadc.REFERENCE_STRIDE
    frame_indices = np.flatnonzero(mask_informative_frames(power)[:-1])[::stride]
    audio_descriptors = compute_compound_descriptors(power, frame_indices, stride, Warp())
    # This factor restores the variance that the perturbation adds.
    scale, mean = (1 + PERTURBATION**2) ** -0.5, model.visual.mean
    video_variants = _perturb_descriptors(
        hamming_embedding.build_video_postings(video, model.visual),
        video.descriptors - mean,
        lambda rows: hamming_embedding.embed_descriptors(rows * scale + mean, model.visual, 1),
        rng,
    )
    audio_variants = _perturb_descriptors(
        ivfadc.build_audio_postings(power, 0.0, model.audio),
        project_descriptors(audio_descriptors, model.audio),
        lambda rows: ivfadc.encode_vectors(normalize_rows(rows), model.audio),
        rng,
    )
    return video_variants, audio_variants


def add_simulated_segment(
    storage: Storage, clips: Mapping[Path, ClipVariants], reference_count: int, seed: int
) -> None:
    """Write and commit one segment of `reference_count` simulated references."""
    rng, paths = np.random.default_rng(seed), list(clips)
    clip_by_digest = {
        hashlib.sha256(f"{seed}-{index}".encode()).hexdigest(): paths[index % len(paths)]
        for index in range(reference_count)
    }
    info = MediaInfo(CLIP_S, *FRAME_SIZE, has_sound=True)
    with storage.open_staging_directory() as staging:
        fingerprints = {
            digest: Fingerprint(*(variants.draw_postings(rng) for variants in clips[clip_path]))
            for digest, clip_path in clip_by_digest.items()
        }
        write_segment(staging / "segment", fingerprints)
        segment = stage_file(staging / "segment")
        with storage.begin_commit() as connection:
            segment_id = storage.add_segment(connection, segment)
            for digest, clip_path in clip_by_digest.items():
                checksum = FileChecksum(0, digest)
                references.insert_reference(
                    connection,
                    name=f"{SIMULATED_NAME_PREFIX}{digest[:12]}.mp4",
                    file=checksum,
                    info=info,
                    proxy=checksum,
                    segment_id=segment_id,
                )
                proxy_path = storage.directory.get_proxy_path(digest)
                proxy_path.parent.mkdir(exist_ok=True)
                os.link(clip_path, proxy_path)
            segments.update_totals(connection, segment_id)


def _iterate_full_chunks(paths: Sequence[Path]) -> Iterator[Chunk]:
    """Yield the chunks of `paths` that have a full `CHUNK_S` of audio."""
    for path in paths:
        with decode_media(path, PROXY_SAMPLING, limits=Limits(), chunk_s=CHUNK_S) as chunks:
            yield from (c for c in chunks if c.audio.shape[1] == CHUNK_S * AUDIO_RATE_HZ)


def _perturb_descriptors(
    original: Postings,
    descriptors: Array,
    encode_rows: Callable[[Array], Sequence[Array]],
    rng: np.random.Generator,
) -> PostingVariants:
    """Return the variants of `descriptors` (n, size). `encode_rows` returns words and codes."""
    # The difference of two real descriptors has the covariance shape of all of them.
    steps = (
        rng.permutation(descriptors) - rng.permutation(descriptors) for _ in range(VARIANT_COUNT)
    )
    encoded = [encode_rows(descriptors + PERTURBATION / 2**0.5 * step) for step in steps]
    words, codes = (np.stack([each[column].ravel() for each in encoded]) for column in range(2))
    return PostingVariants(original, words, codes)


def main() -> None:
    parser = argparse.ArgumentParser(description="Fill a data directory with simulated references.")
    parser.add_argument("data", type=Path)
    parser.add_argument("footage", type=Path, nargs="+", help="directories of videos with audio")
    parser.add_argument("--hours", type=float, required=True, help="the collection's final size")
    args = parser.parse_args()
    footage = sorted(path for directory in args.footage for path in directory.iterdir())
    fill_collection(args.data, footage, args.hours)


if __name__ == "__main__":
    main()
