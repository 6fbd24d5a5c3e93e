"""A single streaming pass over a file that yields chunks and optionally writes the proxy."""

import itertools
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO, Self

import numpy as np

from cliptrace.core.errors import UnreadableMediaError, raise_if_resource_exhausted
from cliptrace.core.limits import Limits
from cliptrace.core.results import MediaInfo
from cliptrace.media.chunks import AUDIO_RATE_HZ, Chunk, FrameSampling
from cliptrace.media.decode_warnings import DecodeFault, DecodeWarnings
from cliptrace.media.embedded_text import read_cues, read_tags
from cliptrace.media.packets import PacketDemuxer
from cliptrace.media.programs import ProgramContent, ProgramDecoder, ProgramWriter
from cliptrace.media.quality_meter import QualityMeter
from cliptrace.media.timeline import check_duration

# A file that is more than this much shorter than its declared duration is truncated.
TRUNCATION_TOLERANCE_S = 1.0


@dataclass(frozen=True)
class _DecodedInterval:
    """A chunk's interval, and the content of each program."""

    start_s: float
    end_s: float
    contents: list[ProgramContent]


class MediaDecoder:
    """A context manager and an iterator over a file's chunks. Create it with `decode_media`."""

    def __init__(
        self,
        source: Path | BinaryIO,
        sampling: FrameSampling,
        limits: Limits,
        chunk_s: float,
        threads: int,
        proxy_path: Path | None,
        measure_quality: bool,
    ) -> None:
        self._meter = QualityMeter() if proxy_path is not None or measure_quality else None
        self._quality: bytes | None = None
        self._limits = limits
        self._warnings = DecodeWarnings()
        self._delivered_s = 0.0
        self._is_complete = False
        with ExitStack() as stack:
            file = stack.enter_context(_open_file(source)) if isinstance(source, Path) else source
            self._demuxer = stack.enter_context(
                closing(PacketDemuxer(file, limits, self._warnings))
            )
            container, tracks = self._demuxer.container, self._demuxer.tracks
            self._declared_duration_s = self._demuxer.declared_duration_s
            self._is_duration_exact = container.duration_estimation_method == "stream"
            self._tags = read_tags(container) if proxy_path else {}
            self._cues = read_cues(file, container, limits) if proxy_path else ()
            self._programs = [
                ProgramDecoder(
                    program,
                    self._demuxer,
                    sampling,
                    limits=limits,
                    threads=threads if index == 0 else 1,
                    decode_warnings=self._warnings,
                    keeps_color=self._meter is not None,
                    deblock=measure_quality,
                    meter=self._meter if index == 0 else None,
                )
                for index, program in enumerate(tracks.programs)
            ]
            if self._declared_duration_s > limits.max_duration_s:
                self._demuxer.validate_duration()
            intervals = self._iterate_intervals(max(round(chunk_s * AUDIO_RATE_HZ), 1))
            if threads > 1 and not self._demuxer.is_live:
                intervals = stack.enter_context(closing(_prefetch_intervals(intervals)))
            self._chunks = stack.enter_context(closing(self._iterate_chunks(intervals, proxy_path)))
            self._resources = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Chunk:
        return next(self._chunks)

    def close(self) -> None:
        """Close the input file, and delete the proxy if it is incomplete."""
        self._resources.close()

    @property
    def info(self) -> MediaInfo:
        """The properties and warnings found so far. They are final after the last chunk."""
        width, height = next(
            (program.scaler.display_size for program in self._programs if program.scaler), (0, 0)
        )
        has_audio = any(track.end_s > 0 for program in self._programs for track in program.audio)
        return MediaInfo(
            self._delivered_s,
            width,
            height,
            has_audio,
            self._warnings.format_messages(),
            self._tags,
            self._cues,
            is_partial=self._warnings.is_partial,
            quality=self._quality,
        )

    @property
    def progress(self) -> float:
        """The estimated fraction of the file that has been delivered, from 0 to 1."""
        if self._is_complete:
            return 1.0
        if self._declared_duration_s > 0:
            return min(self._delivered_s / self._declared_duration_s, 1.0)
        return self._demuxer.fraction_read

    def _iterate_intervals(self, chunk_samples: int) -> Generator[_DecodedInterval]:
        """Yield consecutive intervals of `chunk_samples` audio samples; the last may be shorter."""
        tracks = [track for program in self._programs for track in program.tracks]
        for start in itertools.count(0, chunk_samples):
            start_s, end_s = start / AUDIO_RATE_HZ, (start + chunk_samples) / AUDIO_RATE_HZ
            contents = [
                program.read_interval(start, start + chunk_samples) for program in self._programs
            ]
            decoded_samples = round(max(track.end_s for track in tracks) * AUDIO_RATE_HZ)
            decoded_s = decoded_samples / AUDIO_RATE_HZ
            check_duration(decoded_s, self._limits)
            if all(track.has_ended for track in tracks) and decoded_s <= end_s:
                self._validate_end(decoded_s)
                if decoded_s > start_s:
                    sample_count = decoded_samples - start
                    final_contents = [
                        replace(content, samples=content.samples[:, :sample_count].copy())
                        for content in contents
                    ]
                    yield _DecodedInterval(start_s, decoded_s, final_contents)
                return
            yield _DecodedInterval(start_s, end_s, contents)

    def _validate_end(self, duration_s: float) -> None:
        """Record truncation and empty streams. Raise `UnreadableMediaError` if nothing decoded."""
        if duration_s <= 0:
            message = "None of the file's video or audio could be decoded."
            if self._demuxer.is_live and self._demuxer.container.format.name.startswith("mov"):
                message += " An MP4 or MOV can be read as a stream only if its index comes first."
            raise UnreadableMediaError(message)
        container = self._demuxer.container
        is_shorter = (
            self._is_duration_exact
            and duration_s < self._declared_duration_s - TRUNCATION_TOLERANCE_S
        )
        if is_shorter or self._demuxer.is_truncated():
            self._warnings.record_fault(DecodeFault.TRUNCATED, duration_s)
        for program in self._programs:
            for stream, track in zip(program.streams, program.tracks, strict=True):
                # The demuxer drops a transport stream's scrambled packets without an error.
                is_transport_stream = container.format.name == "mpegts"
                has_data = is_transport_stream or self._demuxer.has_packets(stream.index)
                if track.end_s <= 0 and has_data:
                    self._warnings.record_fault(DecodeFault.EMPTY_STREAM)

    def _iterate_chunks(
        self, intervals: Iterator[_DecodedInterval], proxy_path: Path | None
    ) -> Generator[Chunk]:
        """Yield each interval as a chunk, after passing it to the proxy writer and the meter."""
        with ExitStack() as stack:
            writer = None
            for interval in intervals:
                if proxy_path is not None and writer is None:
                    writer = stack.enter_context(closing(ProgramWriter(proxy_path, self._programs)))
                if writer is not None:
                    writer.write_contents(interval.contents)
                chunk = self._create_chunk(interval)
                if self._meter is not None:
                    self._meter.add_chunk(chunk)
                self._delivered_s = interval.end_s
                yield chunk
            if writer is not None:
                writer.finalize_file()
        if self._meter is not None:
            self._quality = self._meter.serialize_measurement(
                self._warnings.get_corruption_times_s()
            )
        self._is_complete = True

    def _create_chunk(self, interval: _DecodedInterval) -> Chunk:
        """Return `interval` as a chunk whose frames are the luma planes of its images."""
        chunks = []
        for program, content in zip(self._programs, interval.contents, strict=True):
            scaler = program.scaler
            frames = [image[: scaler.size[1]] for image in content.images if scaler]
            times_s = np.array(content.times_s, np.float64)
            chunks.append(Chunk(interval.start_s, interval.end_s, times_s, frames, content.samples))
        return replace(chunks[0], extra_programs=tuple(chunks[1:]))


