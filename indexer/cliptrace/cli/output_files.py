"""Validates and writes the output files of commands."""

import os
from pathlib import Path

from cliptrace.core.errors import InvalidInputError

HTML_SUFFIXES = (".html", ".htm")


def check_suffix(path: Path | None, *suffixes: str) -> None:
    """Raise `InvalidInputError` unless `path` is None or ends in one of `suffixes`.

    With another format's suffix, the file would be opened by the wrong application.
    """
    if path and path.suffix.lower() not in suffixes:
        raise InvalidInputError(f"The name {path} must end in {suffixes[0]}, which is its format.")


def check_output_paths(*paths: Path | None) -> None:
    """Raise `InvalidInputError` unless `paths` are writable, distinct, non-media paths.

    None values are ignored. Validating `paths` before processing starts prevents a late write
    failure. Rejecting `MEDIA_SUFFIXES` prevents a mistyped command from overwriting a video.
    """
    from cliptrace.storage.inputs import MEDIA_SUFFIXES

    output_paths = [path for path in paths if path]
    for path in output_paths:
        if path.suffix.lower() in MEDIA_SUFFIXES:
            raise InvalidInputError(f"Cannot write {path}: {path.suffix} is a media file suffix.")
        if not path.parent.is_dir():
            raise InvalidInputError(f"Cannot write {path}: there is no directory {path.parent}.")
        if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
            raise InvalidInputError(f"Cannot write {path}: it is a directory, or is not writable.")
    if len({path.resolve() for path in output_paths}) < len(output_paths):
        listing = ", ".join(map(str, output_paths))
        raise InvalidInputError(f"The output paths must be different files: {listing}.")


def write_output(path: Path, text: str) -> None:
    """Write `text` to `path` in UTF-8, without newline translation."""
    path.write_text(text, encoding="utf-8", newline="")
