"""Searches for a sample of one reference in the others, to tell an intro from copies of a film."""

import threading
from dataclasses import replace
from typing import TYPE_CHECKING

from cliptrace.core.control import Control
from cliptrace.core.errors import DamagedDataError
from cliptrace.execution.engine import Engine
from cliptrace.index.snapshot import Snapshot
from cliptrace.storage.collection_store import Storage

if TYPE_CHECKING:
    from cliptrace.postprocessing.shared_content import SampleOverlaps

# Each series needs about five entries. The oldest entry is evicted first.
MAX_CACHED_SAMPLES = 1000


class SampleSearcher:
    """Runs sample searches, and caches their results in memory for each snapshot."""

    def __init__(self, storage: Storage, engine: Engine) -> None:
        self._storage, self._engine = storage, engine
        self._lock = threading.Lock()
        self._cache: dict[tuple[Snapshot, float, str], SampleOverlaps] = {}

    def search_sample(
        self, snapshot: Snapshot, min_score: float, control: Control, digest: str
    ) -> "SampleOverlaps":
        """Return where other references match a sample of `digest` with at least `min_score`.

        The caller must keep `snapshot` open. A damaged proxy gives an empty sample.
        """
        from cliptrace.postprocessing.shared_content import SampleOverlaps

        key = snapshot, min_score, digest
        if cached := self._cache.get(key):
            return cached
        try:
            with self._storage.open_staging_directory() as staging:
                control = replace(control, progress=None)
                result = self._engine.run_sample_search(digest, staging, snapshot, control)
        except DamagedDataError:  # The proxy is damaged in a part that the query did not need.
            return SampleOverlaps.from_matches(0.0, ())
        matches = (match for match in result.matches if match.score >= min_score)
        sample = SampleOverlaps.from_matches(result.query.duration_s, matches)
        with self._lock:
            self._cache[key] = sample
            if len(self._cache) > MAX_CACHED_SAMPLES:
                del self._cache[next(iter(self._cache))]
        return sample
