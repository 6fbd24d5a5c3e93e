"""Runs the matching pipeline without a `Collection`, for fitting and for ablations."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

from sqlalchemy import select

from cliptrace.catalog.tables import references
from cliptrace.core.limits import Limits
from cliptrace.index.snapshot import Snapshot
from cliptrace.pipeline.config import DEFAULT_CONFIG, MatchingConfig
from cliptrace.pipeline.search import create_query_decoder, search_windows
from cliptrace.storage.collection_store import open_storage
from cliptrace.verification.records import Verification


def open_data_directory(data: Path) -> tuple[Snapshot, dict[str, str]]:
    """Return the snapshot of an idle data directory, and each reference's stem by digest."""
    storage = open_storage(data, create=False, database_url=None)
    with storage.open_snapshot() as snapshot, storage.catalog.begin_read() as connection:
        rows = connection.execute(select(references.c.digest, references.c.stem))
        return snapshot, {row.digest: row.stem for row in rows}


def verify_queries(
    paths: Sequence[Path], snapshot: Snapshot, config: MatchingConfig = DEFAULT_CONFIG
) -> Iterator[tuple[Path, list[Verification]]]:
    """Yield each query's path and verifications, computed on all cores."""
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        results = pool.map(partial(_verify_query, snapshot, config), paths)
        yield from zip(paths, results, strict=True)


def _verify_query(snapshot: Snapshot, config: MatchingConfig, path: Path) -> list[Verification]:
    with create_query_decoder(path, Limits(), 1) as chunks:
        windows = search_windows(chunks, lambda: snapshot, config=config)
        return [verification for window in windows for verification in window.verifications]
