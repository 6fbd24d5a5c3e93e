"""Fits a calibrated SVM for each concept (section 1.1 of the paper), and the score refinements."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.svm import SVC

from cliptrace.concepts import context
from cliptrace.concepts.choices import Features
from cliptrace.concepts.detectors import Detectors, compute_rbf_kernel, unpack_keyframes
from cliptrace.concepts.local_features import BAG_LENGTH
from cliptrace.concepts.records import MIN_EXAMPLES, Concept, Example, TrainingOptions
from cliptrace.core.arrays import Array
from cliptrace.core.errors import InvalidInputError
from cliptrace.text.spreadsheets import Label
from cliptrace.text.terms import tokenize_query

# Per reference, so that a long video does not dominate the training set.
MAX_KEYFRAMES_PER_LABEL_SET = 8
# Memory and time grow with the square of this.
MAX_KEYFRAMES = 5000
# The SVM's C. A higher value fits the examples more closely, including mislabeled ones.
SVM_PENALTY = 1.0
CALIBRATION_FOLDS = 3
_MIN_SLOPE = 0.01
_NO_REGULARIZATION = 1e4


@dataclass(frozen=True)
class _TrainingSet:
    """Sampled keyframes: float16 (n, d) features, bool (n, c) labels, (n,) reference numbers."""

    vectors: Array
    label_matrix: Array
    reference_numbers: Array


def train_detectors(
    names: Sequence[str],
    examples: Mapping[int, Example],
    document_terms: Mapping[int, str],
    options: TrainingOptions,
) -> tuple[Detectors, tuple[Concept, ...]]:
    """Return the detectors for the concepts `names`, and a record of each trained concept.

    `examples` and `document_terms` are keyed by reference number. A concept is skipped unless at
    least `MIN_EXAMPLES` references have positive keyframes and at least `MIN_EXAMPLES` have
    negative keyframes.
    """
    if not examples:
        raise InvalidInputError("None of the labelled references could be read.")
    sample = _sample_training_set(names, examples)
    labels_by_concept = {
        name: is_positive
        for name, is_positive in zip(names, sample.label_matrix.T, strict=True)
        if min(len(set(sample.reference_numbers[mask])) for mask in (is_positive, ~is_positive))
        >= MIN_EXAMPLES
    }
    if not labels_by_concept:
        raise InvalidInputError(
            f"No concept is present in {MIN_EXAMPLES} labelled references and absent from "
            f"{MIN_EXAMPLES}. Label more references, with other concepts or with none."
        )
    scales = _compute_scales(sample.vectors, options.features)
    weights = np.zeros((len(scales), len(sample.vectors), len(labels_by_concept)), np.float32)
    biases = np.zeros((len(scales), len(labels_by_concept)), np.float32)
    for type_index, scale in enumerate(scales):
        gram = compute_rbf_kernel(sample.vectors, sample.vectors, scale).astype(np.float64)
        for concept_index, is_positive in enumerate(labels_by_concept.values()):
            svm_weights, bias = _fit_calibrated_svm(gram, is_positive, sample.reference_numbers)
            weights[type_index, :, concept_index] = svm_weights
            biases[type_index, concept_index] = bias
    is_support = weights.any((0, 2))
    refinement = _compute_refinement(list(labels_by_concept), examples, document_terms, options)
    detectors = Detectors(
        np.array(list(labels_by_concept)),
        sample.vectors[is_support],
        scales,
        weights[:, is_support],
        biases,
        refinement,
    )
    return detectors, tuple(
        Concept(name, len(set(sample.reference_numbers[is_positive])), int(is_positive.sum()))
        for name, is_positive in labels_by_concept.items()
    )


def label_keyframes(times_s: Array, labels: Sequence[Label], names: Sequence[str]) -> Array:
    """Return a bool (keyframes, concepts) matrix of the `labels` that apply at `times_s`.

    A label whose interval contains no keyframe applies to the preceding keyframe.
    """
    label_matrix = np.zeros((len(times_s), len(names)), bool)
    for label in labels:
        if label.concept in names:
            start_s, end_s = label.start or 0, np.inf if label.end is None else label.end
            is_inside = (start_s <= times_s) & (times_s < end_s)
            if not is_inside.any():
                is_inside[max(int(np.searchsorted(times_s, start_s, "right")) - 1, 0)] = True
            label_matrix[is_inside, names.index(label.concept)] = True
    return label_matrix


def _sample_training_set(names: Sequence[str], examples: Mapping[int, Example]) -> _TrainingSet:
    """Return at most `MAX_KEYFRAMES` labeled keyframes, sampled evenly within each reference."""
    parts = []
    for number, example in sorted(examples.items()):
        times_s, vectors = unpack_keyframes(example.keyframes)
        label_matrix = label_keyframes(times_s, example.labels, names)
        for label_set in np.unique(label_matrix, axis=0):
            indices = np.flatnonzero((label_matrix == label_set).all(1))
            sampled = indices[
                np.linspace(
                    0, len(indices) - 1, min(len(indices), MAX_KEYFRAMES_PER_LABEL_SET), dtype=int
                )
            ]
            parts.append((vectors[sampled], label_matrix[sampled], np.full(len(sampled), number)))
    vectors, label_matrix, reference_numbers = map(np.concatenate, zip(*parts, strict=True))
    # Above `MAX_KEYFRAMES`, keyframes of frequent concepts are the likeliest to be dropped.
    frequencies = np.where(label_matrix, label_matrix.sum(0), len(label_matrix)).min(1)
    drop_priorities = frequencies * np.random.default_rng(0).random(len(label_matrix))
    kept_indices = np.sort(np.argsort(drop_priorities)[:MAX_KEYFRAMES])
    return _TrainingSet(
        vectors[kept_indices], label_matrix[kept_indices], reference_numbers[kept_indices]
    )


def _compute_scales(vectors: Array, features: Features) -> Array:
    """Return (feature types, d) weights that make each type's mean squared distance 1."""
    variances = vectors.astype(np.float32).var(0) + 1e-8
    scales = np.ones((1, len(variances)), np.float32)
    if features == Features.LOCAL_COLOUR:
        # Standardize the moments, whose scales differ.
        is_word = np.arange(len(variances)) < BAG_LENGTH
        scales = np.array([is_word, ~is_word / np.sqrt(variances + 1)], np.float32)
    result: Array = scales / np.sqrt(2 * np.square(scales) @ variances)[:, None]
    return result


