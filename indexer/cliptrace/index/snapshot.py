"""The files that one search reads: the state of the collection at one commit."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class SegmentEntry:
    """A live segment, and the digests of the references deleted from it."""

    path: Path
    deleted: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Snapshot:
    """The inputs that a worker needs for a search, without access to the catalog.

    `hours` is the total duration of the live references, by which scores are adjusted.
    """

    model: Path
    proxies: Path
    segments: tuple[SegmentEntry, ...]
    hours: float


def get_proxy_path(proxies: Path, digest: str) -> Path:
    """Return the path, in the directory `proxies`, of the proxy of the reference with `digest`."""
    return proxies / digest[:2] / f"{digest}.mp4"
