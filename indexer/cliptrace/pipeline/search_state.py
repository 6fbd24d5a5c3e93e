"""Tracks what the verifications of one modality have explained, and so which work is redundant."""

from collections.abc import Iterable, Sequence
from typing import Generic

from cliptrace.pipeline.scheduling import SchedulingConfig
from cliptrace.retrieval.candidates import Candidate
from cliptrace.verification.records import Verification, VerificationT


class SearchState(Generic[VerificationT]):
    """All `verifications` of one modality in one window, and the `convincing` ones, in order.

    A candidate within `same_time_map_s` of a verified time map would only lead to it again.
    """

    def __init__(self, config: SchedulingConfig, same_time_map_s: float) -> None:
        self._config, self._same_time_map_s = config, same_time_map_s
        self.verifications: list[VerificationT] = []
        self.convincing: list[VerificationT] = []
        self._by_digest: dict[str, list[VerificationT]] = {}
        self._convincing_by_digest: dict[str, list[VerificationT]] = {}

    @property
    def reference_count(self) -> int:
        """The number of references that have a convincing verification."""
        return len(self._convincing_by_digest)

    def get_verifications(self, digest: str) -> Sequence[VerificationT]:
        """Return the verifications of one reference, convincing or not."""
        return self._by_digest.get(digest, ())

    def add_verifications(self, verifications: Iterable[VerificationT]) -> bool:
        """Store the `verifications` that have a verified interval.

        Return whether at least one newly stored verification is convincing.
        """
        convincing_count = len(self.convincing)
        for each in verifications:
            if each.verified:
                self.verifications.append(each)
                self._by_digest.setdefault(each.digest, []).append(each)
                if each.is_convincing:
                    self.convincing.append(each)
                    self._convincing_by_digest.setdefault(each.digest, []).append(each)
        return len(self.convincing) > convincing_count

    def is_confirmed(self, other: Verification) -> bool:
        """Return whether convincing verifications cover `other`, which is of the other modality."""
        convincing = self._convincing_by_digest.get(other.digest, ())
        return self._is_covered(other, (v for v in convincing if v.has_same_alignment(other)))

    def is_redundant(self, candidate: Candidate) -> bool:
        """Return whether existing verifications make verifying `candidate` unnecessary.

        Return True if its interval is covered by convincing verifications with the same time map,
        by convincing verifications that are unambiguous or have a sufficiently higher vote rate, or
        by each of `max_competitors` verifications. Time maps are compared only at the interval's
        midpoint, because a vote's speed is imprecise.
        """
        config, middle_s = self._config, candidate.interval.middle_s
        convincing = self._convincing_by_digest.get(candidate.digest, ())
        expected_s, vote_rate = (
            candidate.time_map.map_time(middle_s),
            self._get_vote_rate(candidate),
        )
        same = (
            each
            for each in convincing
            if abs(each.time_map.map_time(middle_s) - expected_s) < self._same_time_map_s
        )
        better = (
            each
            for each in convincing
            if each.assessment.is_unambiguous
            or vote_rate < config.min_competing_vote_rate * self._get_vote_rate(each)
        )
        if self._is_covered(candidate, same) or self._is_covered(candidate, better):
            return True
        known = self.get_verifications(candidate.digest)
        return sum(self._is_covered(candidate, [each]) for each in known) >= config.max_competitors

    def _get_vote_rate(self, claim: Candidate | Verification) -> float:
        """Return the votes per second of `claim`."""
        return claim.votes / max(claim.interval.duration_s, self._config.min_vote_duration_s)

    def _is_covered(
        self, claim: Candidate | Verification, verifications: Iterable[Verification]
    ) -> bool:
        """Return whether `verifications` cover at least `min_coverage` of `claim.interval`.

        The gaps between a verification's verified intervals count as covered only if `claim`
        overlaps several of those intervals, which indicates the same copy.
        """
        margin_s, interval = self._config.coverage_margin_s, claim.interval
        core = interval.add_margin(-margin_s)
        covered = (
            part.add_margin(margin_s)
            for v in verifications
            for part in ([v.interval] if len(core.clip_intervals(v.verified)) > 1 else v.verified)
        )
        return (
            interval.measure_coverage_s(covered) >= self._config.min_coverage * interval.duration_s
        )
