"""Collection of a `QualityMeasurement` during a file's single decoding pass."""

from collections.abc import Sequence

import numpy as np
from av.audio.frame import AudioFrame

from cliptrace.core.arrays import Array
from cliptrace.core.quality import AUDIO_BAND_EDGES_HZ, ENVELOPE_STEP_S, QualityMeasurement
from cliptrace.media.chunks import AUDIO_RATE_HZ, Chunk, Image
from cliptrace.media.frame_decoder import TimedFrame
from cliptrace.media.frame_formats import get_audio_format
from cliptrace.media.video_quality import FrameAnalyzer, FrameSample

# Samples start at this interval. It doubles after every `SAMPLES_PER_INTERVAL`, and after twice as
# many at first, so a file of one hour has 50. Times are multiples of it: copies align.
FIRST_INTERVAL_S = 1.5
SAMPLES_PER_INTERVAL = 5
# A frame whose luma spans less than this is blank.
MIN_LUMA_RANGE = 12
AUDIO_WINDOW_SAMPLES = 512
MIN_POWER = 1e-12


class _Schedule:
    """The sampling times of one stream."""

    def __init__(self) -> None:
        self.due_s = 0.0
        self._interval_s = FIRST_INTERVAL_S

    def advance_due_time(self, time_s: float) -> None:
        """Move `due_s` to the first sampling time after `time_s`."""
        while self.due_s <= time_s:
            if self.due_s >= 2 * SAMPLES_PER_INTERVAL * self._interval_s:
                self._interval_s *= 2
            self.due_s += self._interval_s


