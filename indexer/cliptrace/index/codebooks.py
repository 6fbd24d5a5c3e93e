"""The codebooks of a model, and its file format: one .npz archive without pickled objects."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from cliptrace.core.arrays import Array
from cliptrace.core.errors import DamagedDataError, raise_if_resource_exhausted


@dataclass(frozen=True, eq=False)
class Codebook:
    """The parameters that quantize one modality's descriptors. All arrays are float32.

    A descriptor is projected to a vector by `(descriptor - mean) @ projection`. The vector's word
    selects one of the `centroids` (2, k, h) for each of its first two subvectors of h dimensions,
    so there are k * k words. Its code encodes the residual.
    """

    mean: Array
    projection: Array
    centroids: Array


@dataclass(frozen=True, eq=False)
class VisualCodebook(Codebook):
    """Hamming Embedding: bit i is set if `(residual @ rotation)[i]` exceeds `medians[i]`.

    Mirroring a frame multiplies a vector by `mirror`, which is 1 on the word's first subvector
    and -1 on its second. The second subvector's centroids come in opposite pairs, so the word of
    a mirror image differs only in its lowest bit, and needs no separate assignment.
    """

    rotation: Array
    medians: Array
    mirror: Array


@dataclass(frozen=True, eq=False)
class AudioCodebook(Codebook):
    """IVFADC: `subquantizers` (8, 256, d / 8) are the product quantizer of the residuals."""

    subquantizers: Array


@dataclass(frozen=True, eq=False)
class Model:
    """The codebooks of both modalities."""

    visual: VisualCodebook
    audio: AudioCodebook


def save_model(model: Model, path: Path) -> None:
    """Write `model` to `path` as float32 arrays. Their names are part of the file format."""
    arrays = {
        "visual.mean": model.visual.mean,
        "visual.projection": model.visual.projection,
        "visual.centroids": model.visual.centroids,
        "visual.rotation": model.visual.rotation,
        "visual.medians": model.visual.medians,
        "visual.mirror": model.visual.mirror,
        "audio.mean": model.audio.mean,
        "audio.projection": model.audio.projection,
        "audio.centroids": model.audio.centroids,
        "audio.subquantizers": model.audio.subquantizers,
    }
    float32_arrays: dict[str, Any] = {
        name: np.ascontiguousarray(array, np.float32) for name, array in arrays.items()
    }
    with path.open("wb") as file:
        np.savez(file, **float32_arrays)


def load_model(path: Path) -> Model:
    """Return the model at `path`, from a cache if the file has not changed.

    Raises `DamagedDataError` if the file is missing or is not a model.
    """
    try:
        return _read_model(path, path.stat().st_mtime_ns)
    except (OSError, KeyError, ValueError, EOFError, TypeError, BadZipFile) as error:
        if isinstance(error, OSError):
            raise_if_resource_exhausted(error)
        raise DamagedDataError("The model file is missing or is not a cliptrace model.") from error


@lru_cache(maxsize=2)
def _read_model(path: Path, _modified_ns: int) -> Model:
    """Read the model at `path`. `_modified_ns` is only part of the cache key."""
    with np.load(path) as arrays:
        visual = VisualCodebook(
            mean=arrays["visual.mean"],
            projection=arrays["visual.projection"],
            centroids=arrays["visual.centroids"],
            rotation=arrays["visual.rotation"],
            medians=arrays["visual.medians"],
            mirror=arrays["visual.mirror"],
        )
        audio = AudioCodebook(
            mean=arrays["audio.mean"],
            projection=arrays["audio.projection"],
            centroids=arrays["audio.centroids"],
            subquantizers=arrays["audio.subquantizers"],
        )
    return Model(visual, audio)
