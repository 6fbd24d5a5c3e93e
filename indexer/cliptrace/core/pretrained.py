"""Locates pretrained models, on Hugging Face or in a directory, and the extras that run them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from cliptrace.core.errors import CliptraceError, ModelUnavailableError

_MODULES_BY_EXTRA = {
    "speech": ("faster_whisper", "safetensors"),
    "concepts": ("sklearn", "onnxruntime", "safetensors", "tokenizers", "huggingface_hub"),
}


def require_extra(extra: str) -> None:
    """Raise `ModelUnavailableError` unless the modules of `extra` are installed.

    The check does not import the modules.
    """
    if not all(map(find_spec, _MODULES_BY_EXTRA[extra])):
        raise ModelUnavailableError(f"This requires an extra: pip install 'cliptrace[{extra}]'.")


def resolve_model_name(model: str) -> str:
    """Return the absolute path of `model` if it is a directory, and otherwise `model` unchanged.

    An absolute path identifies the same directory in every process.
    """
    return str(Path(model).resolve()) if Path(model).is_dir() else model


def fetch_model_files(model: str, files: Sequence[str]) -> Path:
    """Return the directory that contains the `files` of `model`, a directory or a hub name.

    Downloads only the files that are not in the hub's cache. Raises `ModelUnavailableError`.
    """
    if (directory := Path(model)).is_dir():
        if missing := [name for name in files if not (directory / name).is_file()]:
            raise ModelUnavailableError(f"The model directory has no {missing[0]}.")
        return directory
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import HFValidationError, RepositoryNotFoundError
    from huggingface_hub.utils import disable_progress_bars

    try:
        paths = [try_to_load_from_cache(model, name) for name in files]
        if not all(isinstance(path, str) for path in paths):
            with disable_progress_bars():
                paths = [hf_hub_download(model, name) for name in files]
    except (HFValidationError, RepositoryNotFoundError) as error:
        raise ModelUnavailableError(
            f"{model} is neither a directory nor an accessible model on Hugging Face."
        ) from error
    except Exception as error:  # The hub, its HTTP client and Xet share no exception class.
        raise ModelUnavailableError(
            f"Cannot download {model} from Hugging Face: {_describe_error(error)}. Check the name, "
            "the connection and the cache (HF_HOME), then try again, or give a model directory."
        ) from error
    return Path(str(paths[0])).parents[files[0].count("/")]


@contextmanager
def translate_load_errors(model: str) -> Iterator[None]:
    """Raise `ModelUnavailableError` where a library fails to load the files of `model`."""
    try:
        yield
    except (CliptraceError, MemoryError):
        raise
    except Exception as error:  # tokenizers and ONNX Runtime raise no narrower class.
        raise ModelUnavailableError(
            f"Cannot load {model} ({type(error).__name__}: {error}). If its files are incomplete, "
            "copy them again, or delete them from the cache (HF_HOME) to download them again."
        ) from error


def _describe_error(error: Exception) -> str:
    """Return the cause of `error` without its message, which may contain a signed URL."""
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    if (response := getattr(error, "response", None)) is not None:
        return f"HTTP {response.status_code}"
    return f"the transfer failed ({type(error).__name__})"
