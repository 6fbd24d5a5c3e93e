"""Resolves an id, a file name, a stem or a path to a reference id."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Callable
from pathlib import PurePosixPath

from sqlalchemy import Connection, select

from cliptrace.catalog.tables import references, sources
from cliptrace.core.errors import InvalidInputError, NotFoundError

# A path's components, and the id of its reference.
_Entry = tuple[tuple[str, ...], str]


class _SuffixTrie:
    """A trie of paths, last component first. A node builds its children on first use."""

    def __init__(self, entries: list[_Entry], normalize: Callable[[str], str]) -> None:
        self._reference_ids = {reference_id for _, reference_id in entries}
        self._entries, self._normalize = entries, normalize
        self._children: dict[str, _SuffixTrie] | None = None

    def find_ids(self, parts: tuple[str, ...]) -> set[str]:
        """Return the ids of the references that have a path ending in `parts`."""
        if not parts:
            return self._reference_ids
        if self._children is None:
            groups = defaultdict(list)
            for path, reference_id in self._entries:
                if path:
                    groups[self._normalize(path[-1])].append((path[:-1], reference_id))
            self._children = {
                part: _SuffixTrie(group, self._normalize) for part, group in groups.items()
            }
        child = self._children.get(self._normalize(parts[-1]))
        return child.find_ids(parts[:-1]) if child else set()


class NameResolver:
    """A snapshot of the ids, names and paths of all references."""

    def __init__(self, connection: Connection) -> None:
        entries: list[_Entry] = []
        self._ids: set[str] = set()
        query = select(references.c.id, references.c.name, sources.c.path).outerjoin(sources)
        for reference_id, name, source in connection.execute(query):
            self._ids.add(reference_id)
            for path in map(_normalize_path, (name, os.fsdecode(source or name))):
                directory = path.parts[:-1]
                entries += [((*directory, last), reference_id) for last in {path.name, path.stem}]
        self._tries = _SuffixTrie(entries, str), _SuffixTrie(entries, str.casefold)

    def resolve_name(self, name: str) -> str:
        """Return the id of the reference that `name` identifies.

        `name` may be any suffix of a path. An exact match takes precedence over a case-insensitive
        one. Raise `InvalidInputError` if `name` is ambiguous, and `NotFoundError` if nothing
        matches.
        """
        if name in self._ids:
            return name
        parts = tuple(part for part in _normalize_path(name).parts if part != "..")
        for trie in self._tries if parts else ():
            ids = trie.find_ids(parts)
            if len(ids) > 1:
                raise InvalidInputError(
                    f"{len(ids)} references are named {name!r}. Add its directory, or use its id."
                )
            if ids:
                return next(iter(ids))
        raise NotFoundError(f"No reference is named {name!r}.")


def _normalize_path(name: str) -> PurePosixPath:
    """Return `name` as a path in Unicode NFC, with backslashes read as separators."""
    return PurePosixPath(unicodedata.normalize("NFC", name).replace("\\", "/"))
