"""`Collection.concepts`: trains concept detectors, runs them, and lists their detections."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial

from cliptrace.catalog import concepts, references
from cliptrace.catalog.concepts import VideoReference
from cliptrace.catalog.name_resolution import NameResolver
from cliptrace.concepts import tasks
from cliptrace.concepts.choices import Features
from cliptrace.concepts.records import (
    MAX_CONCEPT_CHARS,
    MIN_EXAMPLES,
    Concept,
    Detected,
    Detection,
    Example,
    Extractor,
    Keyframes,
    Models,
    Trained,
    TrainingOptions,
    normalize_concept_name,
)
from cliptrace.core.control import Control
from cliptrace.core.errors import ConflictError, InvalidInputError, NotFoundError
from cliptrace.core.pretrained import require_extra, resolve_model_name
from cliptrace.core.records import Page
from cliptrace.execution.engine import Engine
from cliptrace.execution.executor import Result, Task, TaskContext
from cliptrace.operations.proxy_batch import ProxyJob, run_proxy_jobs
from cliptrace.operations.text_search import RankRange
from cliptrace.storage.collection_store import Storage
from cliptrace.text.records import Found, Passage
from cliptrace.text.spreadsheets import Label

_CONTROL, _OPTIONS, _MODELS = Control(), TrainingOptions(), Models()


class ConceptOperations:
    """The operations on a collection's detectors of visual concepts."""

    def __init__(self, storage: Storage, engine: Engine) -> None:
        self._storage, self._catalog, self._engine = storage, storage.catalog, engine

    def listed(self) -> list[Concept]:
        """Return the concepts that have a trained detector."""
        with self._catalog.begin_read() as connection:
            return concepts.list_concepts(connection)

    def seen_in(self, reference_id: str) -> list[Detection]:
        """Return every concept's score in the reference with `reference_id`, highest first."""
        with self._catalog.begin_read() as connection:
            reference = references.get_reference(connection, reference_id)
            return concepts.list_detections(connection, reference.id)

    def showing(self, concept: str, *, cursor: str | None = None, limit: int = 100) -> Page[Found]:
        """Return up to `limit` references after `cursor`, ranked by their score for `concept`."""
        ranks, name = RankRange.from_cursor(cursor, limit), normalize_concept_name(concept)
        with self._catalog.begin_read() as connection:
            if name not in (each.name for each in concepts.list_concepts(connection)):
                raise NotFoundError(f"No concept is named {name!r}.")
            hits = concepts.rank_references(connection, name, ranks.stop + 1)
            passages = {number: Passage(time_s, name) for number, _, time_s in hits}
            return ranks.build_page(connection, [each[:2] for each in hits], passages)

    def train(
        self,
        labels: Sequence[Label] | None = None,
        options: TrainingOptions = _OPTIONS,
        *,
        models: Models = _MODELS,
        control: Control = _CONTROL,
    ) -> Trained:
        """Train new detectors in place of the stored ones. Return their concepts and any warnings.

        Without `labels`, each tag is a concept. A reference that has any label is a negative
        example of every concept that it is not labelled with.
        """
        require_extra("concepts")
        labelled = self._group_labels(labels)
        names, warnings = _select_trainable_concepts(labelled)
        rule_names = {
            normalize_concept_name(name)
            for rule in options.rules
            for name in (rule.concept, rule.other)
        }
        extractor = self._prepare_extractor(options.features, models, labelled, control)
        word_model = resolve_model_name(models.words) if options.related_words else None
        if word_model is not None:
            fetch = partial(tasks.fetch_word_model, word_model)
            self._run_task(fetch, None, control.scale_progress(0.1, 0.1))
        examples: dict[int, Example] = {}

        def load_example(reference: VideoReference, threads: int, control: Control) -> None:
            keyframes = self._load_keyframes(reference, extractor, threads, control)
            examples[reference.number] = Example(keyframes, tuple(labelled[reference]))

        warnings += self._process_references(
            list(labelled), load_example, control.scale_progress(0.1, 0.9)
        )
        with self._catalog.begin_read() as connection:
            subjects = concepts.read_subjects(connection)
        fit = partial(tasks.train_model, names, examples, subjects, extractor, options, word_model)
        fitted = self._run_task(fit, None, control.scale_progress(0.9, 1))
        with self._catalog.begin_write() as connection:
            concepts.replace_detectors(connection, fitted)
        trained_names = {concept.name for concept in fitted.concepts}
        warnings += [
            f"{name!r} has too few keyframes with or without it."
            for name in sorted(set(names) - trained_names)
        ]
        warnings += [
            f"The rules about {name!r} have no effect: no such concept was trained."
            for name in sorted(rule_names - trained_names)
        ]
        return Trained(fitted.concepts, tuple(warnings))

    def detect(self, *, control: Control = _CONTROL) -> Detected:
        """Score each reference that has no scores from the current detectors.

        Return the number of scored references and any warnings.
        """
        require_extra("concepts")
        with self._catalog.begin_read() as connection:
            if (detectors := concepts.get_detectors(connection)) is None:
                raise InvalidInputError("No concepts have been trained yet.")
            unscored = concepts.list_video_references(connection, unscored_by=detectors.id)
        extractor = detectors.extractor
        scored_numbers: list[int] = []

        def score_reference(reference: VideoReference, threads: int, control: Control) -> None:
            """Run the detectors on the keyframes of `reference`, and store the scores."""
            keyframes = self._load_keyframes(reference, extractor, threads, control)
            function = partial(tasks.score_keyframes, detectors.arrays, keyframes)
            scores = self._run_task(function, 1, control)
            with self._catalog.begin_write() as connection:
                if concepts.get_detectors_id(connection) != detectors.id:
                    raise ConflictError(
                        "The detectors were retrained during the run. Detect again."
                    )
                if concepts.store_scores(connection, reference.number, detectors.id, scores):
                    scored_numbers.append(reference.number)

        warnings = self._process_references(unscored, score_reference, control)
        if detectors.smooths:
            self._smooth_scores(control.scale_progress(1, 1))
        return Detected(len(scored_numbers), tuple(warnings))

    def _prepare_extractor(
        self,
        features: Features,
        models: Models,
        examples: Iterable[VideoReference],
        control: Control,
    ) -> Extractor:
        """Return the feature extractor: a pretrained model, or a vocabulary fit to `examples`."""
        if features == Features.PRETRAINED:
            extractor = Extractor(features, resolve_model_name(models.image))
            prepare = partial(tasks.prepare_image_model, extractor)
            self._run_task(prepare, None, control.scale_progress(0, 0))
            return extractor
        proxies = [self._storage.directory.get_proxy_path(each.digest) for each in examples]
        train = partial(tasks.train_vocabulary, features, proxies)
        return self._run_task(train, None, control.scale_progress(0, 0.1))

    def _smooth_scores(self, control: Control) -> None:
        """Smooth all stored scores over references with similar texts, and store the result."""
        with self._catalog.begin_read() as connection:
            scores = concepts.read_unsmoothed_scores(connection)
            subjects = concepts.read_subjects(connection)
        smoothed = self._run_task(partial(tasks.smooth_scores, scores, subjects), None, control)
        with self._catalog.begin_write() as connection:
            concepts.store_smoothed_scores(connection, smoothed)

    def _group_labels(self, labels: Sequence[Label] | None) -> dict[VideoReference, list[Label]]:
        """Return `labels` grouped by reference, omitting references without video.

        If `labels` is None, use the references' tags as labels.
        """
        with self._catalog.begin_read() as connection:
            resolver = NameResolver(connection)
            references_by_id = {
                each.id: each for each in concepts.list_video_references(connection)
            }
            if labels is None:
                tags = concepts.list_reference_tags(connection)
                labels = [
                    Label(reference_id, tag)
                    for reference_id, tag in tags
                    if len(tag) <= MAX_CONCEPT_CHARS
                ]
        grouped = defaultdict(list)
        for label in labels:
            if reference := references_by_id.get(resolver.resolve_name(label.reference)):
                if (label.start or 0) > reference.duration_s:
                    raise InvalidInputError(
                        f"An interval of {label.reference!r} starts at {label.start:g} s, "
                        f"past its end at {reference.duration_s:g} s."
                    )
                grouped[reference].append(
                    replace(label, concept=normalize_concept_name(label.concept))
                )
        return grouped

    def _load_keyframes(
        self, reference: VideoReference, extractor: Extractor, threads: int, control: Control
    ) -> Keyframes:
        """Return the keyframe features of `reference`, extracting and storing them if necessary.

        The stored features make retraining with other labels fast.
        """
        with self._catalog.begin_read() as connection:
            keyframes = concepts.get_keyframes(connection, reference.number, extractor.key)
        if keyframes is None:
            proxy = self._storage.directory.get_proxy_path(reference.digest)
            keyframes = self._run_task(
                partial(tasks.extract_keyframe_features, proxy, extractor), threads, control
            )
            with self._catalog.begin_write() as connection:
                references.get_reference(connection, reference.id)  # Raises if it was deleted.
                concepts.store_keyframes(connection, reference.number, extractor.key, keyframes)
        return keyframes

    def _process_references(
        self,
        selected: Sequence[VideoReference],
        function: Callable[[VideoReference, int, Control], None],
        control: Control,
    ) -> list[str]:
        """Call `function` on each of `selected`, in parallel. Return the failures as warnings."""
        jobs = [
            ProxyJob(each.id, each.name, each.duration_s, partial(function, each))
            for each in selected
        ]
        return run_proxy_jobs(self._catalog, jobs, self._engine.executor.cores, control)

    def _run_task(
        self, function: Callable[[TaskContext], Result], threads: int | None, control: Control
    ) -> Result:
        """Run `function` as a background task in a worker, and return its result."""
        task = Task(function, background=True, threads=threads)
        return self._engine.executor.run_task(task, control)


def _select_trainable_concepts(
    labelled: dict[VideoReference, list[Label]],
) -> tuple[list[str], list[str]]:
    """Return the concepts with at least `MIN_EXAMPLES` references, and a warning for the rest."""
    counts = Counter(
        name for labels in labelled.values() for name in {each.concept for each in labels} if name
    )
    names = sorted(name for name, count in counts.items() if count >= MIN_EXAMPLES)
    if not names:
        raise InvalidInputError(f"No concept is named in {MIN_EXAMPLES} or more references.")
    rare = ", ".join(sorted(counts.keys() - set(names)))
    return names, [f"Left out, with fewer than {MIN_EXAMPLES} references: {rare}."] if rare else []
