"""Retrieves and verifies the candidates of one modality in one window."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import Any, Generic

import numpy as np

from cliptrace.core.arrays import Array
from cliptrace.core.intervals import Interval
from cliptrace.index.codebooks import Model
from cliptrace.index.inverted_file import Index
from cliptrace.pipeline.context import SearchContext
from cliptrace.pipeline.search_state import SearchState
from cliptrace.retrieval.candidates import CandidateT
from cliptrace.retrieval.retriever import Retrieval
from cliptrace.verification.proxy_cache import ProxyCache
from cliptrace.verification.records import Verification, VerificationT
from cliptrace.verification.verifier import Verifier

# A vote whose first argument masks the descriptors to search without quotas, or is None.
MaskedVote = Callable[[Array | None, Model, Index], Retrieval[CandidateT]]


class ModalitySearch(Generic[CandidateT, VerificationT]):
    """One modality's verifier and state. `stage_prefix` starts the names of its timed stages.

    `has_content` is set once a pass has found features to search for.
    """

    def __init__(
        self,
        stage_prefix: str,
        verifier: Verifier[CandidateT, VerificationT],
        proxies: ProxyCache,
        context: SearchContext,
    ) -> None:
        self._stage_prefix, self._verifier = stage_prefix, verifier
        self._proxies, self._context, self._config = proxies, context, context.config.scheduling
        self.state = SearchState[VerificationT](self._config, verifier.same_time_map_s)
        self.has_content = False

    def measure_stage(self, name: str) -> AbstractContextManager[None]:
        """Return a context that adds its CPU time to this modality's stage `name`."""
        return self._context.timings.measure_stage(f"{self._stage_prefix} {name}")

    def search_features(self, vote: MaskedVote[CandidateT], times_s: Array) -> None:
        """Retrieve and verify candidates for the features at `times_s`.

        If descriptors saturate their hit quotas or many references match simultaneously, repeat the
        search without quotas. Each repetition excludes the references found by earlier repetitions.
        Stop when a repetition finds no reference.
        """
        saturated, found = self._run_round(partial(vote, None), frozenset())
        if _count_simultaneous_references(found) >= self._config.min_simultaneous_references:
            mask = np.ones_like(saturated)
        else:
            mask = self._mask_saturated_seconds(saturated, times_s)
        excluded = frozenset[str]()
        while mask.any() and (found := self._run_round(partial(vote, mask), excluded)[1]):
            excluded |= {each.digest for each in found}

    def cross_verify_matches(self, other: "ModalitySearch[Any, Any]") -> None:
        """Verify this modality at the alignment of each convincing verification of `other`."""
        for each in other.state.convincing:
            known = self.state.get_verifications(each.digest)
            attempts = self._verifier.iterate_cross_verifications(each, known)
            while not self.state.is_confirmed(each):
                with self.measure_stage("check"):
                    if (verifications := next(attempts, None)) is None:
                        break
                self.state.add_verifications(verifications)

    def iterate_differences(
        self, other: "ModalitySearch[Any, Any]"
    ) -> Iterator[tuple[str, Interval]]:
        """Yield the digest and interval of each match of `other` in which this modality differs."""
        for each in other.state.convincing:
            known = self.state.get_verifications(each.digest)
            with self.measure_stage("check"):
                intervals = self._verifier.find_differences(each, known)
            yield from ((each.digest, interval) for interval in intervals)

    def _run_round(
        self, vote: Callable[[Model, Index], Retrieval[CandidateT]], excluded: frozenset[str]
    ) -> tuple[Array, list[VerificationT]]:
        """Run `vote` without the `excluded` digests, and verify the resulting candidates.

        Return the saturated descriptor mask and the new convincing verifications.
        """
        known_count = len(self.state.convincing)
        with self.measure_stage("index"):
            retrieval = self._context.retriever.run_vote(vote, excluded)
        self._verify_candidates(retrieval.iterate_candidates(self._config.max_failed_seeds))
        return retrieval.saturated, self.state.convincing[known_count:]

    def _verify_candidates(self, candidates: Iterator[CandidateT]) -> None:
        """Verify `candidates` in order until a limit on failures or skips is reached.

        Stop after `max_failures` failures since the last success, or after `max_skipped` plus
        `reference_count` consecutive redundant or unreadable candidates.
        """
        config, state, unreadable = self._config, self.state, self._proxies.unreadable
        failure_count = skipped_count = 0
        while (
            failure_count < config.max_failures
            and skipped_count < config.max_skipped + state.reference_count
        ):
            with self.measure_stage("vote"):
                candidate = next(candidates, None)
            if candidate is None:
                return
            if candidate.digest in unreadable or state.is_redundant(candidate):
                skipped_count += 1
                continue
            with self.measure_stage("check"):
                verifications = self._verifier.verify_candidate(candidate)
            if state.add_verifications(verifications):
                failure_count = skipped_count = 0
            elif candidate.digest not in unreadable:
                failure_count, skipped_count = failure_count + 1, 0

    def _mask_saturated_seconds(self, saturated: Array, times_s: Array) -> Array:
        """Return a mask of all descriptors in the one-second bins that are saturated.

        A bin is saturated if its `saturated` descriptors reach both `min_saturated_count` and
        `min_saturated_fraction`. `times_s` is tiled to the length of `saturated`, which has rows
        for each warp or mirror image.
        """
        config = self._config
        _, seconds = np.unique(np.resize(times_s // 1, len(saturated)), return_inverse=True)
        required = np.maximum(
            config.min_saturated_count, config.min_saturated_fraction * np.bincount(seconds)
        )
        return np.asarray((np.bincount(seconds, saturated) >= required)[seconds])


def _count_simultaneous_references(verifications: Sequence[Verification]) -> int:
    """Return how many references were found at the middle of the first of `verifications`."""
    middle_s = verifications[0].interval.middle_s if verifications else 0.0
    return len(
        {v.digest for v in verifications if v.interval.start_s <= middle_s <= v.interval.end_s}
    )
