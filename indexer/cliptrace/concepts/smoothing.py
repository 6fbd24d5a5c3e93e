"""Smooths concept scores between references with similar text (section 1.2.2 of the paper)."""

from collections.abc import Mapping

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.neighbors import NearestNeighbors

NEIGHBOR_COUNT = 5
# The weight of a neighbor with identical text, relative to 1 for the reference itself.
NEIGHBOR_WEIGHT = 0.5


def smooth_scores(
    scores: Mapping[int, Mapping[str, float]], document_terms: Mapping[int, str]
) -> dict[int, dict[str, float]]:
    """Return each reference's concept `scores`, averaged with those of its nearest neighbors.

    `scores` and `document_terms` are keyed by reference number. Neighbors are found by the cosine
    of tf-idf vectors. References without terms are omitted.
    """
    numbers = [number for number in scores if document_terms.get(number, "").strip()]
    if len(numbers) < 2:
        return {}
    documents = [document_terms[number] for number in numbers]
    vectors = TfidfVectorizer(analyzer=str.split).fit_transform(documents)
    neighbor_count = min(NEIGHBOR_COUNT, len(numbers) - 1)
    neighbors = NearestNeighbors(n_neighbors=neighbor_count, metric="cosine").fit(vectors)
    smoothed: dict[int, dict[str, float]] = {number: {} for number in numbers}
    for number, distances, neighbor_indices in zip(numbers, *neighbors.kneighbors(), strict=True):
        group = [scores[number], *(scores[numbers[index]] for index in neighbor_indices)]
        weights = [1, *(NEIGHBOR_WEIGHT * (1 - distances))]
        for concept, own_score in scores[number].items():
            group_scores = [member.get(concept, own_score) for member in group]
            smoothed[number][concept] = round(float(np.average(group_scores, 0, weights)), 4)
    return smoothed
