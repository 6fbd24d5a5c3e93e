"""A running search's access to the shards, through the Dask worker that hosts its process."""

import pickle
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from cliptrace.core.errors import DamagedDataError
from cliptrace.execution.cluster.shard_assignment import partition_segments
from cliptrace.execution.executor import Message, MessageSender
from cliptrace.index.shards import AllReduce, Result, Segments


@dataclass(frozen=True)
class ShardRequest(Message[list[bytes]]):
    """Requests that a function run on all `shards`. The reply is each worker's pickled result."""

    shards: tuple[Segments, ...]
    pickled_function: bytes


@dataclass(frozen=True)
class RemoteShardGroup:
    """The `ShardGroup` of a cluster, whose shards have about `shard_bytes` each."""

    shard_bytes: int
    send_message: MessageSender

    def is_single_shard(self, segments: Segments) -> bool:
        """Return whether `segments` fit in one shard."""
        return len(_build_shards(segments, self.shard_bytes)) <= 1

    def map_shards(
        self, segments: Segments, function: Callable[[Segments, AllReduce], Result]
    ) -> list[Result]:
        """Run `function` on every shard of `segments`, and return one result for each worker."""
        request = ShardRequest(_build_shards(segments, self.shard_bytes), pickle.dumps(function))
        return [pickle.loads(result) for result in self.send_message(request)]


@lru_cache(maxsize=2)
def _build_shards(segments: Segments, shard_bytes: int) -> tuple[Segments, ...]:
    """Return the segments of each shard, partitioned by their file sizes."""
    by_name = {segment.path.name: segment for segment in segments}
    sizes = {name: _read_segment_size(segment.path) for name, segment in by_name.items()}
    partition = partition_segments(sizes, shard_bytes)
    return tuple(tuple(by_name[name] for name in names) for names in partition)


def _read_segment_size(path: Path) -> int:
    try:
        return path.stat().st_size
    except OSError as error:
        message = f"Index segment {path.name} cannot be read. Run `cliptrace check`."
        raise DamagedDataError(message) from error
