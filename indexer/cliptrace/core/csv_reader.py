"""Parses CSV tables, and their numbers and times, in the dialects that spreadsheets export."""

import csv
import io
import math
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

from cliptrace.core.charsets import decode_text
from cliptrace.core.errors import InvalidInputError

DELIMITERS = ",;\t|"
# The maximum number of title and note rows above the header.
MAX_PREAMBLE_ROWS = 30

_NUMBER = {
    decimal: re.compile(
        rf"[-+]?(?:[1-9]\d{{0,2}}(?:[{group}\s'\u2019]\d{{3}})+|\d+|(?=[{decimal}]\d))"
        rf"(?:[{decimal}]\d*)?(?:[eE][-+]?\d+)?"
    )
    for decimal, group in (".,", ",.")
}
_TIMESTAMP = re.compile(r"\d{1,9}(:[0-5]?\d)?(:[0-5]\d)(\.\d+)?|\d{1,9}(\.\d+)?")


@dataclass(frozen=True)
class Row:
    """A row's line number in the file, and its stripped cells by column name."""

    line: int
    cells: Mapping[str, str]


@dataclass(frozen=True)
class Table:
    """Rows under normalized column names (lowercase, with underscores).

    `name` identifies the table in error messages. The cells of `number_columns` together determine
    whether the decimal separator is a comma.
    """

    name: str
    columns: tuple[str, ...]
    rows: tuple[Row, ...]
    number_columns: Collection[str] = ()

    def build_row_error(self, row: Row, message: str) -> InvalidInputError:
        """Return an error whose `message` is prefixed with the table's name and `row`'s line."""
        return InvalidInputError(f"{self.name}, line {row.line}: {message}")

    def parse_number(self, row: Row, column: str) -> float:
        """Return the value of a cell such as `1234.5`, `1.234,5` or `95%`.

        Raises `InvalidInputError` if the cell is ambiguous or is not a finite number.
        """
        cell = row.cells[column]
        text = cell.removesuffix("%").rstrip().replace("\u2212", "-")
        separators = _find_decimal_separators(text)
        if len(separators) == 2 and ("." in text or "," in text):
            # A single point is decimal unless other cells disagree. A single comma is ambiguous.
            separators = self._decimal_separators or (set() if "," in text else {"."})
            if len(separators) != 1:
                raise self.build_row_error(
                    row,
                    f"{column} is {cell!r}, which could have decimals or thousands. "
                    "Write numbers with a decimal point and no other separator.",
                )
        if separators:
            separator = min(separators)
            value = float(re.sub(rf"[^-+\deE{separator}]", "", text).replace(",", "."))
            if math.isfinite(value):
                return value / 100 if cell.endswith("%") else value
        raise self.build_row_error(row, f"{column} must be a number, not {cell!r}.")

    def parse_seconds(self, row: Row, column: str) -> float:
        """Return the seconds in a cell that is a number or a timestamp such as `1:02:03.5`."""
        cell = row.cells[column]
        time_s = parse_timestamp(cell.replace(",", ".")) if ":" in cell else None
        return self.parse_number(row, column) if time_s is None else time_s

    @cached_property
    def _decimal_separators(self) -> set[str]:
        """The decimal separators of the unambiguous numbers in `number_columns`."""
        cells = {row.cells.get(column, "") for row in self.rows for column in self.number_columns}
        return {
            separator
            for separators in map(_find_decimal_separators, cells)
            if len(separators) == 1
            for separator in separators
        }


def parse_timestamp(text: str) -> float | None:
    """Return the seconds in `95.5`, `1:35.5` or `0:01:35.5`, or None for any other `text`."""
    if not _TIMESTAMP.fullmatch(text.strip()):
        return None
    return sum(float(part) * 60.0**power for power, part in enumerate(reversed(text.split(":"))))


def read_table(
    path: Path,
    required: Collection[str],
    numbers: Collection[str] = (),
    aliases: Mapping[str, str] | None = None,
) -> Table:
    """Read the table at `path`, whose header names the `required` columns in any order and case.

    The delimiter is any of `DELIMITERS`. Rows above the header, empty rows and repeated headers are
    skipped. `numbers` names the numeric columns. `aliases` maps alternative names to column names;
    the first alias in the header replaces a missing column. Raises `InvalidInputError`, with the
    line number, for any other malformed content.
    """
    try:
        text = decode_text(path.read_bytes(), str(path))
    except OSError as error:
        raise InvalidInputError(f"{path} cannot be read: {error.strerror}.") from error
    try:
        delimiter, header_line, original_header = _find_header(text, required, aliases or {})
        header = _apply_aliases(original_header, aliases or {})
        if missing := [column for column in required if column not in header]:
            raise InvalidInputError(f"{path} has no column named {' or '.join(missing)}.")
        if duplicates := [column for column in header if column and header.count(column) > 1]:
            raise InvalidInputError(f"{path} has two columns named {duplicates[0]}.")
        rows = []
        for line, cells in _iterate_records(text, delimiter, strict=True):
            if line <= header_line or _is_header(cells, original_header):
                continue
            if any(cells[len(header) :]):
                raise InvalidInputError(
                    f"{path}, line {line}: the row has more cells than the header. "
                    f"Put quotes around a value that contains {delimiter!r}."
                )
            padded = cells + [""] * (len(header) - len(cells))
            rows.append(Row(line, {k: v for k, v in zip(header, padded, strict=False) if k}))
    except csv.Error as error:
        raise InvalidInputError(f"{path} is not a CSV table: {error}.") from error
    return Table(str(path), tuple(filter(None, header)), tuple(rows), numbers)


def _iterate_records(
    text: str, delimiter: str, *, strict: bool = False
) -> Iterator[tuple[int, list[str]]]:
    """Yield the line number and the stripped cells of each non-empty record."""
    reader = csv.reader(
        io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True, strict=strict
    )
    for record in reader:
        if any(cells := [cell.strip() for cell in record]):
            yield reader.line_num, cells


def _find_header(
    text: str, required: Collection[str], aliases: Mapping[str, str]
) -> tuple[str, int, list[str]]:
    """Return the delimiter, line number and column names of the header row of `text`.

    The header is the first row with the highest count of `required` columns, after `aliases` are
    applied.
    """
    rows = [
        (delimiter, line, [_normalize_column_name(cell) for cell in cells])
        for delimiter in DELIMITERS
        for line, cells in islice(_iterate_records(text, delimiter), MAX_PREAMBLE_ROWS + 1)
    ]

    def count_required_columns(row: tuple[str, int, list[str]]) -> int:
        return len(set(required) & set(_apply_aliases(row[2], aliases)))

    return max(rows, key=count_required_columns, default=(",", 0, []))


def _apply_aliases(header: list[str], aliases: Mapping[str, str]) -> list[str]:
    """Return `header` with each of `aliases` replaced by its column name.

    An alias is not replaced if `header` already contains its column name.
    """
    for alias, name in aliases.items():
        if name not in header:
            header = [name if column == alias else column for column in header]
    return header


def _is_header(cells: list[str], header: list[str]) -> bool:
    return len(cells) == len(header) and all(
        _normalize_column_name(cell) == name for cell, name in zip(cells, header, strict=True)
    )


def _normalize_column_name(cell: str) -> str:
    return re.sub(r"[\s_-]+", "_", cell.strip("\ufeff").casefold())


def _find_decimal_separators(text: str) -> set[str]:
    """Return each decimal separator with which `text` is a valid number."""
    return {separator for separator, pattern in _NUMBER.items() if pattern.fullmatch(text)}
