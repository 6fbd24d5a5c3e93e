"""Converts published Whisper weights to CTranslate2's format, without PyTorch."""

import json
import shutil
import tempfile
from collections.abc import Mapping
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
from ctranslate2.specs import WhisperSpec
from huggingface_hub import cached_assets_path
from safetensors.numpy import load_file
from tokenizers import Tokenizer

from cliptrace.core.arrays import Array
from cliptrace.core.errors import ModelUnavailableError
from cliptrace.core.pretrained import fetch_model_files

_COPIED_FILES = ("tokenizer.json", "preprocessor_config.json")
_SOURCE_FILES = ("model.safetensors", "config.json", "generation_config.json", *_COPIED_FILES)
_TIMESTAMP_STEP_S = 0.02


def get_converted_model(model: str) -> Path:
    """Return the directory of `model` in CTranslate2's format, converting it on first use.

    Conversions are kept in Hugging Face's asset cache.
    """
    if (Path(model) / "model.bin").is_file():
        return fetch_model_files(model, ["model.bin", "tokenizer.json"])
    source_directory = fetch_model_files(model, _SOURCE_FILES)
    weights_path = (source_directory / _SOURCE_FILES[0]).resolve()
    cache_key = sha256(
        bytes(weights_path) + str(weights_path.stat().st_mtime_ns).encode()
    ).hexdigest()
    output_directory = Path(cached_assets_path("cliptrace", "whisper"), cache_key)
    if not output_directory.is_dir():
        with tempfile.TemporaryDirectory(dir=output_directory.parent) as temporary_directory:
            (staging_directory := Path(temporary_directory) / "model").mkdir()
            try:
                _convert_model(source_directory, staging_directory)
            except KeyError as error:
                raise ModelUnavailableError(f"{model} is not a Whisper model.") from error
            try:
                staging_directory.rename(output_directory)
            except OSError:
                if (
                    not output_directory.is_dir()
                ):  # If it exists, another process converted it first.
                    raise
    return output_directory


def _convert_model(source_directory: Path, output_directory: Path) -> None:
    """Write the Transformers model in `source_directory` to `output_directory`, as int8."""
    config, generation = (
        json.loads((source_directory / name).read_bytes()) for name in _SOURCE_FILES[1:3]
    )
    spec = WhisperSpec(
        config["encoder_layers"],
        config["encoder_attention_heads"],
        config["decoder_layers"],
        config["decoder_attention_heads"],
    )
    _WeightMapper(load_file(source_directory / _SOURCE_FILES[0])).fill_spec(spec)
    spec.config.suppress_ids = generation["suppress_tokens"]
    spec.config.suppress_ids_begin = generation["begin_suppress_tokens"]
    spec.config.alignment_heads = generation["alignment_heads"]
    spec.config.lang_ids = sorted(generation.get("lang_to_id", {}).values())
    token_ids = Tokenizer.from_file(str(source_directory / "tokenizer.json")).get_vocab()
    tokens = sorted(token_ids, key=token_ids.__getitem__)
    timestamp_steps = range(config["vocab_size"] - len(tokens))
    spec.register_vocabulary(
        tokens + [f"<|{_TIMESTAMP_STEP_S * step:.2f}|>" for step in timestamp_steps]
    )
    spec.validate()
    spec.optimize(quantization="int8")
    spec.save(str(output_directory))
    for name in _COPIED_FILES:
        shutil.copyfile(source_directory / name, output_directory / name)


class _WeightMapper:
    """Copies arrays, keyed by their Transformers names, into a CTranslate2 model specification."""

    def __init__(self, arrays: Mapping[str, Array]) -> None:
        self._arrays = {name.removeprefix("model."): array for name, array in arrays.items()}

    def fill_spec(self, spec: Any) -> None:
        """Set all encoder and decoder weights of the `WhisperSpec` `spec`."""
        self._fill_linear(spec.encoder.conv1, "encoder.conv1")
        self._fill_linear(spec.encoder.conv2, "encoder.conv2")
        embeddings = self._arrays["decoder.embed_tokens.weight"]
        spec.decoder.embeddings.weight = spec.decoder.projection.weight = embeddings
        for side, stack in (("encoder", spec.encoder), ("decoder", spec.decoder)):
            stack.position_encodings.encodings = self._arrays[f"{side}.embed_positions.weight"]
            self._fill_layer_norm(stack.layer_norm, f"{side}.layer_norm")
            for index, layer in enumerate(stack.layer):
                name = f"{side}.layers.{index}"
                self._fill_attention(layer.self_attention, f"{name}.self_attn", ["qkv"])
                if side == "decoder":
                    self._fill_attention(layer.attention, f"{name}.encoder_attn", ["q", "kv"])
                self._fill_layer_norm(layer.ffn.layer_norm, f"{name}.final_layer_norm")
                self._fill_linear(layer.ffn.linear_0, f"{name}.fc1")
                self._fill_linear(layer.ffn.linear_1, f"{name}.fc2")

    def _fill_attention(self, spec: Any, name: str, groups: list[str]) -> None:
        """Set the weights of attention block `name`. Each of `groups` lists projections to fuse."""
        for linear, group in zip(spec.linear, [*groups, ["out"]], strict=True):
            self._fill_linear(linear, *(f"{name}.{part}_proj" for part in group))
        self._fill_layer_norm(spec.layer_norm, f"{name}_layer_norm")

    def _fill_linear(self, spec: Any, *names: str) -> None:
        """Set `spec` to the concatenation of the linear layers `names`, which have the same input.

        Whisper's key projections have no bias, and get zeros.
        """
        weights = [self._arrays[f"{name}.weight"] for name in names]
        zero_bias = np.zeros(len(weights[0]), weights[0].dtype)
        spec.weight = np.concatenate(weights)
        spec.bias = np.concatenate([self._arrays.get(f"{name}.bias", zero_bias) for name in names])

    def _fill_layer_norm(self, spec: Any, name: str) -> None:
        """Set the scale and offset of `spec` from the layer normalization `name`."""
        spec.gamma, spec.beta = self._arrays[f"{name}.weight"], self._arrays[f"{name}.bias"]