class QualityMeter:
    """Accumulates quality samples of video frames, audio frames and chunks.

    `add_chunk` may run on a different thread than the other `add_` methods: they share no state.
    """

    def __init__(self) -> None:
        self._analyzer = FrameAnalyzer()
        self._video_schedule, self._audio_schedule = _Schedule(), _Schedule()
        self._frames: list[tuple[float, float, FrameSample]] = []
        self._audio_frames: list[AudioFrame] = []
        self._audio_windows: dict[int, list[Array]] = {}
        self._envelopes: list[Array] = []
        self._blank_steps: list[Array] = []
        self._stream_counts = np.zeros(2, np.int64)
        self._is_last_blank = True
        self._is_deblocked = True

    def is_video_due(self, timed_frame: TimedFrame) -> bool:
        """Return whether the midpoint of `timed_frame` has reached the next sampling time."""
        return (timed_frame.start_s + timed_frame.end_s) / 2 >= self._video_schedule.due_s

    def add_video_frame(
        self, timed_frame: TimedFrame, scaled: Image, *, is_deblocked: bool
    ) -> None:
        """Measure `timed_frame`, for which `is_video_due` must be True.

        `scaled` is the frame's YUV 4:2:0 image for the proxy.
        """
        self._is_deblocked = is_deblocked
        self._video_schedule.advance_due_time((timed_frame.start_s + timed_frame.end_s) / 2)
        if sample := self._analyzer.measure_frame(timed_frame.frame, scaled):
            self._frames.append(
                (timed_frame.start_s, timed_frame.end_s - timed_frame.start_s, sample)
            )

    def add_audio_frame(self, frame: AudioFrame, time_s: float) -> None:
        """Buffer `frame` if an audio sample is due. Pass every frame of the first audio track."""
        if time_s < self._audio_schedule.due_s + FIRST_INTERVAL_S / 2:
            return
        if self._audio_frames and get_audio_format(self._audio_frames[0]) != get_audio_format(
            frame
        ):
            self._audio_frames.clear()
        self._audio_frames.append(frame)
        if sum(queued.samples for queued in self._audio_frames) >= AUDIO_WINDOW_SAMPLES:
            window = _read_stereo_window(self._audio_frames)
            self._audio_windows.setdefault(frame.sample_rate, []).append(window)
            self._audio_frames.clear()
            self._audio_schedule.advance_due_time(time_s - FIRST_INTERVAL_S / 2)

    def add_chunk(self, chunk: Chunk) -> None:
        """Record the stream counts, audio envelope and blank frames of `chunk`.

        Pass every chunk. All but the last must last a multiple of `ENVELOPE_STEP_S`.
        """
        counts = np.sum(
            [(bool(program.frames), len(program.audio)) for program in chunk.programs], axis=0
        )
        self._stream_counts = np.maximum(self._stream_counts, counts)
        step = round(ENVELOPE_STEP_S * AUDIO_RATE_HZ)
        track_count, step_count = len(chunk.audio), chunk.audio.shape[1] // step
        steps = chunk.audio[:, : step_count * step].reshape(track_count, step_count, step)
        power = np.einsum("tsn,tsn->ts", steps, steps).max(axis=0, initial=0) / step
        self._envelopes.append(np.round(_convert_to_db(power)).astype(np.int8))
        is_blank = np.array([self._is_last_blank, *_detect_blank_frames(chunk.frames)])
        middles_s = chunk.start_s + (np.arange(step_count) + 0.5) * ENVELOPE_STEP_S
        self._blank_steps.append(is_blank[np.searchsorted(chunk.times_s, middles_s)])
        self._is_last_blank = bool(is_blank[-1])

    def serialize_measurement(self, damage_times_s: Sequence[float]) -> bytes:
        """Return the serialized measurement."""
        samples = [sample for _, _, sample in self._frames]
        durations_s = [duration_s for _, duration_s, _ in self._frames]
        audio = [
            _measure_audio(np.array(windows), rate_hz)
            for rate_hz, windows in self._audio_windows.items()
        ]
        return QualityMeasurement(
            damage_times_s=np.array(damage_times_s, np.float64),
            stream_counts=self._stream_counts,
            frame_rate_hz=1 / sorted(durations_s)[len(durations_s) // 2] if samples else 0.0,
            is_deblocked=self._is_deblocked,
            frame_times_s=np.array([time_s for time_s, _, _ in self._frames]),
            active_sizes=np.array([sample.active_size for sample in samples], np.int32),
            video_spectra_db=np.array([sample.spectra_db for sample in samples], np.float16),
            blockiness=np.array([sample.blockiness for sample in samples], np.float32),
            thumbnails=np.array([sample.thumbnail for sample in samples], np.uint8),
            saturations=np.array([sample.saturation for sample in samples], np.float16),
            audio_spectra_db=np.array([row for rows, _ in audio for row in rows], np.float16),
            stereo_widths_db=np.array([row for _, rows in audio for row in rows], np.float16),
            envelope_db=np.concatenate(self._envelopes),
            is_blank=np.concatenate(self._blank_steps),
        ).to_bytes()


def _detect_blank_frames(frames: Sequence[Image]) -> Array:
    """Return whether each frame is blank. A sparse pixel grid rules out most frames."""
    if not frames:
        return np.zeros(0, bool)
    probes = np.array([frame[::24, ::24] for frame in frames])
    is_blank = np.ptp(probes, axis=(1, 2)) < MIN_LUMA_RANGE
    for index in np.flatnonzero(is_blank).tolist():
        is_blank[index] = np.ptp(frames[index]) < 2 * MIN_LUMA_RANGE
    return np.asarray(is_blank)


def _read_stereo_window(frames: Sequence[AudioFrame]) -> Array:
    """Return (2, `AUDIO_WINDOW_SAMPLES`) of the first two channels, with full scale at 1."""
    first = frames[0]
    planes = np.concatenate([frame.to_ndarray() for frame in frames], axis=1)
    channels = planes if first.format.is_planar else planes.reshape(-1, first.layout.nb_channels).T
    window = channels[[0, min(1, len(channels) - 1)], :AUDIO_WINDOW_SAMPLES].astype(np.float32)
    return window if planes.dtype.kind == "f" else window / 2 ** (8 * planes.itemsize - 1)


def _measure_audio(windows: Array, rate_hz: int) -> tuple[Array, Array]:
    """Return the (windows, bands) density per kHz, and each window's stereo width, in dB."""
    windows = np.nan_to_num(windows).clip(-4, 4)
    taper = np.blackman(AUDIO_WINDOW_SAMPLES)
    density = np.mean(np.abs(np.fft.rfft(windows * taper)) ** 2, axis=1)
    density *= 2000 / (rate_hz * np.sum(taper**2))
    bands = np.digitize(np.fft.rfftfreq(len(taper), 1 / rate_hz), AUDIO_BAND_EDGES_HZ) - 1
    members = bands[:, None] == np.arange(len(AUDIO_BAND_EDGES_HZ) - 1)
    spectra = density @ members / np.maximum(members.sum(axis=0), 1)
    side_power = np.var(windows[:, 0] - windows[:, 1], axis=1)
    return _convert_to_db(spectra), _convert_to_db(
        side_power / (np.var(windows, axis=2).sum(axis=1) + MIN_POWER)
    )


def _convert_to_db(power: Array) -> Array:
    return np.asarray(10 * np.log10(power + MIN_POWER))
