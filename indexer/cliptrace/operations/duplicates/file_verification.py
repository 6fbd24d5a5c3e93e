"""Checks which indexed paths still have their reference's content, and which are links."""

import os
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from cliptrace.core.errors import NotFoundError, UnreadableMediaError
from cliptrace.core.names import escape_for_storage
from cliptrace.core.records import Reference
from cliptrace.postprocessing.duplicates.records import FileState, UnavailableFile
from cliptrace.storage.inputs import InputFile, inspect_input

# The recorded stat signature of each path, by digest.
StatSignatures = Mapping[str, Mapping[Path, str]]

_STATE_DESCRIPTIONS = {
    FileState.UNREACHABLE: "cannot be reached",
    FileState.CHANGED: "changed after indexing",
    FileState.UNVERIFIED: "may have changed after indexing",
}


@dataclass(frozen=True)
class FileAvailability:
    """The `references` to list, by digest, each with only its distinct verified files as `paths`.

    If `is_offline`, no file could be reached, and each has one unverified path instead.
    `sources` has one verified file for each digest that has any.
    """

    references: dict[str, Reference]
    sources: dict[str, InputFile]
    unavailable: tuple[UnavailableFile, ...]
    is_offline: bool

    @property
    def warnings(self) -> tuple[str, ...]:
        """One warning for each state that occurs in `unavailable`."""
        warnings = []
        for state, count in Counter(file.state for file in self.unavailable).items():
            path = next(file.path for file in self.unavailable if file.state is state)
            subject = path if count == 1 else f"{path} and {count - 1} more"
            effect = (
                "The list shows the files as they were indexed, and no identical files."
                if self.is_offline
                else "Such files are left out of the list."
            )
            warnings.append(f"{subject} {_STATE_DESCRIPTIONS[state]}. {effect}")
        return tuple(warnings)


def stat_existing_path(path: Path) -> InputFile | None:
    """Return the file at `path` with its stat signature, or None if it cannot be read."""
    try:
        return inspect_input(path)
    except (NotFoundError, UnreadableMediaError):
        return None


def check_files(
    references: Mapping[str, Reference],
    signatures: StatSignatures,
    upload_flags: Mapping[str, bool],
    changed_paths: Collection[Path],
) -> FileAvailability:
    """Return the availability of each path, by comparing stat results with `signatures`.

    No file content is read. `upload_flags` has no entry for a reference whose upload status is
    unknown. `changed_paths` are the paths whose content hash no longer matches their reference.
    """
    listed, sources, unavailable = {}, {}, []
    missing: dict[str, Reference] = {}
    for digest, reference in references.items():
        verified = []
        for path, signature in signatures.get(digest, {}).items():
            file = stat_existing_path(path)
            if file is not None and file.stat_signature == signature:
                verified.append(file)
                continue
            state = (
                FileState.CHANGED
                if path in changed_paths
                else _classify_unverified_file(file, reference)
            )
            unavailable.append(UnavailableFile(reference.id, _format_path(path), state))
            if state is FileState.UNREACHABLE:
                missing.setdefault(digest, replace(reference, paths=(_format_path(path),)))
        if distinct := _deduplicate_files_by_inode(verified):
            sources[digest] = distinct[0]
            listed[digest] = replace(
                reference, paths=tuple(_format_path(each.path) for each in distinct)
            )
        elif digest not in signatures and upload_flags.get(digest, True):
            listed[digest] = reference
    is_offline = not sources and all(each.state is FileState.UNREACHABLE for each in unavailable)
    unavailable.sort(key=lambda file: file.path)
    return FileAvailability(
        listed | missing if is_offline else listed, sources, tuple(unavailable), is_offline
    )


def _classify_unverified_file(file: InputFile | None, reference: Reference) -> FileState:
    """Return the state of a `file` that is missing or whose stat signature has changed."""
    if file is None:
        return FileState.UNREACHABLE
    return FileState.UNVERIFIED if file.size_bytes == reference.size_bytes else FileState.CHANGED


def _deduplicate_files_by_inode(files: Sequence[InputFile]) -> list[InputFile]:
    """Return one of `files` for each inode, preferring paths that are not symbolic links."""
    by_inode: dict[tuple[int, int], InputFile] = {}
    for file in sorted(files, key=lambda file: file.path.is_symlink()):
        try:
            status = file.path.stat()
        except OSError:
            continue
        by_inode.setdefault((status.st_dev, status.st_ino), file)
    return [file for file in files if file in by_inode.values()]


def _format_path(path: Path) -> str:
    """Return `path` as the catalog stores it."""
    return escape_for_storage(os.fsdecode(path))
