"""Maps query terms to concepts by the cosine similarity of their text embeddings."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from cliptrace.core.arrays import Array
from cliptrace.core.pretrained import fetch_model_files, translate_load_errors
from cliptrace.text.terms import tokenize_query, tokenize_texts

# The minimum cosine of a word and a concept's name. Lower values add recall, and wrong concepts.
MIN_SIMILARITY = 0.55
MAX_WORDS = 100
_FILES = ("tokenizer.json", "onnx/model_quantized.onnx")
_BATCH_SIZE = 256


def find_related_terms(names: Sequence[str], model: str | None) -> dict[str, dict[str, float]]:
    """Return, for each concept in `names`, its related terms and their similarities.

    The terms of the concept's name have the similarity 1. If `model` is None, only the terms of the
    name are returned.
    """
    related: dict[str, dict[str, float]] = {name: {} for name in names}
    if model is not None:
        encoder = _load_encoder(model)
        for name in names:
            similarities = encoder.vectors @ encoder.embed_texts([name])[0]
            word_indices = np.argsort(similarities)[-MAX_WORDS:]
            word_indices = word_indices[similarities[word_indices] >= MIN_SIMILARITY]
            stems = tokenize_texts(encoder.words[index] for index in word_indices)
            for terms, similarity in zip(stems, similarities[word_indices].tolist(), strict=True):
                related[name].update(dict.fromkeys(terms, round(min(similarity, 1.0), 3)))
    return {name: related[name] | dict.fromkeys(tokenize_query(name), 1.0) for name in names}


def fetch_model(model: str) -> Path:
    """Return the directory of a word model, downloading its files if necessary."""
    return fetch_model_files(model, _FILES)


class _Encoder:
    """A sentence encoder on ONNX Runtime, with an embedding of each whole word it knows."""

    def __init__(self, model: str) -> None:
        import onnxruntime

        directory = fetch_model(model)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        with translate_load_errors(model):
            self._tokenizer = _load_tokenizer(directory / _FILES[0])
            self._session = onnxruntime.InferenceSession(directory / _FILES[1], options)
        self.words = sorted(
            word for word in self._tokenizer.get_vocab() if word.isalpha() and len(word) > 2
        )
        starts = range(0, len(self.words), _BATCH_SIZE)
        self.vectors = np.concatenate(
            [self.embed_texts(self.words[start : start + _BATCH_SIZE]) for start in starts]
        )

    def embed_texts(self, texts: Sequence[str]) -> Array:
        """Return the (n, d) L2-normalized mean token embeddings of `texts`."""
        encodings = self._tokenizer.encode_batch(texts)
        ids = np.array([item.ids for item in encodings], np.int64)
        mask = np.array([item.attention_mask for item in encodings], np.int64)
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        model_inputs = {item.name: inputs[item.name] for item in self._session.get_inputs()}
        sums = (self._session.run(None, model_inputs)[0] * mask[..., None].astype(np.float32)).sum(
            1
        )
        result: Array = sums / np.linalg.norm(sums, axis=1, keepdims=True)
        return result


def _load_tokenizer(path: Path) -> Any:
    """Load the tokenizer at `path`, configured to pad a batch to its longest text.

    Both APIs of the `tokenizers` package are supported: the `concepts` extra alone resolves to 1.x,
    but faster-whisper, in the `speech` extra, requires 0.x.
    """
    import tokenizers

    tokenizer: Any = tokenizers.Tokenizer.from_file(str(path))
    if hasattr(tokenizer, "compile"):
        tokenizer.padding = tokenizers.Padding()
        return tokenizer.compile()
    tokenizer.enable_padding()
    return tokenizer


@lru_cache(maxsize=1)
def _load_encoder(model: str) -> _Encoder:
    """Return the text encoder for `model`.

    The most recent encoder is cached, because constructing an encoder embeds its whole vocabulary.
    """
    return _Encoder(model)
