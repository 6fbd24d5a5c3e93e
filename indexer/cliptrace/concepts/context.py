"""Refines concept scores by the co-occurrence of concepts (section 1.2 of the paper).

For c concepts, each refinement is a (c, c) matrix that multiplies a row vector of scores.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from cliptrace.concepts.records import Rule, RuleKind, normalize_concept_name
from cliptrace.core.arrays import Array

# The fraction of a score that other concepts contribute. The first is the paper's alpha.
RANDOM_WALK_WEIGHT, AGREEMENT_WEIGHT = 0.2, 0.2
NEIGHBOR_COUNT = 3


def compute_context_similarity(occurrences: Array) -> Array:
    """Return the (c, c) concept similarities from bool (references, c) `occurrences`.

    This implements the paper's equations 2 and 3, with references instead of Flickr images.
    Concepts that never co-occur have the similarity 0. The kernel width rho is the mean nonzero
    distance between co-occurring concepts.
    """
    co_occurrence_counts = occurrences.T.astype(float) @ occurrences
    is_co_occurring = co_occurrence_counts > 0
    log_counts = np.log(np.maximum(co_occurrence_counts, 1))
    log_frequencies = log_counts.diagonal()
    normalizer = np.maximum(
        np.log(len(occurrences)) - np.minimum.outer(log_frequencies, log_frequencies), 1e-9
    )
    distances = (np.maximum.outer(log_frequencies, log_frequencies) - log_counts) / normalizer
    nonzero_distances = distances[is_co_occurring & (distances > 0)]
    return np.where(
        is_co_occurring,
        np.exp(-distances / (nonzero_distances.mean() if nonzero_distances.size else 1)),
        0,
    )


def apply_rules(similarity: Array, names: Sequence[str], rules: Iterable[Rule]) -> Array:
    """Return the (c, c) transition strengths of equation 4: `similarity` overridden by `rules`.

    A rule about a concept that is not in `names` has no effect.
    """
    strengths, index_by_name = similarity.copy(), {name: index for index, name in enumerate(names)}
    for rule in rules:
        i, j = (
            index_by_name.get(normalize_concept_name(rule.concept)),
            index_by_name.get(normalize_concept_name(rule.other)),
        )
        if i is None or j is None or i == j:
            continue
        if rule.relation == RuleKind.IMPLIES:
            strengths[i, j] = 1
        else:
            strengths[i, j] = strengths[j, i] = 0
    return strengths


def compute_random_walk_matrix(strengths: Array) -> Array:
    """Return the (c, c) matrix that maps scores to the fixed point of equation 1.

    Each row of `strengths` is normalized to transition probabilities.
    """
    transitions = strengths / strengths.sum(1, keepdims=True)
    return (1 - RANDOM_WALK_WEIGHT) * np.linalg.inv(
        np.eye(len(transitions)) - RANDOM_WALK_WEIGHT * transitions
    )


def compute_agreement_matrix(strengths: Array) -> Array:
    """Return the (c, c) matrix that fuses each concept linearly with its nearest concepts.

    A concept's nearest concepts are the `NEIGHBOR_COUNT` others with the highest values in its
    column of the transition matrix `strengths`.
    """
    matrix = np.eye(len(strengths))
    for concept, column in enumerate((strengths * (1 - matrix)).T):
        nearest = np.argsort(-column, kind="stable")[:NEIGHBOR_COUNT]
        if (total := column[nearest].sum()) > 0:
            matrix[nearest, concept] += AGREEMENT_WEIGHT * column[nearest] / total
            matrix[concept, concept] -= AGREEMENT_WEIGHT
    return matrix
