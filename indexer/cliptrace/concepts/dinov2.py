"""Runs the DINOv2 vision transformer in NumPy, from its published weights.

Matrix products dominate the run time, so NumPy's BLAS is sufficient.
"""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np
from safetensors.numpy import load_file

from cliptrace.core.arrays import Array
from cliptrace.core.errors import ModelUnavailableError
from cliptrace.core.pretrained import fetch_model_files, translate_load_errors

# The approximate number of patches per frame, such as 16 x 9. Run time is proportional to it.
PATCH_COUNT = 144
# ImageNet's RGB mean and standard deviation, with which the model was trained.
_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


@dataclass(frozen=True)
class Dinov2:
    """A DINOv2 model: its hyperparameters, and its float32 `weights` by Transformers name."""

    weights: Mapping[str, Array]
    layer_count: int
    head_count: int
    patch_pixels: int
    epsilon: float

    def embed_frame(self, rgb: Array) -> Array:
        """Return the class token and mean patch token of uint8 (h, w, 3) `rgb`, as one vector.

        Each half is L2-normalized.
        """
        tokens = self._embed_patches(rgb)
        for index in range(self.layer_count):
            name = f"encoder.layer.{index}"
            attended = self._apply_attention(
                self._apply_layer_norm(tokens, f"{name}.norm1"), f"{name}.attention"
            )
            tokens += attended * self.weights[f"{name}.layer_scale1.lambda1"]
            hidden = _apply_gelu(
                self._apply_linear(
                    self._apply_layer_norm(tokens, f"{name}.norm2"), f"{name}.mlp.fc1"
                )
            )
            mlp_output = self._apply_linear(hidden, f"{name}.mlp.fc2")
            tokens += mlp_output * self.weights[f"{name}.layer_scale2.lambda1"]
        tokens = self._apply_layer_norm(tokens, "layernorm")
        parts = tokens[0], tokens[1:].mean(0)
        return np.concatenate([part / np.linalg.norm(part) for part in parts])

    def _embed_patches(self, rgb: Array) -> Array:
        """Return the (1 + patches, d) class and patch tokens of `rgb`, with position embeddings."""
        side = self.patch_pixels
        rows = min(max(round(math.sqrt(PATCH_COUNT * rgb.shape[0] / rgb.shape[1])), 1), PATCH_COUNT)
        columns = round(PATCH_COUNT / rows)
        scaled = cv2.resize(rgb, (columns * side, rows * side), interpolation=cv2.INTER_AREA)
        pixels = ((scaled / 255 - _MEAN) / _DEVIATION).astype(np.float32)
        patches = pixels.reshape(rows, side, columns, side, 3).transpose(0, 2, 4, 1, 3)
        tokens = self._apply_linear(
            patches.reshape(rows * columns, -1), "embeddings.patch_embeddings.projection"
        )
        positions = self.weights["embeddings.position_embeddings"][0]
        grid = positions[1:].T.reshape(positions.shape[1], math.isqrt(len(positions) - 1), -1)
        resized = [
            cv2.resize(channel, (columns, rows), interpolation=cv2.INTER_CUBIC) for channel in grid
        ]
        tokens += np.reshape(resized, (len(grid), -1)).T
        return np.concatenate([self.weights["embeddings.cls_token"][0] + positions[:1], tokens])

    def _apply_attention(self, tokens: Array, name: str) -> Array:
        """Return the output of the multi-head self-attention block `name` for (n, d) `tokens`."""
        query, key, value = (
            self._apply_linear(tokens, f"{name}.attention.{part}")
            .reshape(len(tokens), self.head_count, -1)
            .transpose(1, 0, 2)
            for part in ("query", "key", "value")
        )
        logits = query @ key.transpose(0, 2, 1) / math.sqrt(query.shape[2])
        attention = np.exp(logits - logits.max(2, keepdims=True))
        weighted_values = attention @ value / attention.sum(2, keepdims=True)
        return self._apply_linear(
            weighted_values.transpose(1, 0, 2).reshape(tokens.shape), f"{name}.output.dense"
        )

    def _apply_linear(self, tokens: Array, name: str) -> Array:
        """Return the output of the linear layer `name` for (n, d) `tokens`."""
        weight = self.weights[f"{name}.weight"]
        result: Array = tokens @ weight.reshape(len(weight), -1).T + self.weights[f"{name}.bias"]
        return result

    def _apply_layer_norm(self, tokens: Array, name: str) -> Array:
        """Return the output of the layer normalization `name` for (n, d) `tokens`."""
        centered = tokens - tokens.mean(1, keepdims=True)
        normalized = centered / np.sqrt(np.square(centered).mean(1, keepdims=True) + self.epsilon)
        result: Array = normalized * self.weights[f"{name}.weight"] + self.weights[f"{name}.bias"]
        return result


@lru_cache(maxsize=1)
def load_model(model: str) -> Dinov2:
    """Return the small, base or large DINOv2 `model`, loaded from files in Transformers' format."""
    directory = fetch_model_files(model, ["config.json", "model.safetensors"])
    with translate_load_errors(model):
        config = json.loads((directory / "config.json").read_bytes())
        if config["model_type"] == "dinov2" and not config["use_swiglu_ffn"]:
            arrays = load_file(directory / "model.safetensors")
            return Dinov2(
                {name: np.asarray(array, np.float32) for name, array in arrays.items()},
                config["num_hidden_layers"],
                config["num_attention_heads"],
                config["patch_size"],
                config["layer_norm_eps"],
            )
    raise ModelUnavailableError(f"{model} is not a small, base or large DINOv2 model.")


def _apply_gelu(values: Array) -> Array:
    """Return the tanh approximation of GELU, which is within 0.0005 of the exact function."""
    inner = values * (0.7978846 + 0.0356774 * np.square(values))
    result: Array = 0.5 * values * (1 + np.tanh(inner))
    return result
