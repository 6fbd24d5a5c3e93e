"""Compares one audio track of the query with one of the reference (INRIA 3.6, re-ranking)."""

import numpy as np

from cliptrace.core.arrays import Array
from cliptrace.core.intervals import Interval, TimeMap
from cliptrace.features.audio.spectrogram import (
    ABSOLUTE_FLOOR,
    HOP_S,
    compute_power_spectrogram,
    mask_informative_frames,
)
from cliptrace.retrieval.candidates import AudioCandidate
from cliptrace.retrieval.hough import Ridge, find_best_ridge
from cliptrace.verification.audio.evidence import (
    correlate_changes,
    measure_recurrence,
    measure_variety,
    select_middle_rows,
    whiten_spectrogram,
)
from cliptrace.verification.boundaries import FrameGains
from cliptrace.verification.evidence import AudioMeasurements
from cliptrace.verification.records import AudioVerification
from cliptrace.verification.verifier import VerificationContext


class AudioComparison:
    """The interval `scope` of the query, beside `samples` from `reference_interval`."""

    def __init__(
        self,
        context: VerificationContext,
        candidate: AudioCandidate,
        scope: Interval,
        reference_interval: Interval,
        samples: Array,
    ) -> None:
        self._context, self._config, self._candidate = context, context.config.audio, candidate
        self._scope, self._reference_interval = scope, reference_interval
        window = context.window
        rows = scope.mask_times(window.audio_times_s)
        self._times_s = window.audio_times_s[rows]
        self._power = window.spectrograms[candidate.track][rows]
        self._informative = window.informative_masks[candidate.track][rows]
        power = compute_power_spectrogram(samples)
        self._reference = whiten_spectrogram(power, mask_informative_frames(power), 0.0, 1.0)

    def verify_candidate(self) -> AudioVerification | None:
        """Refine the candidate's pitch, time map and boundaries, and return the verification.

        Return None if the similarity is below `min_similarity`, a competing time map is almost as
        similar, or the matching interval is too short.
        """
        candidate, config = self._candidate, self._config
        pitch, anchors = candidate.pitch_semitones, candidate.interval.mask_times(self._times_s)
        query = self._whiten_query(pitch, candidate.time_map.speed)
        ridge = self._find_ridge(query, anchors, candidate.time_map)
        if (
            ridge.similarity < config.min_similarity
            or ridge.competing_similarity > config.max_competing_fraction * ridge.similarity
        ):
            return None
        if pitch or (
            candidate.votes > config.shifted_votes and ridge.similarity < config.shifted_similarity
        ):
            pitch = self._refine_pitch(pitch, anchors, ridge.time_map)
        if has_new_pitch := pitch != candidate.pitch_semitones:
            query = self._whiten_query(pitch, ridge.time_map.speed)
        gains = self._compute_gains(query, anchors, ridge.time_map)
        if has_new_pitch or gains.inside.sum() > config.refit_factor * anchors.sum():
            ridge = self._find_ridge(query, gains.inside, ridge.time_map)
            gains = self._compute_gains(query, gains.inside, ridge.time_map)
        return self._build_verification(query, pitch, ridge, gains)

    def find_difference(self) -> Interval | None:
        """Return the query interval whose audio differs from the audible reference audio.

        Return None if a time map near the candidate's exceeds the similarity threshold, or too few
        frames can be compared. Query frames with a hum or tone are excluded, because these can mask
        the reference.
        """
        config, time_map = self._config, self._candidate.time_map
        is_silent = self._power.mean(axis=1) < ABSOLUTE_FLOOR
        is_audible = self._align_reference(self._times_s, time_map).any(axis=1)
        compared = (self._informative | is_silent) & is_audible
        compared_s = compared.sum() * HOP_S
        if compared_s < self._context.config.min_durations.audible_s:
            return None
        query = self._whiten_query(self._candidate.pitch_semitones, time_map.speed)
        max_similarity = config.different_scale / np.sqrt(compared_s) + config.different_floor
        if self._find_ridge(query, compared, time_map).similarity > max_similarity:
            return None
        return self._enclose_frames(compared)

    def _build_verification(
        self, query: Array, pitch: float, ridge: Ridge, gains: FrameGains
    ) -> AudioVerification | None:
        """Return the scored verification of the frames in `gains.inside`.

        Return None if their total or audible duration is below the limit in `min_durations`.
        """
        config, time_map, inside = self._context.config, ridge.time_map, gains.inside
        interval = self._enclose_frames(inside)
        interval &= time_map.compute_inverse().map_interval(self._reference_interval)
        reference = self._align_reference(self._times_s, time_map)[inside]
        trace = np.vecdot(query[inside], reference)
        audible_trace = trace[trace != 0]
        audible_s = len(audible_trace) * HOP_S * min(1.0, time_map.speed)
        if (
            interval.duration_s * max(1.0, time_map.speed) < config.min_durations.audio_s
            or audible_s < config.min_durations.audible_s
        ):
            return None
        similarity = float(audible_trace.mean())
        evidence = AudioMeasurements(
            similarity=similarity,
            weakest_quarter=float(min(part.mean() for part in np.array_split(audible_trace, 4))),
            change=correlate_changes(query[inside], reference),
            recurrence=measure_recurrence(
                similarity, (query[inside], query), (reference, self._reference)
            ),
            competing_fraction=ridge.competing_similarity / max(ridge.similarity, 1e-6),
            audible_s=audible_s,
            variety=measure_variety(reference),
            warp_count=(pitch != 0) + (time_map.speed != 1.0),
        )
        verified, blank = gains.find_intervals(
            interval, self._times_s, config.audio.min_gap_s, config
        )
        return AudioVerification(
            digest=self._candidate.digest,
            time_map=time_map,
            interval=interval,
            votes=self._candidate.votes,
            times_s=self._times_s[inside],
            trace=trace,
            verified=verified,
            blank=blank,
            assessment=self._context.scorer.assess_audio(evidence),
            evidence=evidence,
            track=self._candidate.track,
            pitch_semitones=pitch,
        )

    def _whiten_query(self, pitch_semitones: float, speed: float) -> Array:
        return whiten_spectrogram(self._power, self._informative, pitch_semitones, speed)

    def _enclose_frames(self, mask: Array) -> Interval:
        """Return the interval from the first to the last frame in `mask`."""
        return Interval(*self._times_s[mask][[0, -1]].tolist()).add_margin(HOP_S / 2) & self._scope

    def _find_ridge(self, query: Array, mask: Array, initial_map: TimeMap) -> Ridge:
        """Return the best time map near `initial_map` for a sample of the frames in `mask`."""
        config, rows = self._config, np.flatnonzero(mask)
        rows = rows[:: 2 + len(rows) // config.ridge_frame_count]
        return find_best_ridge(
            query[rows] @ self._reference.T,
            self._times_s[rows],
            self._reference_interval.start_s,
            HOP_S,
            initial_map,
            config.time_tolerance_s,
            config.min_separation_s,
        )

    def _align_reference(self, times_s: Array, time_map: TimeMap) -> Array:
        """Return the reference's rows at the query times `times_s`, and zeros beyond its ends."""
        offsets_s = time_map.map_time(times_s) - self._reference_interval.start_s
        rows = np.rint(offsets_s / HOP_S).astype(np.int64)
        exists = (rows >= 0) & (rows < len(self._reference))
        return np.asarray(self._reference.take(rows, axis=0, mode="clip") * exists[:, None])

    def _refine_pitch(self, pitch: float, mask: Array, time_map: TimeMap) -> float:
        """Return the most similar pitch shift in semitones, by hill climbing from `pitch`.

        Return 0 if the magnitude of the shift is below `min_pitch_semitones`.
        """
        rows = select_middle_rows(np.flatnonzero(mask), self._config.pitch_frame_count)
        power, reference = self._power[rows], self._align_reference(self._times_s[rows], time_map)
        similarities: dict[float, float] = {}

        def measure_similarity(pitch: float) -> float:
            if pitch not in similarities:
                query = whiten_spectrogram(power, self._informative[rows], pitch, time_map.speed)
                similarities[pitch] = float(np.vdot(query, reference))
            return similarities[pitch]

        for step in self._config.pitch_steps_semitones:
            for _ in range(2):
                neighbors = (round(pitch + offset, 2) for offset in (0, -step, step))
                pitch = max(neighbors, key=measure_similarity)
        return 0.0 if abs(pitch) < self._config.min_pitch_semitones else pitch

    def _compute_gains(self, query: Array, anchors: Array, time_map: TimeMap) -> FrameGains:
        """Return each frame's gain, with a threshold set by the similarity of `anchors`.

        A frame that is silent in both the query and the reference gets `silent_gain`, which extends
        the copy. A frame that is silent in only one of them, or lies beyond the reference's end,
        gets a negative gain.
        """
        config, reference = self._config, self._align_reference(self._times_s, time_map)
        trace = np.vecdot(query, reference)
        audible = trace[anchors & (trace != 0)]
        level = max(float(audible.mean()) if len(audible) else 0.0, 2 * config.min_similarity)
        above_chance = np.clip(trace - config.chance_similarity, 0, 2 * level)
        blank = ~query.any(axis=1) & ~reference.any(axis=1)
        blank &= self._reference_interval.mask_times(time_map.map_time(self._times_s))
        threshold = float(np.interp(level, config.levels, config.thresholds))
        gains = above_chance + config.faint_weight * trace - threshold
        return FrameGains.from_anchors(
            anchors,
            gains=np.where(blank, config.silent_gain, gains),
            strict_gains=np.minimum(trace - config.weak_end_fraction * level, level),
            blank=blank,
            threshold=threshold,
        )
