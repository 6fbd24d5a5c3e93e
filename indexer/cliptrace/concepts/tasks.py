"""The worker tasks for concepts. Libraries are imported only in the process that runs a task."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from cliptrace.concepts.choices import Features
from cliptrace.concepts.records import (
    Example,
    Extractor,
    Keyframes,
    Scores,
    TrainedModel,
    TrainingOptions,
)

if TYPE_CHECKING:
    from cliptrace.execution.executor import TaskContext


def prepare_image_model(extractor: Extractor, _context: "TaskContext") -> None:
    """Download and validate the image model of `extractor` once, before the workers load it."""
    from cliptrace.concepts import dinov2

    dinov2.load_model(extractor.model)


def fetch_word_model(model: str, _context: "TaskContext") -> None:
    """Download the files of the word model `model`.

    This task runs before training, so that a download failure does not discard trained detectors.
    """
    from cliptrace.concepts import lexicon

    lexicon.fetch_model(model)


def train_vocabulary(
    features: Features, proxy_paths: Sequence[Path], context: "TaskContext"
) -> Extractor:
    """Return an extractor for `features`, with a visual vocabulary trained on `proxy_paths`."""
    from cliptrace.concepts import extraction

    return Extractor(
        features, vocabulary=extraction.train_vocabulary(proxy_paths, context.report_progress)
    )


def extract_keyframe_features(
    proxy_path: Path, extractor: Extractor, context: "TaskContext"
) -> Keyframes:
    """Return the times and feature vectors of the keyframes of the proxy at `proxy_path`."""
    from cliptrace.concepts import extraction

    return extraction.extract_keyframe_features(proxy_path, extractor, context.report_progress)


def train_model(
    names: Sequence[str],
    examples: Mapping[int, Example],
    document_terms: Mapping[int, str],
    extractor: Extractor,
    options: TrainingOptions,
    word_model: str | None,
    _context: "TaskContext",
) -> TrainedModel:
    """Return the detectors and related terms for the concepts `names` that have enough examples."""
    from cliptrace.concepts import lexicon, training

    detectors, concepts = training.train_detectors(names, examples, document_terms, options)
    terms = lexicon.find_related_terms([concept.name for concept in concepts], word_model)
    return TrainedModel(
        extractor, options.is_agreement_enabled, detectors.to_bytes(), concepts, terms
    )


def score_keyframes(
    arrays: bytes, keyframes: Keyframes, _context: "TaskContext"
) -> dict[str, Scores]:
    """Return each concept's scores for `keyframes`, from the serialized detectors in `arrays`."""
    from cliptrace.concepts import detectors

    return detectors.load_detectors(arrays).score_keyframes(keyframes)


def smooth_scores(
    scores: Mapping[int, Mapping[str, float]],
    document_terms: Mapping[int, str],
    _context: "TaskContext",
) -> dict[int, dict[str, float]]:
    """Return `scores` smoothed between references whose `document_terms` are similar."""
    from cliptrace.concepts import smoothing

    return smoothing.smooth_scores(scores, document_terms)
