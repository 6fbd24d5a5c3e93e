"""Copies a data directory at one commit, while it remains in use."""

import shutil
from contextlib import closing, suppress
from pathlib import Path

from cliptrace.catalog.database import Catalog, build_sqlite_url
from cliptrace.core.control import Control
from cliptrace.core.errors import (
    CancelledError,
    CompletedWithDamageError,
    DamagedDataError,
    InvalidInputError,
    translate_disk_errors,
)
from cliptrace.operations.maintenance.garbage_collection import iterate_live_files
from cliptrace.operations.maintenance.integrity import (
    check_catalog,
    describe_file_fault,
    find_file_problem,
    flag_damaged_proxies,
    format_fault,
)
from cliptrace.storage import files
from cliptrace.storage.collection_store import Storage
from cliptrace.storage.data_directory import DataDirectory
from cliptrace.storage.staged_files import stage_copy


def create_backup(storage: Storage, target: Path, control: Control) -> None:
    """Copy the collection to the new or empty directory `target`.

    The catalog is installed last, so an interrupted copy cannot be opened as a complete one. A
    damaged file is copied as it is, under its recorded checksum, so `check` reports it in the copy
    too; `CompletedWithDamageError` is then raised once the copy is complete.
    """
    copy = DataDirectory(target.resolve())
    if copy.root.is_relative_to(storage.directory.root.resolve()):
        raise InvalidInputError(f"The backup target {target} is inside the data directory.")
    if copy.root.exists() and (not copy.root.is_dir() or any(copy.root.iterdir())):
        raise InvalidInputError(f"The backup target {target} must be a new or empty directory.")
    faults, can_list_files = check_catalog(storage.catalog)
    if not can_list_files:
        raise DamagedDataError(f"No backup was made. {format_fault(faults[0])}")
    staged_catalog = copy.staging / copy.catalog.name
    try:
        with translate_disk_errors(), storage.pin_files():
            copy.create_layout()
            storage.catalog.copy_to_file(staged_catalog)
            _copy_uploads(storage.directory, copy)
            with (
                closing(Catalog(build_sqlite_url(staged_catalog))) as catalog,
                catalog.begin_read() as connection,
            ):
                expected = dict(iterate_live_files(copy, connection))
                problems = _copy_files(storage.directory, copy, expected, control)
                faults += [
                    describe_file_fault(copy, connection, path, problem)
                    for path, problem in problems.items()
                ]
            files.sync_path(staged_catalog)
            copy.install_files({staged_catalog: copy.catalog})
    except BaseException:
        for subdirectory in copy.root.glob("*/"):
            shutil.rmtree(subdirectory, ignore_errors=True)
        raise
    flag_damaged_proxies(
        storage, (storage.directory.root / copy.get_relative_path(path) for path in problems)
    )
    if faults:
        raise CompletedWithDamageError(
            f"Backed up to {target}, but the data directory is damaged, and so is the copy. "
            "Everything else was saved. Keep your earlier backups.",
            [format_fault(fault) for fault in faults],
        )


def _copy_uploads(directory: DataDirectory, copy: DataDirectory) -> None:
    """Copy the input files of queued jobs. Skip any that a finished job removes meanwhile."""
    for upload in directory.uploads.rglob("*"):
        if upload.is_file():
            target = copy.root / directory.get_relative_path(upload)
            target.parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileNotFoundError):
                stage_copy(upload, target)
            files.sync_path(target.parent)


def _copy_files(
    directory: DataDirectory, copy: DataDirectory, expected: dict[Path, str], control: Control
) -> dict[Path, str]:
    """Copy the files in `expected`, which maps each path in the copy to its SHA-256.

    Return the problem of each damaged file, by its path in the copy.
    """
    problems = {}
    for count, (target, sha256) in enumerate(expected.items(), start=1):
        if control.cancelled:
            raise CancelledError
        target.parent.mkdir(exist_ok=True)
        if problem := _copy_file(directory.root / copy.get_relative_path(target), target, sha256):
            problems[target] = problem
        if control.progress:
            control.progress(count / len(expected))
    for parent in {copy.proxies, *(target.parent for target in expected)}:
        files.sync_path(parent)
    return problems


def _copy_file(source: Path, target: Path, sha256: str) -> str | None:
    """Copy `source` to `target`, and return the source's problem, or None if intact.

    Raise write errors of the target disk, and `DamagedDataError` if `source` matches `sha256` but
    the copy does not.
    """
    try:
        with translate_disk_errors():
            if stage_copy(source, target).checksum.sha256 == sha256:
                return None
    except OSError:
        if not (problem := find_file_problem(source, sha256)):
            raise
        target.unlink(missing_ok=True)
        return problem
    if not (problem := find_file_problem(source, sha256)):
        raise DamagedDataError(f"The copy of {source.name} differs from it. Check the target disk.")
    return problem
