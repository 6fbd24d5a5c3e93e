"""Finds the media files among the paths that a user specifies."""

import os
import stat
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from cliptrace.core.errors import (
    CliptraceError,
    NotFoundError,
    UnreadableMediaError,
    raise_if_resource_exhausted,
)
from cliptrace.core.image_formats import inspect_image
from cliptrace.core.records import Failure
from cliptrace.storage.data_directory import DataDirectory

StrPath = str | os.PathLike[str]


def _parse_suffixes(names: str) -> frozenset[str]:
    """Return the space-separated extensions in `names`, each with a leading dot."""
    return frozenset(f".{name}" for name in names.split())


MEDIA_SUFFIXES = _parse_suffixes(
    "3g2 3gp aac ac3 aif aiff amr asf avi caf divx dv eac3 f4v flac flv gif h264 h265 hevc m2t "
    "m2ts m2v m4a m4b m4v mka mkv mov mp2 mp3 mp4 mpeg mpg mts mxf oga ogg ogv opus qt rm rmvb "
    "ts vob w64 wav webm wma wmv y4m"
)
# In a directory these count as video only if they hold an animation or a motion photo.
_IMAGE_SUFFIXES = _parse_suffixes("apng avif avifs gif heic heics heif jpeg jpg png webp")
# Subtitles, documents, other images, playlists, archives and incomplete downloads.
_NON_MEDIA_SUFFIXES = _parse_suffixes(
    "ass idx lrc sbv smi srt ssa sub sup ttml vtt "
    "csv db doc docx htm html ini json log md nfo odt pdf rtf tsv txt url xls xlsx xml xmp yaml "
    "bmp ico psd svg thm tif tiff "
    "cue m3u m3u8 pls 7z gz rar tar zip crdownload part"
)
# The trash, thumbnail and recovery directories of Windows, NAS devices and Linux. A deleted file
# must not be reported as a duplicate.
_SYSTEM_DIRECTORIES = frozenset(
    {"$recycle.bin", "#recycle", "@recycle", "@eadir", "system volume information", "lost+found"}
)


@dataclass(frozen=True)
class InputFile:
    """A readable regular file.

    `stat_signature` changes whenever the content may have changed. `has_unknown_suffix` marks a
    file that was found in a directory and whose suffix does not identify its type: it is tried, but
    is not a failure if it is not media.
    """

    path: Path
    size_bytes: int
    stat_signature: str
    has_unknown_suffix: bool = False

    def list_failures(self, error: CliptraceError) -> list[Failure]:
        """Return a list with the `Failure` for `error`.

        The list is empty if the file has an unknown suffix and `error` is an
        `UnreadableMediaError`.
        """
        is_not_media = self.has_unknown_suffix and isinstance(error, UnreadableMediaError)
        return [] if is_not_media else [Failure(self.path, error)]


def inspect_input(path: StrPath, *, has_unknown_suffix: bool = False) -> InputFile:
    """Return the `InputFile` for `path`. Raise unless it is a readable regular file."""
    path = Path(path)
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise UnreadableMediaError("The path is not a regular file.")
        path.open("rb").close()
    except OSError as error:
        raise translate_read_error(error) from error
    stat_signature = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    return InputFile(path, status.st_size, stat_signature, has_unknown_suffix)


def translate_read_error(error: OSError) -> CliptraceError:
    """Convert the `OSError` from reading an input file to a `CliptraceError`.

    Raise instead if `error` reports an exhausted system resource.
    """
    raise_if_resource_exhausted(error)
    if isinstance(error, FileNotFoundError):
        return NotFoundError("There is no such file or directory.")
    return UnreadableMediaError(f"The file cannot be read: {error.strerror}.")


def find_inputs(paths: StrPath | Iterable[StrPath]) -> Iterator[InputFile | Failure]:
    """Yield each file under `paths` once, in the order given, and by name within a directory.

    A file that is listed explicitly is always yielded. In a directory, known non-media files, still
    images, and hidden, trash and data directories are skipped. An unreadable path yields a
    `Failure`.
    """
    visited: set[Path] = set()
    for path in [paths] if isinstance(paths, str | os.PathLike) else paths:
        yield from _walk_path(Path(path), visited, is_explicit=True)


def gather_inputs(paths: StrPath | Iterable[StrPath]) -> tuple[list[InputFile], list[Failure]]:
    """Return the results of `find_inputs` as separate lists of inputs and failures."""
    results = list(find_inputs(paths))
    inputs = [result for result in results if isinstance(result, InputFile)]
    return inputs, [result for result in results if isinstance(result, Failure)]


def _walk_path(
    path: Path, visited: set[Path], *, is_explicit: bool
) -> Iterator[InputFile | Failure]:
    """Yield the inputs and failures under `path`, skipping and extending the set `visited`."""
    suffix = path.suffix.lower()
    has_unknown_suffix = (
        not is_explicit and suffix not in MEDIA_SUFFIXES and suffix not in _IMAGE_SUFFIXES
    )
    try:
        is_directory = path.is_dir()
        if not is_explicit and _is_ignored(path, is_directory):
            return
        # A directory is walked once whatever links to it, which also breaks symlink cycles. A
        # symlink to a file counts as a separate path.
        identity = path.resolve() if is_directory else path.parent.resolve() / path.name
        if identity in visited:
            return
        visited.add(identity)
        children = sorted(path.iterdir()) if is_directory else []
    except OSError as error:
        yield Failure(path, translate_read_error(error))
        return
    for child in children:
        yield from _walk_path(child, visited, is_explicit=False)
    if not is_directory:
        try:
            yield inspect_input(path, has_unknown_suffix=has_unknown_suffix)
        except (NotFoundError, UnreadableMediaError) as error:
            if not has_unknown_suffix:
                yield Failure(path, error)


def _is_ignored(path: Path, is_directory: bool) -> bool:
    """Return whether a directory walk skips `path`."""
    if is_directory:
        if path.name.startswith(".") or path.name.lower() in _SYSTEM_DIRECTORIES:
            return True
        layout = DataDirectory(path)
        return layout.segments.is_dir() and layout.proxies.is_dir()
    # On other file systems, macOS stores a file's attributes in an AppleDouble file, "._NAME".
    if path.name.startswith("._") or path.suffix.lower() in _NON_MEDIA_SUFFIXES:
        return True
    return path.suffix.lower() in _IMAGE_SUFFIXES and not _is_video_candidate(path)


def _is_video_candidate(path: Path) -> bool:
    """Return whether a file with an image suffix contains video.

    If its header cannot be read or recognized, the suffix decides.
    """
    image = None
    try:
        if path.is_file():
            with path.open("rb") as file:
                image = inspect_image(file)
    except OSError as error:
        raise_if_resource_exhausted(error)
    return image.has_video if image else path.suffix.lower() in MEDIA_SUFFIXES
