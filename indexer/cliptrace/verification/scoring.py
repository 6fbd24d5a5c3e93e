"""Converts a verification's evidence to the log odds that it is a copy.

Each criterion is a weighted sum of terms, in log odds. Video must meet `looks`, and either `moves`
or `still`. Audio must meet `sounds`. `scripts/fit_verifier.py` writes the weights.
"""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from cliptrace.core.arrays import Array
from cliptrace.verification.config import ScoringConfig
from cliptrace.verification.evidence import AudioMeasurements, VideoMeasurements
from cliptrace.verification.records import Assessment
from cliptrace.verification.score_terms import Terms, compute_audio_terms, compute_video_terms

# The log odds of a criterion that cannot be met.
IMPOSSIBLE_LOG_ODDS = -30.0

DOUBTS = {
    "looks": "The pictures are not alike enough, or too little of them is.",
    "moves": "The pictures look alike, but do not move alike.",
    "still": "The pictures are still, and are too plain or differ in detail.",
    "sounds": "The sounds are not alike enough, or not for long enough.",
}


@dataclass(frozen=True)
class Scorer:
    """Assesses evidence for a collection of `collection_hours` hours."""

    config: ScoringConfig
    collection_hours: float

    def assess_video(self, evidence: VideoMeasurements) -> Assessment:
        """Return the log odds of a video verification, and how certain its time map is."""
        config, change = self.config, evidence.change.correlation
        criteria = self._evaluate_criteria(compute_video_terms(evidence))
        is_plain = is_plain_video(evidence, config)
        combined = combine_criteria(criteria, is_plain) if config.use_motion else criteria["looks"]
        is_still = evidence.motion.reference_fraction < config.still_motion
        applicable = ("still",) if is_plain else ("looks", "still" if is_still else "moves")
        is_same_scene = evidence.detail.correlation >= config.same_scene_fine
        is_imprecise = evidence.sharpness < config.min_sharpness
        return Assessment(
            log_odds=self._adjust_for_collection_size(combined),
            doubt=DOUBTS[min(applicable, key=lambda name: float(criteria[name]))],
            is_unambiguous=(
                change > config.unambiguous_change and evidence.sharpness > config.min_sharpness
            ),
            is_same_scene=is_same_scene,
            is_ambiguous=is_same_scene and is_imprecise and change < config.unambiguous_change,
            is_imprecise=is_imprecise,
            is_static=evidence.motion.reference_fraction < config.static_motion,
        )

    def assess_audio(self, evidence: AudioMeasurements) -> Assessment:
        """Return the log odds of an audio verification, and how certain its time map is."""
        criteria = self._evaluate_criteria(compute_audio_terms(evidence))
        return Assessment(
            log_odds=self._adjust_for_collection_size(criteria["sounds"]),
            doubt=DOUBTS["sounds"],
            is_unambiguous=evidence.weakest_quarter > self.config.unambiguous_similarity,
        )

    def _evaluate_criteria(self, terms: Terms) -> dict[str, Array]:
        """Return the log odds of each criterion in `terms`."""
        criteria = {}
        for name, values in terms.items():
            weights = _load_weights(self.config.weights_path)[name]
            weighted_sum = sum(weights[term] * value for term, value in values.items())
            criteria[name] = np.array(weights["bias"] + weighted_sum)
        return criteria

    def _adjust_for_collection_size(self, log_odds: Array) -> float:
        """Return `log_odds` minus a penalty if `collection_hours` exceeds `fitted_hours`."""
        size_ratio = max(1, self.collection_hours / self.config.fitted_hours)
        return float(log_odds) - self.config.size_exponent * math.log(size_ratio)


def is_plain_video(evidence: VideoMeasurements, config: ScoringConfig) -> bool:
    """Return whether the obliqueness of the detail is below `config.min_obliqueness`.

    Such frames, for example color bars, have too little texture to be matched without motion.
    """
    return evidence.detail.obliqueness < config.min_obliqueness


def combine_criteria(criteria: Mapping[str, Array], is_plain: Array | bool) -> Array:
    """Return the log odds of a copy: `sounds`, or else `looks` and (`moves` or `still`)."""
    if "sounds" in criteria:
        return criteria["sounds"]
    still = np.where(is_plain, IMPOSSIBLE_LOG_ODDS, criteria["still"])
    return np.asarray(-np.logaddexp(-criteria["looks"], -np.logaddexp(criteria["moves"], still)))


def convert_to_probability(log_odds: float) -> float:
    """Return the logistic function of `log_odds`, without overflow."""
    return 0.5 + 0.5 * math.tanh(log_odds / 2)


@cache
def _load_weights(path: Path) -> Terms:
    return dict(json.loads(path.read_bytes()))
