"""What the search of a window works with."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from cliptrace.core.timing import StageTimings
from cliptrace.retrieval.retriever import CandidateRetriever

if TYPE_CHECKING:
    from cliptrace.pipeline.config import MatchingConfig


@dataclass(frozen=True)
class SearchContext:
    """One snapshot's indexes and proxies. Scores allow for its size, `collection_hours`."""

    retriever: CandidateRetriever
    proxy_directory: Path
    collection_hours: float
    config: "MatchingConfig"
    timings: StageTimings
