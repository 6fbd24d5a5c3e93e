"""A task queue that shares workers fairly between owners, such as the keys of a server."""

import math
import time
from collections import Counter
from dataclasses import dataclass

# A task that has run this long lends its capacity to other owners. A lower value shortens their
# wait, and starts additional workers under ordinary load.
LONG_TASK_S = 2.0


@dataclass(eq=False)
class QueuedTask:
    """A task's queue entry. `started_s` is the monotonic time at which it got a worker."""

    owner: str | None
    started_s: float = math.inf


class TaskQueue:
    """The waiting and running tasks of one priority. The caller provides the locking.

    The next task is the oldest of the owner with the fewest running tasks. Among such owners, the
    one that was served least recently goes first, which makes the order round-robin.
    """

    def __init__(self) -> None:
        self.waiting: list[QueuedTask] = []
        self.running: set[QueuedTask] = set()
        self._last_started_s: dict[str | None, float] = {}

    def select_next_task(self) -> QueuedTask:
        """Return the waiting task that starts next. `waiting` must not be empty."""
        running_counts = Counter(task.owner for task in self.running)
        return min(
            self.waiting,
            key=lambda task: (
                running_counts[task.owner],
                self._last_started_s.get(task.owner, -math.inf),
            ),
        )

    def mark_task_started(self, task: QueuedTask) -> None:
        """Add `task` to `running`, and record its start time."""
        task.started_s = self._last_started_s[task.owner] = time.monotonic()
        self.running.add(task)

    def mark_task_finished(self, task: QueuedTask) -> None:
        """Remove `task` from `running`. An empty queue discards the owners' start times."""
        self.running.remove(task)
        if not self.running and not self.waiting:
            self._last_started_s.clear()

    def is_blocked_by_long_tasks(self, owner: str | None, core_count: int) -> bool:
        """Return whether other owners' long tasks keep `owner` below its fair share of cores.

        A task is long once it has run for `LONG_TASK_S`. Tasks cannot be preempted, so a blocked
        `owner` needs an additional worker, and the operating system time-slices the cores. Each
        long task permits one additional worker, up to `core_count` additional workers at a time.
        """
        if owner is None:
            return False
        long_before_s = time.monotonic() - LONG_TASK_S
        other_tasks = [task for task in self.running if task.owner != owner]
        long_count = sum(task.started_s <= long_before_s for task in other_tasks)
        fair_share = max(1, core_count // (len({task.owner for task in other_tasks}) + 1))
        own_count = len(self.running) - len(other_tasks)
        remaining_count = len(self.running) - long_count
        return own_count < fair_share and remaining_count < min(core_count, long_count)
