"""Imports sidecar files: the subtitles and metadata in the directory of an indexed video."""

import os
import re
import unicodedata
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from cliptrace.catalog import references, texts
from cliptrace.catalog.database import Catalog
from cliptrace.core.errors import CliptraceError, NotFoundError
from cliptrace.core.names import escape_for_storage
from cliptrace.core.records import Added
from cliptrace.storage.inputs import MEDIA_SUFFIXES, inspect_input, translate_read_error
from cliptrace.text import metadata, subtitles
from cliptrace.text.records import Text

# A qualifier between the video's stem and the suffix, as in film.pt-BR.forced.srt.
_QUALIFIER = re.compile(r"\.[a-z][\w-]*$")
_MAX_QUALIFIERS = 2


class SidecarImporter:
    """Imports the sidecars of one ingest. It lists each directory once, and reads changed files."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._listings: dict[Path, tuple[Path, dict[str, list[str]]]] = {}

    def import_sidecars(self, added: Added) -> Added:
        """Store the sidecar texts of `added`, and return a copy with new details and warnings.

        An unreadable sidecar adds a warning, and its previously stored text is kept.
        """
        if added.path.parent not in self._listings:
            directory = added.path.parent.resolve()
            self._listings[added.path.parent] = directory, _list_sidecars_by_stem(directory)
        directory, by_stem = self._listings[added.path.parent]
        names = by_stem.get(_normalize_name(added.path.stem), [])
        with self._catalog.begin_read() as connection:
            stored_origins = texts.read_sidecar_origins(connection, added.reference.id)
        if not names and not stored_origins:
            return added
        video_path = os.fsencode(directory / added.path.name)
        present = {escape_for_storage(str(directory / name)): directory / name for name in names}
        changes: dict[str, Text | None] = {
            source: None
            for source, origin in stored_origins.items()
            if source not in present and _is_sidecar_superseded(origin, video_path, bool(present))
        }
        origins, warnings = {}, list(added.warnings)
        for source, path in present.items():
            try:
                origins[source] = texts.SidecarOrigin(
                    video_path, inspect_input(path).stat_signature
                )
                if origins[source] != stored_origins.get(source):
                    changes[source] = read_sidecar(path)
            except CliptraceError as error:
                warnings.append(f"{escape_for_storage(path.name)} was not read. {error}")
        reference = added.reference
        if changes:
            # The reference may have been deleted since it was added.
            with suppress(NotFoundError), self._catalog.begin_write() as connection:
                texts.store_texts(connection, reference.id, changes, origins)
                reference = references.get_reference(connection, reference.id)
        return replace(added, reference=reference, warnings=tuple(warnings))


def read_sidecar(path: Path) -> Text:
    """Parse the file at `path` as metadata or as subtitles, by its suffix, and return its text."""
    is_info = path.name.lower().endswith(metadata.INFO_SUFFIX)
    try:
        with path.open("rb") as file:
            content = file.read((metadata.MAX_INFO_BYTES if is_info else subtitles.MAX_BYTES) + 1)
    except OSError as error:
        raise translate_read_error(error) from error
    return metadata.parse_info(content) if is_info else subtitles.parse_subtitles(content)


def _is_sidecar_superseded(
    origin: texts.SidecarOrigin, video_path: bytes, has_sidecars: bool
) -> bool:
    """Return whether to delete the stored text of a sidecar absent from `video_path`.

    Return True if `origin.video_path` equals `video_path`, which means the sidecar was removed.
    Also return True if `has_sidecars` and `origin.video_path` no longer exists, which means the
    video was moved with its sidecars.
    """
    return origin.video_path == video_path or (
        has_sidecars and not Path(os.fsdecode(origin.video_path)).exists()
    )


def _normalize_name(name: str) -> str:
    return unicodedata.normalize("NFC", name).lower()


def _list_sidecars_by_stem(directory: Path) -> dict[str, list[str]]:
    """Return the names of the sidecars in `directory`, by the normalized stem of their video."""
    try:
        names = {name: _normalize_name(name) for name in sorted(os.listdir(directory))}  # noqa: PTH208
    except OSError:  # A file may be readable in a directory that is not.
        return {}
    splits = (key.rpartition(".") for key in names.values())
    video_stems = {stem for stem, dot, suffix in splits if dot + suffix in MEDIA_SUFFIXES}
    by_stem = defaultdict(list)
    for name, key in names.items():
        for suffix in (*subtitles.SUFFIXES, metadata.INFO_SUFFIX):
            if key.endswith(suffix):
                stems = [key.removesuffix(suffix)]
                for _ in range(_MAX_QUALIFIERS):
                    stems.append(_QUALIFIER.sub("", stems[-1]))
                by_stem[next((stem for stem in stems if stem in video_stems), stems[0])].append(
                    name
                )
    return by_stem
