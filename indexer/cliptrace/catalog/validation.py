"""Finds stored values that no longer parse. SQLite checks its pages, but not a row's content."""

import io
import json
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any
from zipfile import BadZipFile, ZipFile

from pydantic import TypeAdapter
from sqlalchemy import Column, Connection, Float, Integer, LargeBinary, Row, String, Table, select
from sqlalchemy.exc import OperationalError

from cliptrace.catalog import runs, tables
from cliptrace.catalog.base import SCAN_BATCH_ROWS, metadata
from cliptrace.catalog.database import Catalog
from cliptrace.catalog.jobs import JobStatus
from cliptrace.catalog.serialization import get_type_adapter, parse_document
from cliptrace.concepts.choices import Features
from cliptrace.core.errors import InvalidInputError
from cliptrace.core.records import Exclusion, Run
from cliptrace.core.results import Match
from cliptrace.core.roles import Role
from cliptrace.core.search_options import Modality, Profile
from cliptrace.text.records import Kind

# More damaged rows than this in one table are reported as one fault.
MAX_FAULTS_PER_TABLE = 100

# SQLite stores a value of any type in any column.
_PYTHON_TYPES = {Integer: int, Float: float, String: str, LargeBinary: bytes}
# The columns whose values are more restricted than their SQL type.
_VALUE_TYPES: Mapping[str, Any] = {
    "state.thresholds": dict[Profile, float],
    "reference_files.exclusions": list[tuple[float, float, Modality]],
    "reference_overlaps.matches": list[Match],
    "runs.document": Run,
    "texts.kind": Kind,
    "texts.passages": list[tuple[float | None, str]],
    "detectors.features": Features,
    "keys.role": Role,
    "jobs.status": JobStatus,
    "jobs.parameters": dict[str, Any],
    "jobs.result": dict[str, Any] | None,
    "jobs.error": dict[str, Any] | None,
}
# The size in bytes of one element, for the columns that hold a packed array.
_ELEMENT_BYTES = {"keyframes.times": 4, "keyframes.vectors": 2, "detections.scores": 2}
_PARSE_ERRORS = (ValueError, KeyError, TypeError, AttributeError, BadZipFile, InvalidInputError)


@dataclass(frozen=True)
class CatalogFault:
    """A fault in the catalog. `table_name` is None if the database's structure is damaged."""

    table_name: str | None
    description: str


def find_catalog_faults(catalog: Catalog) -> list[CatalogFault]:
    """Return the structural faults of `catalog`, or else the faults of its stored values.

    Stored values are validated only if there is no structural fault.
    """
    if structural_faults := catalog.find_structural_faults():
        return [CatalogFault(None, description) for description in structural_faults]
    with catalog.begin_read() as connection:
        return [
            CatalogFault(table.name, description)
            for table in metadata.sorted_tables
            for description in _describe_table_faults(connection, table)
        ]


def _describe_table_faults(connection: Connection, table: Table) -> list[str]:
    """Return a description of each row of `table` that does not parse.

    A valid table is scanned once. A table with an invalid row is read again, row by row.
    """
    if _has_only_valid_rows(connection, table):
        return []
    descriptions = []
    for key in _list_row_keys(connection, table):
        conditions = [table.c[name] == value for name, value in key.items()]
        if not _has_only_valid_rows(connection, table, *conditions):
            row_name = ", ".join(f"{name} {value!r}" for name, value in key.items())
            descriptions.append(f"the row of {table.name} with {row_name} does not parse")
            if len(descriptions) > MAX_FAULTS_PER_TABLE:
                return [f"more than {MAX_FAULTS_PER_TABLE} rows of {table.name} do not parse"]
    return descriptions or [f"a row of {table.name} does not parse"]


def _list_row_keys(connection: Connection, table: Table) -> list[Mapping[str, Any]]:
    """Return each row's public id or else its primary key, or [] if a key cannot be decoded."""
    columns = [table.c.id] if "id" in table.c else list(table.primary_key)
    try:
        return [row._asdict() for row in connection.execute(select(*columns))]
    except OperationalError as error:
        if not runs.is_decoding_error(error):
            raise
        return []


def _has_only_valid_rows(connection: Connection, table: Table, *conditions: Any) -> bool:
    """Return whether every row of `table` that meets `conditions` parses."""
    query = select(table).where(*conditions).execution_options(yield_per=SCAN_BATCH_ROWS)
    try:
        with connection.execute(query) as rows:
            for row in rows:
                _validate_row(table, row)
    except _PARSE_ERRORS:
        return False
    except OperationalError as error:
        if not runs.is_decoding_error(error):
            raise
        return False
    return True


def _validate_row(table: Table, row: Row[*tuple[Any, ...]]) -> None:
    """Raise one of `_PARSE_ERRORS` if a value in `row` is invalid for its `table` column."""
    for (python_type, adapter, element_bytes), value in zip(
        _get_column_rules(table), row, strict=True
    ):
        if value is not None and not isinstance(value, python_type):
            raise TypeError(f"Expected {python_type.__name__}, got {type(value).__name__}.")
        if adapter:
            adapter.validate_json(json.dumps(value), strict=True)
        if element_bytes and isinstance(value, bytes) and len(value) % element_bytes:
            raise ValueError(f"The array's size is not a multiple of {element_bytes} bytes.")
    match table.name:
        case tables.runs.name:
            runs.parse_run(row.document, row.created_at)
            runs.parse_judges(row.document)
        case tables.references.name:
            for start, end, modality in row.exclusions:
                Exclusion(start, end, Modality(modality))
        case tables.overlaps.name:
            for document in row.matches:
                parse_document(Match, document)
        case "texts":
            if not {"title", "description", "tags"} <= row.details.keys():
                raise KeyError("`texts.details` lacks title, description or tags.")
        case "deliveries":
            json.loads(row.body)
        case "detectors":
            _verify_archive(row.arrays)
        case "reference_quality":
            _verify_archive(row.payload)


def _verify_archive(npz_content: bytes) -> None:
    """Raise `BadZipFile` unless every array matches its CRC."""
    try:
        with ZipFile(io.BytesIO(npz_content)) as archive:
            for member in archive.infolist():
                archive.read(member)
    except (EOFError, OSError, RuntimeError, zlib.error) as error:  # A damaged header or stream.
        raise BadZipFile(str(error)) from error


_ColumnRule = tuple[type, TypeAdapter[Any] | None, int | None]


@cache
def _get_column_rules(table: Table) -> tuple[_ColumnRule, ...]:
    """Return the rule of each column of `table`, in column order."""
    return tuple(_build_column_rule(column) for column in table.columns)


def _build_column_rule(column: Column[Any]) -> _ColumnRule:
    """Return the column's Python type, JSON validator and packed element size in bytes."""
    name = f"{column.table.name}.{column.name}"
    python_types = (
        python_type
        for sql_type, python_type in _PYTHON_TYPES.items()
        if isinstance(column.type, sql_type)
    )
    adapter = get_type_adapter(_VALUE_TYPES[name]) if name in _VALUE_TYPES else None
    return next(python_types, object), adapter, _ELEMENT_BYTES.get(name)
