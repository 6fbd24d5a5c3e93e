"""The `Verifier` for video."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from cliptrace.core.arrays import Array
from cliptrace.core.intervals import Interval
from cliptrace.features.video.extraction import compute_frame_extent
from cliptrace.retrieval.candidates import VideoCandidate
from cliptrace.retrieval.video.voting import MIRROR
from cliptrace.verification.boundaries import extend_verification
from cliptrace.verification.proxy_cache import CachedProxy
from cliptrace.verification.records import SAME_ALIGNMENT_S, Verification, VideoVerification
from cliptrace.verification.segmentation import split_intervals
from cliptrace.verification.verifier import VerificationContext, find_unmatched_intervals
from cliptrace.verification.video.comparison import VideoComparison
from cliptrace.verification.video.difference import find_video_difference
from cliptrace.verification.video.geometry import list_full_frame_homographies
from cliptrace.verification.video.gradient_fields import Grid
from cliptrace.verification.video.reverification import iterate_competing_candidates

# The video of an audio match may be out of sync by nearly as much as one match admits.
CROSS_TOLERANCE_S = 0.8 * SAME_ALIGNMENT_S


@dataclass(frozen=True)
class VideoVerifier:
    """Compares the frames of one window with those of proxies."""

    context: VerificationContext
    _reverified_digests: set[str] = field(default_factory=set, init=False)

    @property
    def same_time_map_s(self) -> float:
        return self.context.config.video.time_tolerance_s

    def verify_candidate(self, candidate: VideoCandidate) -> list[VideoVerification]:
        """Return the verifications of `candidate` and of competing time maps for its scene."""
        return self._verify_streams(candidate.digest, partial(self._verify_hypotheses, candidate))

    def iterate_cross_verifications(
        self, other: Verification, known: Sequence[VideoVerification]
    ) -> Iterator[list[VideoVerification]]:
        """Yield the verifications along the audio verification `other`, if there are frames."""
        if self.context.window.frames.images:
            yield self._verify_streams(
                other.digest, partial(self._verify_audio_alignment, other, known)
            )

    def find_differences(
        self, other: Verification, known: Sequence[VideoVerification]
    ) -> list[Interval]:
        """Return the verified intervals of the audio verification `other` whose video differs.

        Intervals verified in `known` are excluded even if the log odds are negative, because they
        may be heavily edited copies.
        """
        frames, config = self.context.window.frames, self.context.config

        def find_difference(interval: Interval, proxy: CachedProxy) -> Interval | None:
            if not frames.images or proxy.proxy.video_count != 1:
                return None
            homographies = self._list_initial_homographies(other, known, proxy)
            return find_video_difference(
                other.time_map, interval, homographies, frames, proxy, config.video
            )

        differences = (
            self.context.proxies.read_proxy(other.digest, partial(find_difference, interval))
            for interval in find_unmatched_intervals(
                other, known, config.min_durations.difference_s
            )
        )
        return [interval for interval in differences if interval]

    def _verify_streams(
        self, digest: str, verify: Callable[[CachedProxy], list[VideoVerification]]
    ) -> list[VideoVerification]:
        """Return the results of `verify` on each video stream, up to the first convincing one."""

        def verify_each_stream(primary: CachedProxy) -> list[VideoVerification]:
            verifications = []
            for video_index in range(primary.proxy.video_count):
                verifications += verify(self.context.proxies.open_proxy(digest, video_index))
                if _has_convincing_verification(verifications):
                    break
            return verifications

        return self.context.proxies.read_proxy(digest, verify_each_stream) or []

    def _verify_hypotheses(
        self, candidate: VideoCandidate, proxy: CachedProxy
    ) -> list[VideoVerification]:
        """Return the verifications of `candidate` and of its competing hypotheses.

        Competing hypotheses are verified at most once per reference, and only for verifications
        assessed as `is_same_scene`.
        """
        frames, config = self.context.window.frames, self.context.config.video
        verifications = self._verify_parts(candidate, proxy, config.time_tolerance_s)
        if candidate.digest in self._reverified_digests or not config.reverification.is_enabled:
            return verifications
        for each in [each for each in verifications if each.assessment.is_same_scene]:
            self._reverified_digests.add(candidate.digest)
            for competitor, tolerance_s in iterate_competing_candidates(
                each, frames, proxy, config
            ):
                verifications += self._verify_parts(competitor, proxy, tolerance_s)
        return verifications

    def _verify_audio_alignment(
        self, audio: Verification, known: Sequence[VideoVerification], proxy: CachedProxy
    ) -> list[VideoVerification]:
        """Return the video verifications that have the same alignment as `audio`.

        Try each plausible homography, and stop at the first that yields a verification with
        `is_convincing` and a verified interval.
        """
        middle_s = max(audio.verified, key=lambda interval: interval.duration_s).middle_s
        probe = Interval(middle_s, middle_s).add_margin(self.context.config.video.probe_s / 2)
        verifications: list[VideoVerification] = []
        for homography in self._list_initial_homographies(audio, known, proxy):
            candidate = VideoCandidate(audio.digest, audio.time_map, probe, 0, homography)
            parts = self._verify_parts(candidate, proxy, CROSS_TOLERANCE_S)
            verifications += [part for part in parts if part.has_same_alignment(audio)]
            if _has_convincing_verification(verifications):
                break
        return verifications

    def _list_initial_homographies(
        self, audio: Verification, known: Sequence[VideoVerification], proxy: CachedProxy
    ) -> list[Array]:
        """Return the full-frame homography, its mirrored form, and at most one from `known`.

        The third belongs to the verification with the highest detail correlation among those that
        overlap `audio`.
        """
        query_extent = compute_frame_extent(self.context.window.frames.images[0])
        full_frame = list_full_frame_homographies(proxy.extent, query_extent)[0]
        homographies = [full_frame, MIRROR @ full_frame]
        if overlapping := [each for each in known if (each.interval & audio.interval).duration_s]:
            best = max(overlapping, key=lambda each: each.evidence.detail.correlation)
            homographies.append(best.homography)
        return homographies

    def _verify_parts(
        self, candidate: VideoCandidate, proxy: CachedProxy, tolerance_s: float
    ) -> list[VideoVerification]:
        """Verify `candidate`, and return one verification per part between long gaps.

        Each part is verified again separately, so that a static scene after a cutaway does not
        inherit the time map and score of the preceding footage.
        """
        limits, config = self.context.window.interval, self.context.config
        verify_scope = partial(self._verify_scope, proxy, tolerance_s)
        if not (whole := extend_verification(candidate, limits, verify_scope, config.boundaries)):
            return []
        if len(parts := split_intervals(whole.verified)) == 1:
            return [whole]
        verifications = (
            verify_scope(
                replace(candidate, time_map=whole.time_map, interval=interval),
                interval.add_margin(config.video.min_gap_s) & limits,
            )
            for interval in (part[0] | part[-1] for part in parts)
        )
        return [verification for verification in verifications if verification]

    def _verify_scope(
        self, proxy: CachedProxy, tolerance_s: float, candidate: VideoCandidate, scope: Interval
    ) -> VideoVerification | None:
        """Compare `scope` with the reference, within `tolerance_s` of the candidate's time map."""
        frames = self.context.window.frames
        interval = candidate.time_map.map_interval(scope).add_margin(tolerance_s) & proxy.interval
        anchors = (candidate.interval & scope).mask_times(frames.times_s)
        if not interval.duration_s or not anchors.any():
            return None
        if not (reference := proxy.read_frames(interval)).images:
            return None
        query_extent = compute_frame_extent(frames.images[0])
        if not (grid := Grid.from_homography(candidate.homography, proxy.extent, query_extent)):
            return None
        comparison = VideoComparison(self.context, scope, reference, interval, grid)
        return comparison.verify_candidate(candidate, tolerance_s)


def _has_convincing_verification(verifications: Sequence[Verification]) -> bool:
    return any(each.is_convincing and each.verified for each in verifications)
