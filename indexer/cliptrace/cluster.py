"""The public entry point for running a collection's tasks on a Dask cluster.

The implementation is in `cliptrace.execution.cluster`, and docs/scaling.md describes its use.
"""

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from cliptrace.core.errors import InvalidInputError

if TYPE_CHECKING:
    from cliptrace.execution.cluster.executor import ClusterExecutor


def connect(
    address: str, data: Path, *, share_bytes: int | None = None, spare_thread: bool = False
) -> "ClusterExecutor":
    """Return an executor that runs tasks on the workers of the Dask scheduler at `address`.

    `data` is the collection's data directory. `share_bytes` is the shard size: how much of the
    index one worker keeps mapped, by default half the memory limit of the smallest worker. With
    `spare_thread`, background tasks, and each owner's searches, leave one thread idle.
    """
    if find_spec("distributed") is None:
        raise InvalidInputError("A cluster needs the extra: pip install 'cliptrace[cluster]'.")
    from cliptrace.execution.cluster.executor import ClusterExecutor

    return ClusterExecutor(address, data, shard_bytes=share_bytes, spare_thread=spare_thread)
