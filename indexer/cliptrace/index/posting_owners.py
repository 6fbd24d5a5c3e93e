"""Maps a segment's postings to their references."""

import numpy as np

from cliptrace.core.arrays import Array
from cliptrace.core.kernel import kernel


@kernel
def find_posting_owners(first_ticks: Array, payload: Array) -> Array:
    """Return the index of the reference that owns each `payload` row's tick: int64 (n,).

    The binary searches in `first_ticks` run in lockstep and without data-dependent branches.
    """
    owners, size = np.zeros(len(payload), np.int64), len(first_ticks)
    while size > 1:
        half = size // 2
        for i in range(len(payload)):
            owners[i] += half * (first_ticks[np.uint64(owners[i] + half)] <= payload[i, 0])
        size -= half
    return owners
