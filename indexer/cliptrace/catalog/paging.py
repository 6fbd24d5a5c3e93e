"""Keyset pagination: stable under inserts and deletes, and equally fast at any depth."""

import re
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Column, Connection, RowMapping, Select

from cliptrace.core.errors import InvalidInputError
from cliptrace.core.paging import MAX_PAGE_SIZE


def fetch_page(
    connection: Connection,
    query: Select[*tuple[Any, ...]],
    number: Column[int],
    *,
    cursor: str | None,
    limit: int,
    newest_first: bool = False,
) -> tuple[Sequence[RowMapping], str | None]:
    """Return up to `limit` rows after `cursor` in order of `number`, and the next cursor.

    The next cursor is None on the last page.
    """
    validate_page_request(cursor, limit)
    if cursor is not None:
        query = query.where(number < int(cursor) if newest_first else number > int(cursor))
    query = query.order_by(number.desc() if newest_first else number).limit(limit + 1)
    rows = connection.execute(query).mappings().all()
    return rows[:limit], str(rows[limit - 1][number]) if len(rows) > limit else None


def validate_page_request(cursor: str | None, limit: int) -> None:
    """Raise `InvalidInputError` if `limit` is out of range or `cursor` is malformed."""
    if not 1 <= limit <= MAX_PAGE_SIZE:
        raise InvalidInputError(f"The page limit must be from 1 to {MAX_PAGE_SIZE}, not {limit}.")
    if cursor is not None and not re.fullmatch("[0-9]{1,18}", cursor):
        raise InvalidInputError("The cursor is invalid. Pass the previous page's `next_cursor`.")
