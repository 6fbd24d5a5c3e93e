"""Reads CSV spreadsheets of reference descriptions and concept labels."""

import math
from dataclasses import dataclass
from pathlib import Path

from cliptrace.core.csv_reader import Row, Table, read_table
from cliptrace.core.errors import InvalidInputError
from cliptrace.core.records import Details
from cliptrace.text.metadata import split_tags

_COLUMN_ALIASES = {
    **dict.fromkeys(("file", "filename", "file_name", "path", "video", "name", "id"), "reference"),
    "keywords": "tags",
    "tag": "tags",
    "label": "concept",
}


@dataclass(frozen=True)
class Description:
    """The details that one spreadsheet row gives for a reference.

    `reference` is an id, a file name, a stem or a path. `location` identifies the row in messages.
    """

    location: str
    reference: str
    details: Details


@dataclass(frozen=True)
class Label:
    """A concept that a reference shows from `start` to `end` seconds, or by default throughout.

    An empty `concept` marks the reference as a negative example for all concepts.
    """

    reference: str
    concept: str
    start: float | None = None
    end: float | None = None

    def __post_init__(self) -> None:
        if not 0 <= (self.start or 0) <= (math.inf if self.end is None else self.end):
            raise InvalidInputError(
                f"A label needs 0 <= start <= end, but has start={self.start} and end={self.end}."
            )


def read_descriptions(path: Path) -> list[Description]:
    """Return one description per reference in the CSV at `path`. An empty cell becomes None."""
    table = read_table(path, ["reference"], aliases=_COLUMN_ALIASES)
    if not {"title", "description", "tags"} & set(table.columns):
        raise InvalidInputError(f"{path} has no column named title, description or tags.")
    descriptions: dict[str, Description] = {}
    for row in table.rows:
        reference, get_cell = _get_reference_cell(table, row), row.cells.get
        tags = split_tags(get_cell("tags", ""))
        details = Details(get_cell("title") or None, get_cell("description") or None, tags or None)
        description = Description(f"{path}, line {row.line}", reference, details)
        if descriptions.setdefault(reference, description).details != details:
            raise table.build_row_error(
                row, f"{reference!r} is described twice, with different values."
            )
    return list(descriptions.values())


def read_labels(path: Path) -> list[Label]:
    """Return the labels in the CSV at `path`: one for each concept in a row's `concept` cell."""
    table = read_table(path, ["reference", "concept"], ["start", "end"], aliases=_COLUMN_ALIASES)
    labels = []
    for row in table.rows:
        reference = _get_reference_cell(table, row)
        bounds_s = [
            table.parse_seconds(row, column) if row.cells.get(column) else None
            for column in ("start", "end")
        ]
        try:
            concepts = split_tags(row.cells["concept"]) or ("",)
            labels += [Label(reference, concept, *bounds_s) for concept in concepts]
        except InvalidInputError as error:
            raise table.build_row_error(row, str(error)) from error
    return labels


def _get_reference_cell(table: Table, row: Row) -> str:
    """Return the `reference` cell of `row`. Raise `InvalidInputError` if it is empty."""
    if not row.cells["reference"]:
        raise table.build_row_error(row, "reference is empty.")
    return row.cells["reference"]
