"""Reads ground truth and detections in the match format of the Video Similarity Challenge."""

import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from cliptrace.core.csv_reader import Row, Table, read_table
from cliptrace.core.errors import InvalidInputError
from cliptrace.core.intervals import Interval
from cliptrace.export.csv_tables import ALIGNMENT_COLUMNS

TIME_COLUMNS = ALIGNMENT_COLUMNS[2:]


@dataclass(frozen=True)
class Alignment:
    """An interval of a query, and the interval of a reference that it corresponds to."""

    query_id: str
    reference_id: str
    query: Interval
    reference: Interval

    @property
    def pair(self) -> tuple[str, str]:
        """The query id and the reference id."""
        return self.query_id, self.reference_id

    def has_overlap(self, other: "Alignment") -> bool:
        """Return whether the query and reference intervals both overlap those of `other`.

        `other` must have the same `pair`.
        """
        return bool(
            (self.query & other.query).duration_s * (self.reference & other.reference).duration_s
        )


@dataclass(frozen=True)
class Copy(Alignment):
    """A true copy, and the report groups that it belongs to."""

    groups: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Detection(Alignment):
    """A reported copy. A higher `score` means higher confidence."""

    score: float


@dataclass(frozen=True)
class GroundTruth:
    """The true copies, the groups of every listed query, and the query durations that are given."""

    copies: Sequence[Copy]
    query_groups: Mapping[str, frozenset[str]]
    query_durations_s: Mapping[str, float]


def read_truth(path: Path) -> GroundTruth:
    """Return the ground truth in the CSV at `path`.

    A row with no reference lists a query that contains no copy.
    """
    table = read_table(path, ALIGNMENT_COLUMNS, numbers=(*TIME_COLUMNS, "length"))
    copies = []
    groups: dict[str, frozenset[str]] = defaultdict(frozenset)
    durations_s = {}
    for row in table.rows:
        query_id = _parse_id(table, row, "query_id")
        groups[query_id] |= _parse_groups(row)
        if row.cells.get("length"):
            durations_s[query_id] = _parse_duration_s(table, row, "length")
        if any(row.cells[column] for column in ALIGNMENT_COLUMNS[1:]):
            copy = Copy(*_parse_alignment(table, row), _parse_groups(row))
            if not copy.has_overlap(copy):
                raise table.build_row_error(row, "a true copy must end after it starts.")
            copies.append(copy)
    if not groups:
        raise InvalidInputError(f"{path} lists no query.")
    return GroundTruth(copies, dict(groups), durations_s)


def read_detections(path: Path) -> list[Detection]:
    """Return the detections in the CSV at `path`, such as `cliptrace search --csv` writes."""
    table = read_table(path, (*ALIGNMENT_COLUMNS, "score"), numbers=(*TIME_COLUMNS, "score"))
    return [
        Detection(*_parse_alignment(table, row), table.parse_number(row, "score"))
        for row in table.rows
    ]


def _parse_alignment(table: Table, row: Row) -> tuple[str, str, Interval, Interval]:
    """Return the query id, reference id, query interval and reference interval of `row`."""
    ids = _parse_id(table, row, "query_id"), _parse_id(table, row, "ref_id")
    return *ids, _parse_interval(table, row, "query"), _parse_interval(table, row, "ref")


def _parse_id(table: Table, row: Row, column: str) -> str:
    """Return the id in `column`, in NFC and without the `./` prefix that escapes a formula.

    File names from macOS may be in NFD, whereas typed names are in NFC.
    """
    if not row.cells[column]:
        raise table.build_row_error(row, f"{column} is empty.")
    return unicodedata.normalize("NFC", row.cells[column].removeprefix("./"))


def _parse_interval(table: Table, row: Row, side: str) -> Interval:
    """Return the interval in the columns `{side}_start` and `{side}_end` of `row`."""
    interval = Interval(
        table.parse_seconds(row, f"{side}_start"), table.parse_seconds(row, f"{side}_end")
    )
    if interval.end_s < interval.start_s:
        raise table.build_row_error(row, f"{side}_end is before {side}_start.")
    return interval


def _parse_duration_s(table: Table, row: Row, column: str) -> float:
    """Return the positive number of seconds in `column` of `row`."""
    if (duration_s := table.parse_seconds(row, column)) <= 0:
        raise table.build_row_error(row, f"{column} must be greater than 0, not {duration_s:g}.")
    return duration_s


def _parse_groups(row: Row) -> frozenset[str]:
    """Return the report groups of `row`: its track, and its edit within that track."""
    track, edit = row.cells.get("track", ""), row.cells.get("edit", "")
    edit_group = f"{track}/{edit}" if track and edit not in ("", track) else edit
    return frozenset({track, edit_group} - {""})
