"""Summarizes the size and the thresholds of a collection."""

from cliptrace.catalog import segments, state
from cliptrace.catalog.database import Catalog
from cliptrace.core.records import Summary


def read_summary(catalog: Catalog) -> Summary:
    """Return the totals of the live segments and the thresholds, read in one transaction."""
    with catalog.begin_read() as connection:
        live_segments = segments.list_live_segments(connection)
        thresholds = state.read_state(connection).thresholds
    return Summary(
        references=sum(segment.live_count for segment in live_segments),
        hours=segments.sum_live_hours(live_segments),
        segments=len(live_segments),
        index_bytes=sum(segment.checksum.size_bytes for segment in live_segments),
        thresholds=thresholds,
    )
