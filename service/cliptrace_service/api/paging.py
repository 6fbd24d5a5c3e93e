"""The query parameters of every paginated route."""

from typing import Annotated

from fastapi import Query

from cliptrace.core.paging import MAX_PAGE_SIZE

Cursor = Annotated[str | None, Query(description="The `next_cursor` of the previous page.")]
Limit = Annotated[int, Query(ge=1, le=MAX_PAGE_SIZE, description="The maximum page size.")]
