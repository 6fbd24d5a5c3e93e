"""The error classes, each with a stable `code`. Their messages are suitable for users."""

import errno
import resource
from collections.abc import Iterator, Sequence
from contextlib import contextmanager


class CliptraceError(Exception):
    """A failure that the user can act on."""

    code = "error"


class UnreadableMediaError(CliptraceError):
    """The file is not media, or none of its video and audio can be decoded."""

    code = "unreadable_media"


class LimitError(CliptraceError):
    """The input exceeds a limit, which the message names."""

    code = "limit_exceeded"


class TimeLimitError(LimitError):
    """Processing one file exceeded its timeout."""

    code = "time_limit_exceeded"


class InvalidInputError(CliptraceError):
    """An option or argument has an invalid value."""

    code = "invalid_input"


class NotFoundError(CliptraceError):
    """No reference, run or file has the given name or id."""

    code = "not_found"


class ForbiddenError(CliptraceError):
    """The caller's key does not have the role that the operation requires."""

    code = "forbidden"


class ConflictError(CliptraceError):
    """A concurrent change invalidated the operation. A retry will succeed."""

    code = "conflict"


class CancelledError(CliptraceError):
    """The caller cancelled the operation."""

    code = "cancelled"

    def __init__(self, message: str = "The work was cancelled.") -> None:
        super().__init__(message)


class WorkerError(CliptraceError):
    """A worker process crashed, or failed in a way that no other error describes."""

    code = "processing_failed"


class ModelUnavailableError(CliptraceError):
    """An optional model, or the package that runs it, is not installed and cannot be fetched."""

    code = "model_unavailable"


class StorageError(CliptraceError):
    """The data directory, catalog or cluster failed, so other inputs would fail too."""

    code = "storage_error"


class DataDirectoryError(StorageError):
    """The data directory is missing, is not writable, or was written by a newer version."""

    code = "bad_data_folder"


class DamagedDataError(StorageError):
    """A model, segment or proxy in the data directory is missing or unreadable."""

    code = "damaged_data"


class CompletedWithDamageError(DamagedDataError):
    """An operation completed for all undamaged data. `warnings` describe each damaged item."""

    def __init__(self, message: str, warnings: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.warnings = tuple(warnings)


class CatalogError(StorageError):
    """The catalog's database is unreachable, or waiting for its lock timed out."""

    code = "catalog_unavailable"


class ClusterError(StorageError):
    """The cluster is unreachable, has no workers, or has a worker with a different setup."""

    code = "cluster_unavailable"


class DiskFullError(StorageError):
    """A write failed for lack of disk space. Earlier commits are intact."""

    code = "disk_full"

    def __init__(self, message: str = "The disk is full. Free some space and try again.") -> None:
        super().__init__(message)


class ResourceExhaustedError(StorageError):
    """The process or system has no file descriptor or memory left. The input is not at fault."""

    code = "resource_exhausted"


def raise_if_resource_exhausted(error: OSError) -> None:
    """Raise `ResourceExhaustedError` for EMFILE, ENFILE and ENOMEM; return for any other errno.

    Call it before reporting an `OSError` as unreadable media or damaged data.
    """
    if error.errno == errno.EMFILE:
        descriptor_limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        raise ResourceExhaustedError(
            f"The process has reached its limit of {descriptor_limit} open files. "
            "Raise it with `ulimit -n`, or try again under less load."
        ) from error
    if error.errno == errno.ENFILE:
        raise ResourceExhaustedError(
            "The system has reached its limit of open files. "
            "Raise fs.file-max (kern.maxfiles on macOS), or try again under less load."
        ) from error
    if error.errno == errno.ENOMEM:
        raise ResourceExhaustedError(
            "The process has reached a memory limit: physical memory, `ulimit -v` or "
            "vm.max_map_count. Raise the limit, or use fewer cores."
        ) from error


def is_fatal_to_batch(error: CliptraceError) -> bool:
    """Return whether `error` would also fail the batch's other inputs.

    A damaged proxy fails only the inputs that need it.
    """
    return isinstance(error, StorageError) and not isinstance(error, DamagedDataError)


@contextmanager
def translate_disk_errors() -> Iterator[None]:
    """Translate an `OSError` into `DiskFullError` or `ResourceExhaustedError`, by its errno."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise DiskFullError from error
        raise_if_resource_exhausted(error)
        raise
