"""Iterates over chunks and windows, for indexing and searching alike."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import cv2

ItemT = TypeVar("ItemT")
ResultT = TypeVar("ResultT")
# Receives the fraction of a file that has been decoded, from 0 to 1.
ProgressCallback = Callable[[float], None]


def observe_items(items: Iterable[ItemT], callback: Callable[[ItemT], object]) -> Iterator[ItemT]:
    """Yield each of `items` after passing it to `callback`."""
    for item in items:
        callback(item)
        yield item


def map_in_threads(
    function: Callable[[ItemT], ResultT], items: Iterable[ItemT], thread_count: int
) -> Iterator[ResultT]:
    """Yield `function` of each item in order, reading at most `thread_count` items ahead."""
    cv2.setNumThreads(0)  # The images here are too small for OpenCV's own threads.
    if thread_count == 1:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(thread_count) as pool:
        pending: deque[Future[ResultT]] = deque()
        for item in items:
            pending.append(pool.submit(function, item))
            while pending and (len(pending) > thread_count or pending[0].done()):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
