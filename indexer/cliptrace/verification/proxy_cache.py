"""Caches the proxies that one window is compared with, and the frames last read from each."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import numpy as np

from cliptrace.core.errors import DamagedDataError
from cliptrace.core.intervals import Interval
from cliptrace.features.window import Frames
from cliptrace.index.snapshot import get_proxy_path
from cliptrace.media import Proxy

# This much more is read than requested, so that a slightly different time map hits the cache.
READ_MARGIN_S = 0.3
# Each open proxy holds a file descriptor, two decoders and its last frames: about 5 MB.
MAX_OPEN_PROXIES = 6

ResultT = TypeVar("ResultT")


class CachedProxy:
    """An open proxy with the frames that were read last, which competing candidates often share.

    `extent` is as `compute_frame_extent` returns it, and 0 if the proxy has no video.
    """

    def __init__(self, proxy: Proxy) -> None:
        self.proxy, self.interval = proxy, Interval(0, proxy.duration_s)
        self.extent = complex(*proxy.size) / max(1, *proxy.size)
        self._cached_interval, self._frames = Interval(0, 0), Frames(np.empty(0), [])

    def read_frames(self, interval: Interval) -> Frames:
        """Return the frames in `interval` of the reference."""
        if interval & self._cached_interval != interval:
            self._cached_interval = padded = interval.add_margin(READ_MARGIN_S)
            self._frames = Frames(*self.proxy.read_frames(padded.start_s, padded.end_s))
        start, stop = np.searchsorted(self._frames.times_s, [interval.start_s, interval.end_s])
        return Frames(self._frames.times_s[start:stop], self._frames.images[start:stop])


class ProxyCache:
    """Opens proxies on demand, and keeps the `MAX_OPEN_PROXIES` that were used last.

    `unreadable` holds the digests of the references whose proxies are missing or damaged.
    """

    def __init__(self, proxy_directory: Path) -> None:
        self._proxy_directory = proxy_directory
        self._open_proxies: dict[tuple[str, int], CachedProxy] = {}
        self.unreadable: set[str] = set()

    def read_proxy(self, digest: str, reader: Callable[[CachedProxy], ResultT]) -> ResultT | None:
        """Call `reader` with the proxy of the reference `digest`, and return the result.

        On `DamagedDataError`, add `digest` to `unreadable` and return None.
        """
        try:
            return reader(self.open_proxy(digest))
        except DamagedDataError:
            self.unreadable.add(digest)
            return None

    def open_proxy(self, digest: str, video_index: int = 0) -> CachedProxy:
        """Return the proxy of a reference, set to read its video stream `video_index`."""
        cached = self._open_proxies.pop((digest, video_index), None)
        if cached is None:
            cached = CachedProxy(Proxy(get_proxy_path(self._proxy_directory, digest), video_index))
        self._open_proxies[digest, video_index] = cached
        if len(self._open_proxies) > MAX_OPEN_PROXIES:
            self._open_proxies.pop(next(iter(self._open_proxies))).proxy.close()
        return cached

    def close(self) -> None:
        """Close every open proxy."""
        while self._open_proxies:
            self._open_proxies.popitem()[1].proxy.close()
