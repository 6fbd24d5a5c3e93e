"""The paper's mapping from words to concepts, as a baseline: OS2 over WordNet's nouns."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from cliptrace.core.arrays import Array
from cliptrace.text.terms import tokenize_query

# The directory of Debian's package wordnet-base.
WORDNET_DIRECTORY = Path("/usr/share/wordnet")
# The noun and sense index of each concept that is not the first sense of its own name.
SENSE_OVERRIDES = {
    "cartoon": ("cartoon", 1),
    "indoor": ("room", 0),
    "leaves": ("leaf", 0),
    "outdoor": ("outdoors", 0),
    "stage": ("stage", 2),
    "water": ("water", 1),
    "writing": ("writing", 3),
}


def find_related_terms(
    concept_names: Sequence[str], words: Sequence[str], min_cosine: float
) -> dict[str, dict[str, float]]:
    """Return, for each concept, the terms of `words` that reach `min_cosine`, with their cosines.

    The cosines are taken in the orthogonal space that the concepts span.
    """
    senses = _load_senses()
    nouns = [SENSE_OVERRIDES.get(name, (name.replace(" ", "_"), 0)) for name in concept_names]
    basis = [senses[noun][sense_index] for noun, sense_index in nouns]
    values, vectors = np.linalg.eigh(
        [[_compute_wu_palmer_similarity(a, b) for a in basis] for b in basis]
    )
    axes = vectors[:, values > 1e-6] / np.sqrt(values[values > 1e-6])

    def embed_synset(synset: str) -> Array:
        vector = np.array([_compute_wu_palmer_similarity(synset, other) for other in basis]) @ axes
        return vector / np.linalg.norm(vector)

    concept_vectors = np.array([embed_synset(synset) for synset in basis])
    terms: dict[str, dict[str, float]] = {name: {} for name in concept_names}
    for word in words:
        forms = (word, word.removesuffix("s"), word.removesuffix("es"))
        if synsets := next((senses[form] for form in forms if form in senses), None):
            cosines = concept_vectors @ embed_synset(synsets[0])
            for name, cosine in zip(concept_names, cosines, strict=True):
                if cosine >= min_cosine:
                    terms[name].update(dict.fromkeys(tokenize_query(word), float(cosine)))
    return {name: terms[name] | dict.fromkeys(tokenize_query(name), 1.0) for name in concept_names}


def _read_records(file_name: str) -> list[list[str]]:
    """Return the fields of each record in a WordNet file, without its gloss."""
    lines = (WORDNET_DIRECTORY / file_name).read_text().splitlines()
    return [line.partition("|")[0].split() for line in lines if not line.startswith(" ")]


@cache
def _load_senses() -> dict[str, list[str]]:
    """Return each noun's synset offsets, most frequent first."""
    return {fields[0]: fields[-int(fields[2]) :] for fields in _read_records("index.noun")}


@cache
def _load_hypernyms() -> dict[str, str | None]:
    """Return each noun synset's first hypernym, or None for a root."""
    return {
        fields[0]: next((fields[i + 1] for i, f in enumerate(fields) if f in ("@", "@i")), None)
        for fields in _read_records("data.noun")
    }


@cache
def _find_ancestors(synset: str | None) -> frozenset[str]:
    """Return `synset` and all its hypernyms."""
    return frozenset() if synset is None else _find_ancestors(_load_hypernyms()[synset]) | {synset}


def _compute_wu_palmer_similarity(first: str, second: str) -> float:
    """Return the Wu-Palmer similarity of two synsets, from 0 to 1."""
    first_path, second_path = _find_ancestors(first), _find_ancestors(second)
    return 2 * len(first_path & second_path) / (len(first_path) + len(second_path))
