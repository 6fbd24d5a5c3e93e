"""Measure the accuracy of concept detection and known-item search. Requires the extra `concepts`.

    python benchmarks/finding/accuracy.py DATA CACHE concepts items

DATA holds the indexed and transcribed corpus, and is not modified. CACHE stores the features.
"""

import argparse
import re
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import wordnet
from cross_validation import CSV_DIRECTORY, LabelledCorpus
from sklearn.metrics import average_precision_score

from cliptrace import Collection, Details
from cliptrace.catalog import concepts, texts
from cliptrace.catalog.database import Catalog, build_sqlite_url
from cliptrace.concepts import lexicon, smoothing
from cliptrace.concepts.choices import WORD_MODEL, Features
from cliptrace.concepts.records import Concept, Extractor, TrainedModel, TrainingOptions, read_rules
from cliptrace.core.arrays import Array
from cliptrace.core.csv_reader import read_table
from cliptrace.storage.data_directory import DataDirectory

MAX_RANK = 100
BOOTSTRAP_SAMPLE_COUNT = 5000
# The version under which the cross-validated keyframes and scores are stored.
MODEL_VERSION = "held out"


def format_confidence_interval(values: Array) -> str:
    """Return the mean of `values` and its 95% bootstrap interval, as text."""
    means = np.random.default_rng(0).choice(values, (BOOTSTRAP_SAMPLE_COUNT, len(values))).mean(1)
    low, high = np.percentile(means, [2.5, 97.5])
    return f"{np.mean(values):+.3f} ({low:+.3f} to {high:+.3f})"


def read_subjects(collection: Collection) -> dict[int, str]:
    """Return the leading terms of each reference's text, by reference number."""
    with collection.catalog.begin_read() as connection:
        return concepts.read_subjects(connection)


def measure_concepts(collection: Collection, corpus: LabelledCorpus) -> None:
    """Print the average precision of each type of features, with and without the refinements."""
    collection.words.describe(corpus.descriptions)
    subjects, numbers, names = read_subjects(collection), sorted(corpus.clips), corpus.concept_names
    labelled_concepts = [{label.concept for label in corpus.labels[number]} for number in numbers]
    truth = np.array([[name in present for name in names] for present in labelled_concepts])

    def compute_average_precisions(options: TrainingOptions) -> Array:
        max_scores = {
            number: {name: each.max_score for name, each in scores.items()}
            for number, (_, scores) in corpus.score_clips(options, subjects).items()
        }
        if options.agreement:
            max_scores |= smoothing.smooth_scores(max_scores, subjects)
        table = [[max_scores[number].get(name, 0) for name in names] for number in numbers]
        return average_precision_score(truth, table, average=None)

    rng = np.random.default_rng(0)
    chance = [average_precision_score(truth, rng.random(truth.shape)) for _ in range(100)]
    print(f"{len(names)} concepts, {len(numbers)} clips; chance {np.mean(chance):.3f}")
    rules, baselines = read_rules(CSV_DIRECTORY / "rules.csv"), {}
    for features in Features:
        options = TrainingOptions(features, random_walk=False, agreement=False, rules=rules)
        baselines[features] = baseline = compute_average_precisions(options)
        print(f"{features}: {baseline.mean():.3f}")
        for label, refined_options in {
            "random walk": replace(options, random_walk=True),
            "agreement": replace(options, agreement=True),
            "both": replace(options, random_walk=True, agreement=True),
        }.items():
            refined = compute_average_precisions(refined_options)
            gain = format_confidence_interval(refined - baseline)
            print(f"  {label}: {refined.mean():.3f}, {gain}")
    print("concept, clips,", ", ".join(baselines))
    for index, name in enumerate(names):
        precisions = (f"{baseline[index]:.2f}" for baseline in baselines.values())
        print(name, truth[:, index].sum(), *precisions, sep=", ")


