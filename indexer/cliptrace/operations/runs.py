"""Reads stored runs."""

from cliptrace.catalog import runs
from cliptrace.catalog.database import Catalog
from cliptrace.core.records import Page, Run


def get_run(catalog: Catalog, run_id: str, owner: str | None) -> Run:
    """Return the run with `run_id`.

    Raise `NotFoundError` if the run does not exist, or if `owner` is not None and differs from the
    run's owner.
    """
    with catalog.begin_read() as connection:
        return runs.get_run(connection, run_id, owner)


def list_runs(catalog: Catalog, owner: str | None, cursor: str | None, limit: int) -> Page[Run]:
    """Return up to `limit` runs after `cursor`, newest first.

    Filter by `owner` unless `owner` is None.
    """
    with catalog.begin_read() as connection:
        return runs.list_runs(connection, owner, cursor, limit)
