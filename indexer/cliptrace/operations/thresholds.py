"""Reading the collection's score thresholds."""

from cliptrace.catalog import state
from cliptrace.catalog.database import Catalog


def read_lowest_threshold(catalog: Catalog) -> float:
    """Return the lowest score threshold of any profile."""
    with catalog.begin_read() as connection:
        return min(state.read_state(connection).thresholds.values())
