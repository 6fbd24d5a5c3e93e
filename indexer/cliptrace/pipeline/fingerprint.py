"""Computes a reference's postings for both indexes."""

from functools import partial
from pathlib import Path

from cliptrace.core.limits import Limits
from cliptrace.core.results import MediaInfo
from cliptrace.features.audio.spectrogram import compute_power_spectrogram
from cliptrace.features.video.extraction import REFERENCE_EXTRACTION, extract_video_features
from cliptrace.index.codebooks import Model, load_model
from cliptrace.index.segment import Fingerprint, Postings
from cliptrace.media import PROXY_SAMPLING, Chunk, decode_media
from cliptrace.pipeline.iteration import ProgressCallback, map_in_threads, observe_items
from cliptrace.retrieval.audio.ivfadc import build_audio_postings
from cliptrace.retrieval.video.hamming_embedding import build_video_postings

# A whole number of audio hops, so that the frames of every chunk fall on the same ticks.
REFERENCE_CHUNK_S = 19.2


def fingerprint_reference(
    source: Path,
    model: Path,
    *,
    proxy: Path | None,
    limits: Limits,
    threads: int = 1,
    progress: ProgressCallback = lambda _fraction: None,
) -> tuple[MediaInfo, Fingerprint]:
    """Decode `source` once, write its proxy to `proxy` if given, and return its postings."""
    fingerprint_chunk = partial(_fingerprint_chunk, load_model(model))
    with decode_media(
        source,
        PROXY_SAMPLING,
        limits=limits,
        chunk_s=REFERENCE_CHUNK_S,
        threads=threads,
        proxy_path=proxy,
    ) as decoder:
        chunks = observe_items(decoder, lambda _chunk: progress(decoder.progress))
        parts = list(map_in_threads(fingerprint_chunk, chunks, threads))
    video = Postings.from_parts("visual", (part.visual for part in parts))
    audio = Postings.from_parts("audio", (part.audio for part in parts))
    return decoder.info, Fingerprint(video, audio)


def _fingerprint_chunk(model: Model, chunk: Chunk) -> Fingerprint:
    """Return the postings of every program and audio track of `chunk`."""
    features = (
        extract_video_features(program.times_s, program.frames, REFERENCE_EXTRACTION)
        for program in chunk.programs
    )
    video = (build_video_postings(each, model.visual) for each in features)
    audio = (
        build_audio_postings(compute_power_spectrogram(samples), chunk.start_s, model.audio)
        for program in chunk.programs
        for samples in program.audio
    )
    return Fingerprint(Postings.from_parts("visual", video), Postings.from_parts("audio", audio))