def measure_known_items(collection: Collection, corpus: LabelledCorpus) -> None:
    """Print the mean inverted rank (MIR) of the queries under each combination of sources."""
    table = read_table(CSV_DIRECTORY / "queries.csv", ["reference", "query"])
    queries, names = [row.cells for row in table.rows], corpus.concept_names
    inverted_ranks: dict[str, Array] = {}

    def evaluate_queries(label: str, *, use_concepts: bool = True) -> None:
        ranks = np.array([find_rank(collection, query, use_concepts) for query in queries])
        inverted_ranks[label] = 1 / ranks
        top_counts = [int((ranks <= limit).sum()) for limit in (1, 10, MAX_RANK)]
        print(f"{label}: top 1, 10, 100 {top_counts}; MIR {inverted_ranks[label].mean():.3f}")

    evaluate_queries("speech")
    collection.words.describe(corpus.descriptions)
    evaluate_queries("metadata + speech")
    store_concept_terms(collection, names, lexicon.find_related_terms(names, WORD_MODEL))
    store_cross_validated_scores(collection, corpus)
    evaluate_queries("all")
    with collection.catalog.begin_write() as connection:
        for clip in corpus.clips.values():
            texts.store_texts(connection, clip.id, {texts.SPEECH: None})
    evaluate_queries("metadata", use_concepts=False)
    for clip in corpus.clips.values():
        collection.edit(clip.id, Details("", "", ()))
    evaluate_queries("concepts")
    store_concept_terms(collection, names, lexicon.find_related_terms(names, None))
    evaluate_queries("concepts, by their names only")
    if wordnet.WORDNET_DIRECTORY.is_dir():
        words = {word for query in queries for word in re.findall("[a-z]{3,}", query["query"])}
        for min_cosine in (0, 0.9):
            terms = wordnet.find_related_terms(names, sorted(words), min_cosine)
            store_concept_terms(collection, names, terms)
            evaluate_queries(f"concepts, by OS2 with cosines from {min_cosine}")
    for label, values in inverted_ranks.items():
        baseline = "concepts" if label.startswith("concepts,") else "all"
        if label != baseline:
            difference = format_confidence_interval(inverted_ranks[baseline] - values)
            print(f"{baseline} minus {label}: {difference}")


def find_rank(collection: Collection, query: Mapping[str, str], use_concepts: bool) -> float:
    """Return the rank of a query's expected reference, from 1, or infinity beyond `MAX_RANK`."""
    items = collection.find(query["query"], limit=MAX_RANK, concepts=use_concepts).items
    stems = [Path(item.name).stem for item in items]
    return stems.index(query["reference"]) + 1 if query["reference"] in stems else np.inf


def store_concept_terms(
    collection: Collection, names: Sequence[str], terms: Mapping[str, Mapping[str, float]]
) -> None:
    """Store a model without detectors, in which `terms` map query words to the concepts."""
    concept_records = tuple(Concept(name, 0, 0) for name in names)
    model = TrainedModel(Extractor(Features.PRETRAINED), False, b"", concept_records, terms)
    with collection.catalog.begin_write() as connection:
        concepts.replace_detectors(connection, model)


def store_cross_validated_scores(collection: Collection, corpus: LabelledCorpus) -> None:
    """Store each clip's concept scores, from detectors that were trained without it."""
    results = corpus.score_clips(TrainingOptions(), read_subjects(collection))
    with collection.catalog.begin_write() as connection:
        for number, (keyframes, scores) in results.items():
            concepts.store_keyframes(connection, number, MODEL_VERSION, keyframes)
            concepts.store_scores(connection, number, MODEL_VERSION, scores)


def main() -> None:
    measurements = {"concepts": measure_concepts, "items": measure_known_items}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("cache", type=Path)
    parser.add_argument("measurements", nargs="+", choices=measurements)
    args = parser.parse_args()
    source = DataDirectory(args.data)
    for name in args.measurements:
        with tempfile.TemporaryDirectory() as scratch:
            copy = DataDirectory(Path(scratch))
            shutil.copytree(source.proxies, copy.proxies)
            with closing(Catalog(build_sqlite_url(source.catalog))) as catalog:
                catalog.copy_to_file(copy.catalog)
            with Collection(copy.root, upkeep=False) as collection:
                measurements[name](collection, LabelledCorpus(collection, args.cache))


if __name__ == "__main__":
    main()
