"""Connection and slot limits that fit the process's file descriptor limit."""

import resource
from contextlib import suppress
from dataclasses import dataclass

# macOS refuses a higher soft limit than OPEN_MAX, 10,240, even if the hard limit is unlimited.
_REQUESTED_DESCRIPTOR_LIMIT = 10_240
# Standard streams, the event loop, locks, webhooks and idle catalog connections.
_RESERVED_DESCRIPTORS = 64
# A worker's socket, and the leases of the jobs that run beside it.
_DESCRIPTORS_PER_CORE = 4
# A connection holds its socket and at most one file, which leaves a third of the budget free.
_BUDGET_PER_CONNECTION = 3
# That third is for the slots' leases and catalog connections. The search and upload slots
# together then occupy at most half of the connections.
_BUDGET_PER_SLOT = 12
# The smallest budget gives each kind two slots, so that one key cannot hold them all.
_MIN_BUDGET = 2 * _BUDGET_PER_SLOT


@dataclass(frozen=True)
class Capacity:
    """A server's limits on concurrent connections, searches and uploads."""

    max_connections: int
    max_searches: int
    max_uploads: int


def raise_descriptor_limit() -> int:
    """Raise the soft RLIMIT_NOFILE as far as the hard limit allows, and return it."""
    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft_limit == resource.RLIM_INFINITY:
        return _REQUESTED_DESCRIPTOR_LIMIT
    requested_limit = _REQUESTED_DESCRIPTOR_LIMIT
    if hard_limit != resource.RLIM_INFINITY:
        requested_limit = min(requested_limit, hard_limit)
    with suppress(ValueError, OSError):  # A system-wide maximum can be below the hard limit.
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft_limit, requested_limit), hard_limit))
    return resource.getrlimit(resource.RLIMIT_NOFILE)[0]


def compute_capacity(requested: Capacity, descriptor_limit: int, core_count: int) -> Capacity:
    """Return the `requested` limits, lowered to fit within `descriptor_limit` descriptors."""
    reserved_count = _RESERVED_DESCRIPTORS + _DESCRIPTORS_PER_CORE * core_count
    budget = max(_MIN_BUDGET, descriptor_limit - reserved_count)
    max_connections = min(requested.max_connections, budget // _BUDGET_PER_CONNECTION)
    max_slots = max(1, max_connections * _BUDGET_PER_CONNECTION // _BUDGET_PER_SLOT)
    return Capacity(
        max_connections=max_connections,
        max_searches=min(requested.max_searches, max_slots),
        max_uploads=min(requested.max_uploads, max_slots),
    )