def decode_media(
    source: Path | BinaryIO,
    sampling: FrameSampling,
    *,
    limits: Limits,
    chunk_s: float = 20.0,
    threads: int = 1,
    proxy_path: Path | None = None,
    measure_quality: bool = False,
) -> MediaDecoder:
    """Open a file or a non-seekable stream, and return a decoder that uses bounded memory.

    The decoder yields chunks of `chunk_s` seconds. With `proxy_path`, it also writes the sampled
    frames, in color, and the audio there; that file is complete once the iteration ends. So is
    `info.quality`, with `proxy_path` or `measure_quality`.

    Opening and iterating raise `UnreadableMediaError` if nothing decodes, `LimitError` if the file
    exceeds `limits`, `ResourceExhaustedError` without file descriptors or memory, and `OSError` if
    the proxy cannot be written. Recoverable damage becomes a warning in `info`.
    """
    return MediaDecoder(source, sampling, limits, chunk_s, threads, proxy_path, measure_quality)


def _open_file(path: Path) -> BinaryIO:
    """Open `path` for reading, or raise an error whose message omits the path."""
    try:
        return path.open("rb")
    except OSError as error:
        raise_if_resource_exhausted(error)
        raise UnreadableMediaError(f"The file cannot be opened: {error.strerror}.") from error


def _prefetch_intervals(intervals: Iterator[_DecodedInterval]) -> Generator[_DecodedInterval]:
    """Yield `intervals`, decoding the next one on a background thread."""
    with ThreadPoolExecutor(1, "decode") as pool:
        next_interval = pool.submit(next, intervals, None)
        while (interval := next_interval.result()) is not None:
            next_interval = pool.submit(next, intervals, None)
            yield interval
