"""Scores each clip with concept detectors that were trained without that clip and its series."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from cliptrace import Collection
from cliptrace.catalog import concepts
from cliptrace.concepts import dinov2, extraction, local_features, training
from cliptrace.concepts.choices import IMAGE_MODEL, Features
from cliptrace.concepts.records import Example, Keyframes, Scores, TrainingOptions
from cliptrace.core.arrays import Array
from cliptrace.media import Proxy
from cliptrace.text.spreadsheets import read_descriptions, read_labels

CSV_DIRECTORY = Path(__file__).parent
FOLD_COUNT = 5


class LabelledCorpus:
    """The clips of a collection and their labels, keyed by reference number.

    Features are cached as .npz files in `cache_directory`.
    """

    def __init__(self, collection: Collection, cache_directory: Path) -> None:
        self._collection, self._cache_directory = collection, cache_directory
        with collection.catalog.begin_read() as connection:
            self.clips = {clip.number: clip for clip in concepts.list_video_references(connection)}
        self._number_by_stem = {Path(clip.name).stem: clip.number for clip in self.clips.values()}
        self.descriptions = read_descriptions(CSV_DIRECTORY / "metadata.csv")
        self.labels = defaultdict(list)
        labels = read_labels(CSV_DIRECTORY / "labels.csv")
        for label in labels:
            self.labels[self._number_by_stem[label.reference]].append(label)
        self.concept_names = sorted({label.concept for label in labels})
        self._loaded_arrays: dict[str, dict[str, Array]] = {}

    @cached_property
    def folds(self) -> list[set[int]]:
        """The reference numbers in each cross-validation fold.

        Clips whose titles have the same prefix before a colon form a series, and share a fold.
        """
        series = defaultdict(list)
        for row in self.descriptions:
            series_title = (row.details.title or "").partition(":")[0]
            series[series_title].append(self._number_by_stem[row.reference])
        groups = list(series.values())
        order = np.random.default_rng(0).permutation(len(groups))
        return [
            {number for index in order[fold::FOLD_COUNT] for number in groups[index]}
            for fold in range(FOLD_COUNT)
        ]

    def score_clips(
        self, options: TrainingOptions, subjects: Mapping[int, str]
    ) -> dict[int, tuple[Keyframes, dict[str, Scores]]]:
        """Return each clip's keyframes and its cross-validated scores by concept."""
        results = {}
        for fold, test_numbers in enumerate(self.folds):
            keyframes = {n: self._build_keyframes(n, options.features, fold) for n in self.clips}
            train_numbers = self.clips.keys() - test_numbers
            examples = {n: Example(keyframes[n], tuple(self.labels[n])) for n in train_numbers}
            texts = {n: subjects[n] for n in train_numbers}
            detectors, _ = training.train_detectors(self.concept_names, examples, texts, options)
            for number in test_numbers:
                results[number] = keyframes[number], detectors.score_keyframes(keyframes[number])
        return results

    def _build_keyframes(self, number: int, features: Features, fold: int) -> Keyframes:
        """Return a clip's keyframe times and its vectors of type `features`, for one fold."""
        arrays = self._clip_features[number]
        if features == Features.PRETRAINED:
            vectors = arrays["pretrained"]
        else:
            bags = self._load_cached_arrays(
                f"bags{fold}", partial(self._compute_bags_of_words, fold)
            )
            vectors = bags[self.clips[number].digest]
            if features != Features.LOCAL:
                vectors = np.hstack([vectors, arrays["colour"]])
        return Keyframes(arrays["times"].tobytes(), vectors.astype(np.float16).tobytes())

    def _compute_bags_of_words(self, fold: int) -> dict[str, Any]:
        """Return each clip's bags of words by digest, from a vocabulary trained without `fold`."""
        keypoint_types = range(local_features.KEYPOINT_TYPE_COUNT)
        descriptors = {
            number: [
                [arrays[f"points{index}.{kind}"].astype(np.float32) for kind in keypoint_types]
                for index in range(len(arrays["times"]))
            ]
            for number, arrays in self._clip_features.items()
        }
        training_frames = [
            frame
            for number in sorted(self.clips.keys() - self.folds[fold])
            for frame in descriptors[number][: extraction.VOCABULARY_KEYFRAMES]
        ]
        vocabulary = local_features.train_vocabulary(
            [np.concatenate(of_one_type) for of_one_type in zip(*training_frames, strict=True)]
        )
        return {
            self.clips[number].digest: [
                local_features.compute_bag_of_words(frame, vocabulary) for frame in frames
            ]
            for number, frames in descriptors.items()
        }

    @cached_property
    def _clip_features(self) -> dict[int, dict[str, Array]]:
        """The fold-independent feature arrays of each clip, by reference number."""
        return {
            number: self._load_cached_arrays(clip.digest, partial(self._extract_features, clip.id))
            for number, clip in self.clips.items()
        }

    def _extract_features(self, reference_id: str) -> dict[str, Any]:
        """Return the times, embeddings, color moments and local descriptors of the keyframes."""
        with Proxy(self._collection.proxy(reference_id)) as proxy:
            times_s, frames = zip(*extraction.iterate_keyframes(proxy), strict=True)
        return {
            "times": np.array(times_s, np.float32),
            "pretrained": [dinov2.load_model(IMAGE_MODEL).embed_frame(frame) for frame in frames],
            "colour": [local_features.compute_color_moments(frame) for frame in frames],
            **{
                f"points{index}.{kind}": descriptors.astype(np.float16)
                for index, frame in enumerate(frames)
                for kind, descriptors in enumerate(local_features.compute_descriptors(frame))
            },
        }

    def _load_cached_arrays(
        self, name: str, compute_arrays: Callable[[], dict[str, Any]]
    ) -> dict[str, Array]:
        """Return the arrays in the cache file `name`, which `compute_arrays` fills if missing."""
        if name not in self._loaded_arrays:
            if not (path := self._cache_directory / f"{name}.npz").exists():
                self._cache_directory.mkdir(exist_ok=True)
                np.savez(path, **compute_arrays())
            with np.load(path) as file:
                self._loaded_arrays[name] = dict(file)
        return self._loaded_arrays[name]
