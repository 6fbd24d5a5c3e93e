"""Records for the still frames in a report. They are cheap to import and to pickle."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class StillRequest:
    """One instant of a match: its time in the query, and in the reference's `proxy` file."""

    query_s: float
    proxy: Path
    reference_s: float
    speed: float


@dataclass(frozen=True)
class Still:
    """A JPEG-encoded frame and its presentation time."""

    time_s: float
    width: int
    height: int
    jpeg: bytes
