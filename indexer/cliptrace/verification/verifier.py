"""The interface that the video and the audio verifier share."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

from cliptrace.core.intervals import Interval
from cliptrace.features.window import Window
from cliptrace.retrieval.candidates import Candidate
from cliptrace.verification.config import VerificationConfig
from cliptrace.verification.proxy_cache import ProxyCache
from cliptrace.verification.records import Verification, VerificationT
from cliptrace.verification.scoring import Scorer

CandidateT_contra = TypeVar("CandidateT_contra", bound=Candidate, contravariant=True)


@dataclass(frozen=True)
class VerificationContext:
    """What the verifiers of one window work with."""

    window: Window
    proxies: ProxyCache
    scorer: Scorer
    config: VerificationConfig


class Verifier(Protocol[CandidateT_contra, VerificationT]):
    """Compares one modality of one window with proxies. An unreadable proxy gives no result.

    In both cross-modality methods, `other` is a verification in the other modality, and `known`
    holds this modality's verifications of the same reference.
    """

    @property
    def same_time_map_s(self) -> float:
        """The distance within which a candidate's time map converges to a verified one."""

    def verify_candidate(self, candidate: CandidateT_contra) -> list[VerificationT]:
        """Return all verifications of `candidate`, including those with negative log odds."""

    def iterate_cross_verifications(
        self, other: Verification, known: Sequence[VerificationT]
    ) -> Iterator[list[VerificationT]]:
        """Yield the results of each attempt to verify this modality on `other`'s time map."""

    def find_differences(
        self, other: Verification, known: Sequence[VerificationT]
    ) -> list[Interval]:
        """Return the verified intervals of `other` in which this modality differs."""


def find_unmatched_intervals(
    verification: Verification, others: Iterable[Verification], min_duration_s: float
) -> list[Interval]:
    """Return the verified intervals of at least `min_duration_s` that none of `others` verified."""
    matched = [interval for other in others for interval in other.verified]
    parts = (part for each in verification.verified for part in each.subtract_intervals(matched))
    return [part for part in parts if part.duration_s >= min_duration_s]
