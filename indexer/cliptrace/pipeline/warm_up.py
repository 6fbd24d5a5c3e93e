"""Prepares a worker to search at full speed."""

from pathlib import Path
from tempfile import TemporaryDirectory

from cliptrace.alignment.window_merging import iterate_ended_matches
from cliptrace.core.limits import Limits
from cliptrace.index.segment import write_segment
from cliptrace.index.shards import ShardGroup
from cliptrace.index.snapshot import SegmentEntry, Snapshot, get_proxy_path
from cliptrace.pipeline.config import DEFAULT_CONFIG
from cliptrace.pipeline.fingerprint import fingerprint_reference
from cliptrace.pipeline.search import (
    FULL_SCOPE,
    create_query_decoder,
    create_retriever,
    search_query,
    search_windows,
)
from cliptrace.pipeline.synthetic_clip import write_synthetic_clip


def warm_up_kernels(snapshot: Snapshot, shards: ShardGroup | None = None) -> None:
    """Compile or load every kernel by searching for a synthetic clip, and map the segments."""
    with TemporaryDirectory() as name:
        directory = Path(name)
        synthetic_snapshot, query = (
            _index_synthetic_clip(snapshot.model, directory),
            directory / "query",
        )
        write_synthetic_clip(query, noise=25)
        with create_query_decoder(query, Limits(), 1) as decoder:
            windows = list(search_windows(decoder, lambda: synthetic_snapshot))
        # Each window twice, so that verifications overlap and path selection runs.
        list(iterate_ended_matches(windows * 2, DEFAULT_CONFIG.create_aligner()))
        if shards and not shards.is_single_shard(snapshot.segments):
            search_query(query, snapshot, limits=Limits(), shards=shards)  # Their workers load too.
    create_retriever(snapshot, FULL_SCOPE, shards)


def _index_synthetic_clip(model: Path, directory: Path) -> Snapshot:
    """Return a snapshot in `directory` whose only reference is the synthetic clip."""
    digest, segment = "0", directory / "segment"
    proxy = get_proxy_path(directory, digest)
    proxy.parent.mkdir()
    write_synthetic_clip(proxy, noise=0)
    _, fingerprint = fingerprint_reference(proxy, model, proxy=None, limits=Limits())
    write_segment(segment, {digest: fingerprint})
    return Snapshot(model, directory, (SegmentEntry(segment),), 0.0)
