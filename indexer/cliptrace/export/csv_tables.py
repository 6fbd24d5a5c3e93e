"""Formats results as CSV, with no cell that a spreadsheet would evaluate as a formula."""

import csv
import functools
import io
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

from cliptrace.core.names import escape_for_storage
from cliptrace.core.records import ReferenceLabel, RunMatch, Searched

if TYPE_CHECKING:
    from cliptrace.postprocessing.duplicates.records import Duplicates

# The match format of Meta's Video Similarity Challenge, without the score column.
ALIGNMENT_COLUMNS = ("query_id", "ref_id", "query_start", "query_end", "ref_start", "ref_end")
DUPLICATE_COLUMNS = (
    *("relation", "first", "second", "first_share", "second_share", "modality", "score"),
    *("first_start", "first_end", "second_start", "second_end", "first_id", "second_id", "best"),
)

Cell = str | float
ShortNameGetter = Callable[[ReferenceLabel], str]


def format_matches_csv(searched: Sequence[Searched], get_short_name: ShortNameGetter) -> str:
    """Return a CSV with one row per match of the `searched` queries.

    A query's id is its file's stem, or its path if another query has the same stem.
    """
    get_short_name = functools.cache(get_short_name)
    stem_counts = Counter(query.path.stem for query in searched)
    rows = []
    for query in searched:
        query_id = query.path.stem if stem_counts[query.path.stem] == 1 else str(query.path)
        rows += [
            [query_id, *get_alignment_cells(match, get_short_name), match.score]
            for match in query.run.matches
        ]
    return format_csv((*ALIGNMENT_COLUMNS, "score"), rows)


def format_duplicates_csv(duplicates: "Duplicates") -> str:
    """Return a CSV with one row per pair in `duplicates`.

    For each file of a pair, the row has the earliest start time and the latest end time of the
    pair's `parts`.
    """
    best_by_file = {file: group.best for group in duplicates.groups for file in group.files}
    rows: list[Sequence[Cell]] = []
    for pair in duplicates.pairs:
        first, second, parts = pair.first, pair.second, pair.parts
        best_file = (
            best_by_file.get(first) if best_by_file.get(first) == best_by_file.get(second) else None
        )
        rows.append(
            [
                *(pair.relation, first.display_name, second.display_name),
                *(pair.first_share, pair.second_share, pair.modality, pair.score),
                *(min(p.first_start for p in parts), max(p.first_end for p in parts)),
                *(min(p.second_start for p in parts), max(p.second_end for p in parts)),
                *(first.id, second.id, best_file.display_name if best_file else ""),
            ]
        )
    return format_csv(DUPLICATE_COLUMNS, rows)


def get_alignment_cells(match: RunMatch, get_short_name: ShortNameGetter) -> list[Cell]:
    """Return the cells of `match` for the `ALIGNMENT_COLUMNS` after `query_id`."""
    times_s = match.query_start, match.query_end, match.reference_start, match.reference_end
    return [get_short_name(match.reference), *times_s]


def format_csv(header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> str:
    """Return `header` and `rows` as CSV text, with each string cell escaped by `escape_formula`."""
    buffer = io.StringIO()
    writer = csv.writer(buffer)
    writer.writerow(header)
    writer.writerows(
        [escape_formula(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )
    return buffer.getvalue()


def escape_formula(name: str) -> str:
    """Return the file name `name`, prefixed with `./` if a spreadsheet would evaluate it."""
    is_formula = name.startswith(("\t", "\r", "\n")) or name.lstrip().startswith(tuple("=+-@"))
    return escape_for_storage(f"./{name}" if is_formula else name)
