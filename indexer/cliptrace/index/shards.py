"""The interface through which a search reaches segments that are sharded across workers."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Protocol, TypeVar

from cliptrace.index.snapshot import SegmentEntry

if TYPE_CHECKING:
    from cliptrace.core.arrays import Array

Result = TypeVar("Result")
Segments = tuple[SegmentEntry, ...]
# Returns the elementwise sum, over all shards, of an array that each computed from its segments.
AllReduce = Callable[["Array"], "Array"]


class ShardGroup(Protocol):
    """The workers that map the shards of a collection's segments."""

    def is_single_shard(self, segments: Segments) -> bool:
        """Return whether `segments` fit in one shard, so that any worker can search them alone."""

    def map_shards(
        self, segments: Segments, work: Callable[[Segments, AllReduce], Result]
    ) -> list[Result]:
        """Run `work` on each shard of `segments`, on its worker. Return all results, or raise.

        `work` is pickled. It must make the same all-reduce calls, in the same order, on each shard.
        """
