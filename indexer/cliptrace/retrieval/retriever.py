"""Retrieves candidates for a query's features from the indexes, without reading any media."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Generic, Protocol

from cliptrace.core.arrays import Array
from cliptrace.features.video.extraction import VideoFeatures
from cliptrace.index.codebooks import Model, load_model
from cliptrace.index.inverted_file import Index
from cliptrace.index.snapshot import Snapshot
from cliptrace.retrieval.audio.ivfadc import AudioFeatures, find_audio_correspondences
from cliptrace.retrieval.audio.voting import iterate_audio_seeds
from cliptrace.retrieval.candidates import AudioCandidate, CandidateT, Seed, VideoCandidate
from cliptrace.retrieval.video.hamming_embedding import (
    VideoSearchConfig,
    find_keypoint_correspondences,
)
from cliptrace.retrieval.video.voting import iterate_video_seeds


@dataclass(frozen=True)
class Retrieval(Generic[CandidateT]):
    """Seeds in order of support, and a mask of the descriptors whose hits exceeded the quota."""

    seeds: Iterator[Seed[CandidateT]]
    saturated: Array

    def iterate_candidates(self, max_failed_seeds: int) -> Iterator[CandidateT]:
        """Yield each seed's candidate. Stop after `max_failed_seeds` in a row yield none."""
        failure_count = 0
        for _, candidate in self.seeds:
            failure_count = 0 if candidate else failure_count + 1
            if candidate:
                yield candidate
            elif failure_count == max_failed_seeds:
                return


Vote = Callable[[Model, Index], Retrieval[CandidateT]]


def vote_on_video(
    features: VideoFeatures,
    config: VideoSearchConfig,
    exhaustive: Array | None,
    model: Model,
    index: Index,
) -> Retrieval[VideoCandidate]:
    """Return the seeds for `features`. The mask `exhaustive` selects a search without quotas."""
    correspondences, saturated = find_keypoint_correspondences(
        features, model.visual, index, config, exhaustive
    )
    return Retrieval(iterate_video_seeds(correspondences, index.get_digest), saturated)


def vote_on_audio(
    features: AudioFeatures, track: int, exhaustive: Array | None, model: Model, index: Index
) -> Retrieval[AudioCandidate]:
    """Return the seeds for `features`. The mask `exhaustive` selects a search without quotas."""
    correspondences, saturated = find_audio_correspondences(
        features, model.audio, index, exhaustive
    )
    seeds = iterate_audio_seeds(correspondences, features.config.warps, track, index.get_digest)
    return Retrieval(seeds, saturated)


class CandidateRetriever(Protocol):
    """Runs votes on the segments of one snapshot, wherever they are mapped."""

    def run_vote(self, vote: Vote[CandidateT], excluded: frozenset[str]) -> Retrieval[CandidateT]:
        """Run `vote` on all references but those whose digests are in `excluded`."""


class LocalRetriever:
    """Searches segments that this process has mapped."""

    def __init__(self, snapshot: Snapshot, ignored: frozenset[str]) -> None:
        self._snapshot, self._ignored = snapshot, ignored
        self._model, self._index = load_model(snapshot.model), self._open_index(ignored)

    def run_vote(self, vote: Vote[CandidateT], excluded: frozenset[str]) -> Retrieval[CandidateT]:
        """Run `vote` on all references but the ignored ones and those in `excluded`."""
        index = self._open_index(self._ignored | excluded) if excluded else self._index
        return vote(self._model, index)

    def _open_index(self, ignored: frozenset[str]) -> Index:
        return Index(self._snapshot.segments, ignored, self._snapshot.hours)
