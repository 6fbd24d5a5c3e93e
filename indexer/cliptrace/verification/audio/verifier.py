"""The `Verifier` for audio."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from operator import and_

import numpy as np

from cliptrace.core.intervals import Interval
from cliptrace.retrieval.candidates import AudioCandidate
from cliptrace.verification.audio.comparison import AudioComparison
from cliptrace.verification.audio.evidence import RUNNING_MEAN_S
from cliptrace.verification.boundaries import extend_verification
from cliptrace.verification.proxy_cache import CachedProxy
from cliptrace.verification.records import AudioVerification, Verification
from cliptrace.verification.verifier import VerificationContext, find_unmatched_intervals


@dataclass(frozen=True)
class AudioVerifier:
    """Compares the audio tracks of one window with those of proxies."""

    context: VerificationContext

    @property
    def same_time_map_s(self) -> float:
        return self.context.config.audio.min_separation_s

    def verify_candidate(self, candidate: AudioCandidate) -> list[AudioVerification]:
        """Return the verification of `candidate` against the most similar reference track.

        The list is empty if no track is similar or the proxy is unreadable.
        """
        verify = partial(self._verify_against_proxy, candidate)
        verification = self.context.proxies.read_proxy(candidate.digest, verify)
        return [verification] if verification else []

    def iterate_cross_verifications(
        self, other: Verification, known: Sequence[AudioVerification]
    ) -> Iterator[list[AudioVerification]]:
        """Yield the verification of each track and pitch along the video verification `other`."""
        return map(self.verify_candidate, self._create_candidates(other, other.interval))

    def find_differences(
        self, other: Verification, known: Sequence[AudioVerification]
    ) -> list[Interval]:
        """Return the verified intervals of the video verification `other` whose audio differs."""
        convincing = (each for each in known if each.is_convincing)
        min_duration_s = self.context.config.min_durations.difference_s
        differences = (
            self.context.proxies.read_proxy(
                other.digest, partial(self._find_difference, other, part)
            )
            for part in find_unmatched_intervals(other, convincing, min_duration_s)
        )
        return [interval for interval in differences if interval]

    def _create_candidates(self, video: Verification, interval: Interval) -> list[AudioCandidate]:
        """Return a candidate for each track, at pitches of 0 and 12 * log2(speed) semitones."""
        pitches = dict.fromkeys([0.0, round(12 * float(np.log2(video.time_map.speed)), 1)])
        return [
            AudioCandidate(video.digest, video.time_map, interval, 0, track, pitch)
            for track in range(len(self.context.window.spectrograms))
            for pitch in pitches
        ]

    def _verify_against_proxy(
        self, candidate: AudioCandidate, proxy: CachedProxy
    ) -> AudioVerification | None:
        def verify_scope(candidate: AudioCandidate, scope: Interval) -> AudioVerification | None:
            results = (
                each.verify_candidate() for each in self._compare_tracks(candidate, scope, proxy)
            )
            return max(filter(None, results), key=lambda each: each.trace.sum(), default=None)

        limits, config = self.context.window.interval, self.context.config.boundaries
        return extend_verification(candidate, limits, verify_scope, config)

    def _find_difference(
        self, video: Verification, interval: Interval, proxy: CachedProxy
    ) -> Interval | None:
        """Return the part of `interval` that differs for every pitch and every pair of tracks."""
        differences = [
            comparison.find_difference()
            for candidate in self._create_candidates(video, interval)
            for comparison in self._compare_tracks(candidate, interval, proxy)
        ]
        intervals = [difference for difference in differences if difference]
        return reduce(and_, intervals) if intervals and all(differences) else None

    def _compare_tracks(
        self, candidate: AudioCandidate, scope: Interval, proxy: CachedProxy
    ) -> list[AudioComparison]:
        """Return a comparison of `scope` with each of the reference's tracks."""
        config = self.context.config.audio
        margin_s = config.time_tolerance_s + RUNNING_MEAN_S / 2
        interval = candidate.time_map.map_interval(scope).add_margin(margin_s) & proxy.interval
        if (
            min(interval.duration_s, (candidate.interval & scope).duration_s)
            < config.min_compared_s
        ):
            return []
        return [
            AudioComparison(self.context, candidate, scope, interval, samples)
            for samples in proxy.proxy.read_audio(interval.start_s, interval.end_s)
        ]
