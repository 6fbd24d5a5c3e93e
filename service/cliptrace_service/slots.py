"""Admission control for requests that upload a file or wait for a search."""

import math
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from prometheus_client import Gauge

from cliptrace_service.problems import OverloadedError

# A larger fraction admits more keys beside a busy one, and lowers a lone key's concurrency.
_RESERVED_FRACTION = 0.25


class SlotPool:
    """Grants a slot immediately or rejects the request. Use it only on the event loop's thread.

    The last `_RESERVED_FRACTION` of the slots go only to a key that holds fewer slots than are
    free. Of 64 slots, successive busy keys get 48, 8, 4, 2, 1 and 1.
    """

    def __init__(self, name: str, slot_count: int, in_progress: Gauge) -> None:
        self._name = name
        self._slot_count = slot_count
        self._reserved_count = math.ceil(slot_count * _RESERVED_FRACTION)
        self._held_by_owner: Counter[str] = Counter()
        self._in_progress = in_progress.labels(name)

    @contextmanager
    def acquire_slot(self, owner: str) -> Iterator[None]:
        """Hold a slot for `owner` during the `with` block, or raise `OverloadedError`."""
        held_count = self._held_by_owner[owner]
        free_count = self._slot_count - self._held_by_owner.total()
        if free_count == 0:
            raise OverloadedError(
                f"The server is at its limit of {self._slot_count} concurrent {self._name}."
            )
        if free_count <= min(self._reserved_count, held_count):
            raise OverloadedError(
                f"This key holds {held_count} of the {self._slot_count} slots for {self._name}. "
                "The free slots are reserved for other keys."
            )
        self._held_by_owner += Counter([owner])
        try:
            with self._in_progress.track_inprogress():
                yield
        finally:
            self._held_by_owner -= Counter([owner])
