"""Metadata, column types and helpers for all tables. They work on SQLite and on PostgreSQL."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import Any

from sqlalchemy import (
    BigInteger,
    Column,
    DateTime,
    Dialect,
    Integer,
    MetaData,
    String,
    TypeDecorator,
)

# The rows that a table scan keeps in memory at once. One row may hold a whole transcript.
SCAN_BATCH_ROWS = 200
# A database accepts a limited number of parameters in one statement.
_MAX_BOUND_PARAMETERS = 5000

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
    }
)

# An auto-incrementing primary key. SQLite increments only a column declared as INTEGER.
RowNumber = BigInteger().with_variant(Integer(), "sqlite")


class UtcDateTime(TypeDecorator[datetime]):
    """A timezone-aware datetime, stored as naive UTC."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        """Return `value` as naive UTC, for storage."""
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        """Return the stored `value` with the UTC timezone attached."""
        return value and value.replace(tzinfo=UTC)


def compute_hash_key(value: str | bytes) -> str:
    """Return the hexadecimal SHA-256 of `value`, for use as a fixed-size key.

    PostgreSQL limits an index entry to 2,704 bytes.
    """
    return hashlib.sha256(value.encode() if isinstance(value, str) else value).hexdigest()


def compute_path_key(path: Path) -> str:
    """Return the value of the `path_sha256` column for `path`."""
    return compute_hash_key(os.fsencode(path))


def define_hash_key(column_name: str) -> Column[str]:
    """Return a primary key column that defaults to the SHA-256 of the column `column_name`."""

    def compute_default(context: Any) -> str:
        return compute_hash_key(context.get_current_parameters()[column_name])

    return Column(f"{column_name}_sha256", String(64), primary_key=True, default=compute_default)


def iterate_parameter_batches(values: Iterable[str]) -> Iterator[list[str]]:
    """Yield `values` in lists that are short enough to bind in one statement."""
    iterator = iter(values)
    while batch := list(islice(iterator, _MAX_BOUND_PARAMETERS)):
        yield batch


def get_utc_now() -> datetime:
    """Return the current time as a timezone-aware UTC datetime."""
    return datetime.now(UTC)
