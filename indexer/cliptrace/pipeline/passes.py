"""The passes of a window's search. Each implements `SearchPass`."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np

from cliptrace.core.arrays import Array
from cliptrace.core.intervals import Interval
from cliptrace.core.results import SearchScope
from cliptrace.core.search_options import Modality
from cliptrace.features.aspect import invert_aspect_ratio
from cliptrace.features.audio.spectrogram import HOP_S
from cliptrace.features.video.extraction import (
    SPARSE_EXTRACTION,
    ExtractionConfig,
    extract_video_features,
)
from cliptrace.pipeline.window_search import WindowSearch
from cliptrace.retrieval.audio.ivfadc import AudioSearchConfig, extract_audio_features
from cliptrace.retrieval.retriever import vote_on_audio, vote_on_video
from cliptrace.verification.records import Difference, VideoVerification
from cliptrace.verification.video.comparison import EXPLAINED_MASK_SIDE
from cliptrace.verification.video.jump_cuts import JumpCutDetector


@dataclass(frozen=True)
class VideoPass:
    """Searches for the times and regions of the video that are still unexplained.

    A fallback pass runs only in a thorough search.
    """

    extraction: ExtractionConfig
    is_fallback: bool = False

    def is_enabled(self, scope: SearchScope) -> bool:
        return scope.video and (scope.thorough or not self.is_fallback)

    def run_pass(self, search: WindowSearch) -> None:
        frames, config = search.window.frames, search.config
        explained = [
            (interval, verification.explained)
            for verification in search.video.state.convincing
            if not verification.assessment.is_ambiguous
            for interval in verification.verified
        ]
        min_area = config.scheduling.min_unexplained_area
        fully_explained = [interval for interval, mask in explained if 1 - mask.mean() < min_area]
        rows = np.flatnonzero(search.mask_unexplained_times(fully_explained, frames.times_s))
        if not len(rows):
            return
        with search.video.measure_stage("features"):
            # Indexing every frame would resample those of a lazy sequence.
            has_all_frames = len(rows) == len(frames.images)
            images = frames.images if has_all_frames else [frames.images[i] for i in rows.tolist()]
            features = extract_video_features(
                frames.times_s[rows], images, self.extraction, partial(_combine_masks, explained)
            )
        search.video.has_content |= len(rows) > 1 and len(features.time_s) > 0
        vote = partial(vote_on_video, features, config.video_search)
        search.video.search_features(vote, features.time_s)


@dataclass(frozen=True)
class JumpCutPass:
    """Searches the worse part of each video match separately, where its similarity has a step."""

    detector: JumpCutDetector = field(default_factory=JumpCutDetector)
    video_pass: VideoPass = VideoPass(SPARSE_EXTRACTION)

    def is_enabled(self, scope: SearchScope) -> bool:
        return scope.video and scope.thorough

    def run_pass(self, search: WindowSearch) -> None:
        # The references that hold the same footage share one search.
        competitors_by_part: dict[tuple[int, int], list[VideoVerification]] = {}
        for verification in list(search.video.state.convincing):
            if not (part := self.detector.find_worse_part(verification)):
                continue
            key = round(part.start_s), round(part.end_s)
            if key not in competitors_by_part:
                subsearch = search.create_subsearch(search.window.restrict_interval(part))
                self.video_pass.run_pass(subsearch)
                competitors_by_part[key] = subsearch.video.state.convincing
            search.video.state.add_verifications(
                competitor
                for competitor in competitors_by_part[key]
                if self.detector.is_better_alignment(competitor, verification)
            )


@dataclass(frozen=True)
class InvertedAspectPass:
    """If no video was found, searches for portrait stretched to landscape, or the reverse."""

    passes: tuple[VideoPass | JumpCutPass, ...] = (VideoPass(SPARSE_EXTRACTION), JumpCutPass())

    def is_enabled(self, scope: SearchScope) -> bool:
        return scope.video and scope.thorough

    def run_pass(self, search: WindowSearch) -> None:
        state = search.video.state
        if not state.convincing and (frames := invert_aspect_ratio(search.window.frames)):
            subsearch = search.create_subsearch(search.window.replace_frames(frames))
            for search_pass in self.passes:
                search_pass.run_pass(subsearch)
            state.add_verifications(subsearch.video.state.convincing)


@dataclass(frozen=True)
class AudioPass:
    """Searches for each audio track.

    A fallback pass runs only in a thorough search, and only where the track is still unexplained.
    """

    config: AudioSearchConfig
    is_fallback: bool = False

    def is_enabled(self, scope: SearchScope) -> bool:
        return scope.audio and (scope.thorough or not self.is_fallback)

    def run_pass(self, search: WindowSearch) -> None:
        window, min_audible_s = search.window, search.config.verification.min_durations.audible_s
        for track, power in enumerate(window.spectrograms):
            matched = search.audio.state.convincing if self.is_fallback else []
            explained = [part for each in matched if each.track == track for part in each.verified]
            mask = search.mask_unexplained_times(explained, window.audio_times_s)
            if not (mask := mask & window.informative_masks[track]).any():
                continue
            search.audio.has_content |= bool(mask.sum() * HOP_S >= min_audible_s)
            with search.audio.measure_stage("features"):
                features = extract_audio_features(power, window.audio_times_s, mask, self.config)
            search.audio.search_features(partial(vote_on_audio, features, track), features.times_s)


@dataclass(frozen=True)
class AudioOfVideoPass:
    """Verifies the audio of each video match."""

    def is_enabled(self, scope: SearchScope) -> bool:
        return scope.audio

    def run_pass(self, search: WindowSearch) -> None:
        search.audio.cross_verify_matches(search.video)


@dataclass(frozen=True)
class VideoOfAudioPass:
    """Verifies the video of each audio match."""

    def is_enabled(self, scope: SearchScope) -> bool:
        return scope.video

    def run_pass(self, search: WindowSearch) -> None:
        search.video.cross_verify_matches(search.audio)


@dataclass(frozen=True)
class DifferencePass:
    """Finds the intervals of each match in which the other modality differs from the reference."""

    def is_enabled(self, scope: SearchScope) -> bool:
        return scope.video and scope.audio

    def run_pass(self, search: WindowSearch) -> None:
        for digest, interval in search.audio.iterate_differences(search.video):
            search.differences.append(Difference(digest, interval, Modality.AUDIO))
        for digest, interval in search.video.iterate_differences(search.audio):
            search.differences.append(Difference(digest, interval, Modality.VIDEO))


def _combine_masks(explained: list[tuple[Interval, Array]], time_s: float) -> Array:
    """Return the union of the masks whose intervals contain `time_s`."""
    masks = [mask for interval, mask in explained if interval.start_s <= time_s <= interval.end_s]
    empty = np.zeros((EXPLAINED_MASK_SIDE, EXPLAINED_MASK_SIDE), bool)
    return np.asarray(np.any([empty, *masks], axis=0))
