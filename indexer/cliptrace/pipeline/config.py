"""`MatchingConfig`: the passes of a search, and the thresholds of all its stages."""

from dataclasses import dataclass, field

from cliptrace.alignment.config import AlignmentConfig
from cliptrace.alignment.fusion import Aligner
from cliptrace.features.video.extraction import DENSE_EXTRACTION, SPARSE_EXTRACTION
from cliptrace.pipeline.passes import (
    AudioOfVideoPass,
    AudioPass,
    DifferencePass,
    InvertedAspectPass,
    JumpCutPass,
    VideoOfAudioPass,
    VideoPass,
)
from cliptrace.pipeline.scheduling import SchedulingConfig
from cliptrace.pipeline.window_search import SearchPass
from cliptrace.retrieval.audio.ivfadc import FALLBACK_AUDIO_SEARCHES, INITIAL_AUDIO_SEARCH
from cliptrace.retrieval.video.hamming_embedding import VideoSearchConfig
from cliptrace.verification.config import VerificationConfig

DEFAULT_PASSES: tuple[SearchPass, ...] = (
    VideoPass(SPARSE_EXTRACTION),
    VideoPass(DENSE_EXTRACTION, is_fallback=True),
    JumpCutPass(),
    InvertedAspectPass(),
    AudioOfVideoPass(),
    AudioPass(INITIAL_AUDIO_SEARCH),
    *(AudioPass(config, is_fallback=True) for config in FALLBACK_AUDIO_SEARCHES),
    VideoOfAudioPass(),
    DifferencePass(),
)


@dataclass(frozen=True)
class MatchingConfig:
    """How a query is matched. An experiment changes a value with `dataclasses.replace`."""

    passes: tuple[SearchPass, ...] = DEFAULT_PASSES
    scheduling: SchedulingConfig = field(default_factory=SchedulingConfig)
    video_search: VideoSearchConfig = field(default_factory=VideoSearchConfig)
    verification: VerificationConfig = field(default_factory=VerificationConfig)
    alignment: AlignmentConfig = field(default_factory=AlignmentConfig)

    def create_aligner(self) -> Aligner:
        """Return the aligner that turns this configuration's verifications into matches."""
        return Aligner(self.alignment, self.verification.min_durations)


DEFAULT_CONFIG = MatchingConfig()
