"""Ranks references by concept scores (section 2.2 of the paper), and merges in the text ranking."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import accumulate, compress
from typing import NamedTuple

NEAREST_CONCEPT_COUNT = 3
# The weight of the fused concept score, relative to 1 for the best text score. A higher value lets
# concepts override the text ranking.
CONCEPT_WEIGHT = 0.5
# A reference that matches no term is listed only if its fused score reaches this.
MIN_FUSED_SCORE = 0.2
# The best text hit is unambiguous if the second has less than this fraction of its score.
MAX_RUNNER_UP_RATIO = 0.8
# A snippet names the concepts that reach this fraction of the keyframe's highest concept score.
MIN_SNIPPET_SCORE_RATIO = 0.5


class KeyframeScores(NamedTuple):
    """A reference's float32 keyframe times, and (float16 scores, smoothing offset) by concept."""

    times: bytes
    scores: dict[str, tuple[bytes, float]]


class ConceptDetection(NamedTuple):
    """The fused score and time of a reference's best keyframe, and the concepts detected in it."""

    score: float
    time_s: float
    concepts: tuple[str, ...]


def select_nearest_concepts(term_matches: Iterable[tuple[str, float]]) -> dict[str, float]:
    """Return the `NEAREST_CONCEPT_COUNT` concepts nearest to a query, with weights that sum to 1.

    `term_matches` has a (concept, similarity) pair for each concept related to each query term.
    """
    similarities: dict[str, list[float]] = defaultdict(list)
    for concept, similarity in term_matches:
        similarities[concept].append(similarity)
    order = sorted(similarities, key=lambda c: (-max(similarities[c]), -sum(similarities[c]), c))
    nearest = {concept: max(similarities[concept]) for concept in order[:NEAREST_CONCEPT_COUNT]}
    return {concept: value / sum(nearest.values()) for concept, value in nearest.items()}


def find_best_keyframes(
    references: Sequence[KeyframeScores], weights: Mapping[str, float]
) -> list[ConceptDetection]:
    """Return each reference's best keyframe, by the sum of its concept scores times `weights`.

    This runs for every query, so the keyframes of all `references` are processed as one array.
    """
    if not references:
        return []
    import numpy as np

    times_s = np.frombuffer(b"".join(reference.times for reference in references), np.float32)
    counts = np.array([len(reference.times) for reference in references]) // times_s.itemsize
    starts = np.cumsum(counts) - counts
    table = np.empty((len(weights), len(times_s)))
    for row, name in zip(table, weights, strict=True):
        entries = [
            reference.scores.get(name) or (bytes(len(reference.times) // 2), 0)
            for reference in references
        ]
        scores, offsets = zip(*entries, strict=True)
        row[:] = np.frombuffer(b"".join(scores), np.float16) + np.repeat(offsets, counts)
    table = table.clip(0, 1)
    fused = (np.array([*weights.values()])[:, None] * table).sum(0)
    peaks = np.flatnonzero(fused == np.maximum.reduceat(fused, starts).repeat(counts))
    best_indices = peaks[np.searchsorted(peaks, starts)]
    is_detected = table[:, best_indices] >= MIN_SNIPPET_SCORE_RATIO * table[:, best_indices].max(0)
    columns = (
        fused[best_indices].tolist(),
        times_s[best_indices].astype(float).round(3).tolist(),
        is_detected.T.tolist(),
    )
    return [
        ConceptDetection(score, time_s, tuple(compress(weights, detected_mask)))
        for score, time_s, detected_mask in zip(*columns, strict=True)
    ]


def merge_rankings(
    text_ranking: Sequence[tuple[int, float]],
    complete_hits: Collection[int],
    concept_scores: Mapping[int, float],
) -> list[tuple[int, float]]:
    """Return (reference number, score) pairs that fuse text and concept scores.

    `text_ranking` is ordered best first, with scores of at most 1. `complete_hits` are the
    references that contain every query term. A text hit is unambiguous if it is in `complete_hits`,
    or if it ranks first and no other hit reaches `MAX_RUNNER_UP_RATIO` times its score.
    `concept_scores` reorder only the hits after the last unambiguous hit.
    """
    unambiguous_ranks = [
        rank for rank, (number, _) in enumerate(text_ranking) if number in complete_hits
    ]
    if text_ranking and (
        len(text_ranking) == 1 or text_ranking[1][1] < MAX_RUNNER_UP_RATIO * text_ranking[0][1]
    ):
        unambiguous_ranks.append(0)
    fixed_prefix = [number for number, _ in text_ranking[: max(unambiguous_ranks, default=-1) + 1]]
    scores = {number: 0.0 for number, score in concept_scores.items() if score >= MIN_FUSED_SCORE}
    scores.update(text_ranking)
    for number in scores:
        scores[number] += CONCEPT_WEIGHT * concept_scores.get(number, 0)
    order = fixed_prefix + sorted(
        scores.keys() - set(fixed_prefix), key=lambda number: (-scores[number], number)
    )
    return [(number, scores[number]) for number in order]


def normalize_scores(ranking: Sequence[tuple[int, float]]) -> list[tuple[int, float]]:
    """Return `ranking` with its scores scaled to start at 1, and clamped to be non-increasing."""
    scores = accumulate((score / ranking[0][1] for _, score in ranking), min)
    return [(number, score) for (number, _), score in zip(ranking, scores, strict=True)]
