"""Compares an interval of the query's frames with the reference's, under a homography."""

import math

import numpy as np

from cliptrace.core.arrays import Array
from cliptrace.core.intervals import Interval, TimeMap
from cliptrace.features.video.extraction import compute_frame_extent
from cliptrace.features.window import Frames, find_nearest_indices
from cliptrace.retrieval.candidates import VideoCandidate
from cliptrace.retrieval.hough import MAX_SPEED, MIN_SPEED, Ridge, find_best_ridge
from cliptrace.verification.boundaries import FrameGains
from cliptrace.verification.evidence import VideoMeasurements
from cliptrace.verification.records import VideoVerification
from cliptrace.verification.verifier import VerificationContext
from cliptrace.verification.video.evidence import correlate_detail, measure_agreement
from cliptrace.verification.video.geometry import (
    decompose_homography,
    measure_anisotropy,
    transform_points,
)
from cliptrace.verification.video.gradient_fields import (
    CELL_PX,
    Grid,
    flatten_fields,
    mask_flat_fields,
)
from cliptrace.verification.video.tracking import track_homography

# The side of the mask of the part of the query's frame that a verification explains.
EXPLAINED_MASK_SIDE = 12


class VideoComparison:
    """The interval `scope` of the query, beside the frames `reference` of `reference_interval`."""

    def __init__(
        self,
        context: VerificationContext,
        scope: Interval,
        reference: Frames,
        reference_interval: Interval,
        grid: Grid,
    ) -> None:
        self._context, self._config, self._grid = context, context.config.video, grid
        self._query, self._scope = context.window.frames, scope
        self._indices = np.flatnonzero(scope.mask_times(self._query.times_s))
        self._times_s = self._query.times_s[self._indices]
        self._query_extent = compute_frame_extent(self._query.images[0])
        self._reference_interval, self._reference_times_s = reference_interval, reference.times_s
        self._reference_extent = compute_frame_extent(reference.images[0])
        self._reference_fields = grid.compute_reference_fields(reference)
        self._reference_rows = flatten_fields(self._reference_fields)

    def verify_candidate(
        self, candidate: VideoCandidate, tolerance_s: float
    ) -> VideoVerification | None:
        """Refine the time map, homography and boundaries of `candidate`, and score it.

        Return None if the similarity, detail correlation or duration is below its minimum, or the
        speed is not between `MIN_SPEED` and `MAX_SPEED`.
        """
        config, anchors = self._config, candidate.interval.mask_times(self._times_s)
        fields, similarity = self._compare_frames(candidate.homography)
        ridge = self._find_ridge(similarity, anchors, candidate.time_map, tolerance_s)
        if ridge.similarity < config.min_similarity:
            return None
        trace = self._compute_trace(similarity, ridge.time_map)
        best = np.argsort(trace * anchors)[-config.best_frame_count :]
        partners = self._find_reference_frames(ridge.time_map.map_time(self._times_s[best]))
        if correlate_detail(fields[best], self._reference_fields[partners])[0] < config.min_fine:
            return None
        homographies = candidate.homography[None]
        if np.median(trace[anchors]) < config.tracking.skip_similarity:
            homographies = self._track_frames(candidate.homography, ridge.time_map, trace * anchors)
            fields, similarity = self._compare_frames(homographies)
            trace = self._compute_trace(similarity, ridge.time_map)
        inside = self._compute_gains(fields, trace, anchors, ridge.time_map).inside
        ridge = self._find_ridge(similarity, inside, ridge.time_map, tolerance_s)
        if not MIN_SPEED < ridge.time_map.speed < MAX_SPEED:
            return None
        trace = self._compute_trace(similarity, ridge.time_map)
        gains = self._compute_gains(fields, trace, inside, ridge.time_map)
        if len(homographies) > 1:
            homographies = np.median(homographies[gains.inside], axis=0)[None]
        return self._build_verification(candidate, ridge, homographies[0], fields, trace, gains)

    def _build_verification(
        self,
        candidate: VideoCandidate,
        ridge: Ridge,
        homography: Array,
        fields: Array,
        trace: Array,
        gains: FrameGains,
    ) -> VideoVerification | None:
        """Return the scored verification of the frames in `gains.inside`.

        Return None if they last less than `min_durations.video_s`, cover fewer than two reference
        frames, or have a detail correlation below `min_tracked_fine`.
        """
        config, time_map, inside = self._context.config, ridge.time_map, gains.inside
        inverse_map = time_map.compute_inverse()
        interval = self._enclose_frames(inside) & inverse_map.map_interval(self._reference_interval)
        copied = np.flatnonzero(time_map.map_interval(interval).mask_times(self._reference_times_s))
        duration_s = interval.duration_s * min(1.0, time_map.speed)
        if duration_s < config.min_durations.video_s or len(copied) < 2:
            return None
        copied_times_s = inverse_map.map_time(self._reference_times_s[copied])
        partners = np.flatnonzero(inside)[
            find_nearest_indices(self._times_s[inside], copied_times_s)
        ]
        agreement = measure_agreement(fields[partners], self._reference_fields[copied])
        if agreement.detail.correlation < config.video.min_tracked_fine:
            return None
        evidence = VideoMeasurements(
            appearance=agreement.appearance,
            motion=agreement.motion,
            change=agreement.change,
            detail=agreement.detail,
            similarity=float(trace[inside].mean()),
            sharpness=ridge.similarity - ridge.competing_similarity,
            votes=candidate.votes,
            duration_s=duration_s,
            abs_log_speed=abs(math.log(time_map.speed)),
            visible_fraction=self._grid.visible_fraction,
            anisotropy=measure_anisotropy(homography),
        )
        verified, blank = gains.find_intervals(
            interval, self._times_s, config.video.min_gap_s, config
        )
        return VideoVerification(
            digest=candidate.digest,
            time_map=time_map,
            interval=interval,
            votes=candidate.votes,
            times_s=self._times_s[inside],
            trace=trace[inside],
            verified=verified,
            blank=blank,
            assessment=self._context.scorer.assess_video(evidence),
            evidence=evidence,
            homography=homography,
            geometry=decompose_homography(homography, self._reference_extent, self._query_extent),
            explained=self._mask_explained_region(homography, agreement.agreeing_or_blank),
        )

    def _compare_frames(self, homographies: Array) -> tuple[Array, Array]:
        """Return the query's fields, and their similarities (query frames, reference frames)."""
        fields = self._grid.compute_fields(self._query, self._indices, homographies)
        return fields, flatten_fields(fields) @ self._reference_rows.T

    def _find_reference_frames(self, times_s: Array) -> Array:
        """Return the index of the reference's frame nearest to each of its `times_s`."""
        return find_nearest_indices(self._reference_times_s, times_s)

    def _bracket_times(self, times_s: Array) -> tuple[Array, Array, Array]:
        """Return the indices of the reference frames before and after each of `times_s`.

        The third array is each time's interpolation fraction between the two frames.
        """
        frame_count = len(self._reference_times_s)
        position = np.interp(times_s, self._reference_times_s, np.arange(frame_count))
        before = position.astype(np.int64)
        return before, np.minimum(before + 1, frame_count - 1), position - before

    def _find_ridge(
        self, similarity: Array, mask: Array, initial_map: TimeMap, tolerance_s: float
    ) -> Ridge:
        """Return the best time map for the frames in `mask`, near `initial_map`."""
        interval, step_s = self._reference_interval, self._config.time_step_s
        before, after, weight = self._bracket_times(
            np.arange(interval.start_s, interval.end_s, step_s)
        )
        rows, weight = similarity[mask], weight.astype(np.float32)
        resampled = rows.take(before, axis=1) * (1 - weight) + rows.take(after, axis=1) * weight
        return find_best_ridge(
            resampled,
            self._times_s[mask],
            interval.start_s,
            step_s,
            initial_map,
            tolerance_s,
            self._config.min_separation_s,
        )

    def _compute_trace(self, similarity: Array, time_map: TimeMap) -> Array:
        """Return each query frame's similarity to the reference under `time_map`.

        Use the maximum over the two reference frames adjacent to the mapped time, because a shot
        boundary may lie between them.
        """
        times_s = time_map.map_time(self._times_s)
        before, after, _ = self._bracket_times(times_s)
        rows = np.arange(len(similarity))
        exists = self._reference_interval.add_margin(2 * self._config.time_step_s).mask_times(
            times_s
        )
        return np.asarray(np.maximum(similarity[rows, before], similarity[rows, after]) * exists)

    def _track_frames(self, homography: Array, time_map: TimeMap, trace: Array) -> Array:
        """Return a homography for each frame (n, 3, 3), interpolated between tracked keyframes.

        Each keyframe is the query frame that coincides best with a reference frame in its period.
        """
        config = self._config.tracking
        mapped_times_s = time_map.compute_inverse().map_time(self._reference_times_s)
        partners = find_nearest_indices(self._times_s, mapped_times_s)
        by_error = np.argsort(abs(self._times_s[partners] - mapped_times_s), kind="stable")
        periods = self._times_s[partners[by_error]] // config.interval_s
        keyframes = by_error[np.unique(periods, return_index=True)[1]]
        rows = partners[keyframes]
        tracked, _ = track_homography(
            self._grid,
            self._query,
            self._indices[rows],
            self._reference_fields[keyframes],
            homography,
            start=int(trace[rows].argmax()),
            config=config,
        )
        entries = tracked.reshape(-1, 9).T
        interpolated = [np.interp(self._times_s, self._times_s[rows], entry) for entry in entries]
        return np.stack(interpolated, axis=1).reshape(-1, 3, 3)

    def _compute_gains(
        self, fields: Array, trace: Array, anchors: Array, time_map: TimeMap
    ) -> FrameGains:
        """Return each frame's gain, with a threshold set by the similarity of `anchors`."""
        config, times_s = self._config, time_map.map_time(self._times_s)
        blank = mask_flat_fields(self._reference_rows)[self._find_reference_frames(times_s)]
        blank &= self._reference_interval.mask_times(times_s)
        blank &= mask_flat_fields(flatten_fields(fields))
        level = np.sort(trace[anchors])[anchors.sum() * 2 // 3]
        threshold = max(config.boundary_fraction * level, config.min_boundary_similarity)
        return FrameGains.from_anchors(
            anchors,
            gains=np.where(blank, config.flat_gain, trace - threshold),
            strict_gains=trace - config.weak_end_fraction * level,
            blank=blank,
            threshold=threshold,
        )

    def _enclose_frames(self, mask: Array) -> Interval:
        """Return the interval of the frames in `mask`, with each end midway to the next frame."""
        times_s, (first, last) = self._times_s, np.flatnonzero(mask)[[0, -1]]
        start_s = (times_s[first - 1] + times_s[first]) / 2 if first else self._scope.start_s
        has_next = last + 1 < len(times_s)
        end_s = (times_s[last] + times_s[last + 1]) / 2 if has_next else self._scope.end_s
        limits = Interval(times_s[first], times_s[last]).add_margin(self._config.max_frame_s)
        return Interval(float(start_s), float(end_s)) & limits

    def _mask_explained_region(self, homography: Array, cell_mask: Array) -> Array:
        """Return `cell_mask` of the grid, resampled over the query's frame."""
        steps = (np.arange(EXPLAINED_MASK_SIDE) + 0.5) / EXPLAINED_MASK_SIDE - 0.5
        centers = steps * self._query_extent.real + 1j * steps[:, None] * self._query_extent.imag
        pixels = transform_points(np.linalg.inv(homography @ self._grid.to_frame), centers)
        cells = (pixels + 0.5 + 0.5j) / CELL_PX
        row_count, column_count = cell_mask.shape
        rows = np.clip(np.floor(cells.imag), -1, row_count).astype(np.int64)
        columns = np.clip(np.floor(cells.real), -1, column_count).astype(np.int64)
        return np.asarray(np.pad(cell_mask, 1)[rows + 1, columns + 1])