def _fit_calibrated_svm(
    gram: Array, is_positive: Array, reference_numbers: Array
) -> tuple[Array, float]:
    """Return the (n,) keyframe weights and the bias that map a row of `gram` to log-odds."""
    svm = SVC(C=SVM_PENALTY, kernel="precomputed", class_weight="balanced")
    folds = PredefinedSplit(_assign_folds(is_positive, reference_numbers))
    held_out_margins = cross_val_predict(
        svm, gram, is_positive, cv=folds, method="decision_function"
    )
    slope, offset = _fit_platt_sigmoid(held_out_margins, is_positive)
    svm.fit(gram, is_positive)
    weights = np.zeros(len(is_positive))
    weights[svm.support_] = slope * svm.dual_coef_[0]
    return weights, slope * svm.intercept_[0] + offset


def _assign_folds(is_positive: Array, reference_numbers: Array) -> Array:
    """Return each keyframe's cross-validation fold. A reference's keyframes share one fold.

    References are assigned round-robin by their fraction of positives, so that the training part of
    every split has both classes.
    """
    _, reference_indices = np.unique(reference_numbers, return_inverse=True)
    positive_fractions = np.bincount(reference_indices, is_positive) / np.bincount(
        reference_indices
    )
    result: Array = (
        np.argsort(np.argsort(positive_fractions, kind="stable"))[reference_indices]
        % CALIBRATION_FOLDS
    )
    return result


def _fit_platt_sigmoid(margins: Array, is_positive: Array) -> tuple[float, float]:
    """Return the slope and offset of Platt's sigmoid, fitted to `margins` with smoothed targets.

    A slope that would reverse the ranking is replaced by `_MIN_SLOPE`.
    """
    targets = np.where(is_positive, 1 - 1 / (is_positive.sum() + 2), 1 / ((~is_positive).sum() + 2))
    sigmoid = LogisticRegression(C=_NO_REGULARIZATION).fit(
        np.tile(margins, 2)[:, None],
        np.repeat([True, False], len(is_positive)),
        np.concatenate([targets, 1 - targets]),
    )
    if sigmoid.coef_[0, 0] < _MIN_SLOPE:
        return _MIN_SLOPE, float(np.log(targets.mean() / (1 - targets.mean())))
    return float(sigmoid.coef_[0, 0]), float(sigmoid.intercept_[0])


def _compute_refinement(
    names: Sequence[str],
    examples: Mapping[int, Example],
    document_terms: Mapping[int, str],
    options: TrainingOptions,
) -> Array:
    """Return the (c, c) product of the refinement matrices that `options` enables.

    A concept occurs in a reference that is labeled with it, or whose text contains its name.
    """
    refinement = np.eye(len(names))
    if not (options.random_walk or options.is_agreement_enabled):
        return refinement
    terms_by_concept = [set(tokenize_query(name)) or {name} for name in names]
    occurrences = []
    for number in document_terms.keys() | examples.keys():
        terms = set(document_terms.get(number, "").split())
        labeled = {label.concept for label in examples[number].labels} if number in examples else ()
        occurrences.append(
            [
                name in labeled or name_terms <= terms
                for name, name_terms in zip(names, terms_by_concept, strict=True)
            ]
        )
    similarity = context.compute_context_similarity(np.array(occurrences))
    strengths = context.apply_rules(similarity, names, options.rules)
    if options.random_walk:
        refinement = refinement @ context.compute_random_walk_matrix(strengths)
    if options.is_agreement_enabled:
        refinement = refinement @ context.compute_agreement_matrix(strengths)
    return refinement
