"""Opens the collection and its executor for a command."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from cliptrace.core.errors import DataDirectoryError, InvalidInputError
from cliptrace.execution.startup import freeze_imported_objects

if TYPE_CHECKING:
    from cliptrace.collection import Collection
    from cliptrace.execution.cluster.executor import ClusterExecutor
    from cliptrace.execution.executor import Executor


@contextmanager
def open_collection(
    data_directory: Path,
    *,
    create: bool = False,
    cores: int | None = None,
    input_paths: Sequence[Path] = (),
    cluster: str | None = None,
) -> Iterator["Collection"]:
    """Yield the collection in `data_directory`, on local workers or on the scheduler `cluster`.

    `input_paths` are the files and directories that the command will process. With `create`, they
    are to be indexed, so a cluster's workers must be able to read them.
    """
    from cliptrace.storage.data_directory import DataDirectory

    cluster_executor = connect_cluster(cluster, data_directory) if cluster else None
    kernel_cache = DataDirectory(data_directory).kernels
    with cluster_executor or start_local_executor(kernel_cache, cores, input_paths) as executor:
        from cliptrace.collection import Collection

        try:
            collection = Collection(data_directory, create=create, executor=executor)
        except DataDirectoryError as error:
            raise DataDirectoryError(f"{data_directory}: {error}") from error
        with collection:
            if cluster_executor:
                cluster_executor.check_shared_paths(input_paths if create else ())
            yield collection


def connect_cluster(
    address: str, data_directory: Path, *, spare_thread: bool = False
) -> "ClusterExecutor":
    """Return an executor for the scheduler at `address`, with the environment's shard size."""
    with freeze_imported_objects():
        from cliptrace.cluster import connect

        shard_bytes = _read_shard_size()
        return connect(address, data_directory, share_bytes=shard_bytes, spare_thread=spare_thread)


def _read_shard_size() -> int | None:
    """Return CLIPTRACE_SHARE_SIZE in bytes, or None if it is not set."""
    if not (text := os.environ.get("CLIPTRACE_SHARE_SIZE")):
        return None
    from pydantic import ByteSize, TypeAdapter, ValidationError

    with suppress(ValidationError):
        if (size := TypeAdapter(ByteSize).validate_python(text)) > 0:
            return int(size)
    raise InvalidInputError(
        f"CLIPTRACE_SHARE_SIZE must be a size above 0, such as 64GiB, not {text!r}."
    )


@contextmanager
def start_local_executor(
    kernel_cache: Path, cores: int | None, input_paths: Sequence[Path]
) -> Iterator["Executor"]:
    """Yield a local executor with one started worker per input file, up to `cores`.

    The files are those under `input_paths`. The workers start before this process imports
    `cliptrace.collection`, so that the imports run concurrently.
    """
    from cliptrace.execution.local.executor import LocalExecutor
    from cliptrace.storage.inputs import find_inputs

    # This process makes little use of NumPy, and idle BLAS threads busy-wait after they start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    with LocalExecutor(cores, kernel_cache=kernel_cache) as executor:
        executor.start_workers(len(list(islice(find_inputs(input_paths), executor.cores))))
        with freeze_imported_objects():
            import_module("cliptrace.collection")
        yield executor
