"""Builds a reference's search document, and finds the passage that best matches a query."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from cliptrace.core.names import escape_for_storage
from cliptrace.text.records import Passage
from cliptrace.text.terms import tokenize_texts

MAX_SNIPPET_CHARS = 200
# The weight of a query term in the next passage. A sentence often continues in the next cue.
NEXT_PASSAGE_WEIGHT = 0.5
# Breaks a tie between two passages in favor of the one that has a timestamp.
TIMED_BONUS = 0.1

_SNIPPET = re.compile(rf"\S.{{0,{MAX_SNIPPET_CHARS - 1}}}(?!\S)|\S{{{MAX_SNIPPET_CHARS}}}")
_NAME_PART_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[^\W\d])(?=\d)|(?<=\d)(?=[^\W\d])")


@dataclass(frozen=True)
class Document:
    """The searchable text of one reference. The field names are columns of the `documents` table.

    `terms` and `passages` have one line per passage, so a search need not parse them in full. A
    line of `terms` has a space on both sides of every term. A line of `passages` is the time in
    seconds, if any, a tab and the text. `heading` repeats the terms of the name, title and tags,
    which therefore count twice.
    """

    heading: str
    terms: str
    passages: str


def build_document(
    name: str,
    title: str,
    description: str,
    tags: Sequence[str],
    source_passages: Iterable[Passage],
    other_names: Sequence[str] = (),
) -> Document:
    """Return the document for a reference's name, details and `source_passages`.

    `other_names` are the names of identical files, and have the same weight as `name`.
    """
    stems = dict.fromkeys(PurePosixPath(file_name).stem for file_name in (name, *other_names))
    heading = _split_into_snippets(Passage(None, text) for text in (title, ", ".join(tags), *stems))
    body = _split_into_snippets(
        [*(Passage(None, line) for line in description.splitlines()), *source_passages]
    )
    passages = heading + list(dict.fromkeys(body))
    # Index the parts of a name such as "myHoliday2019" too.
    split_stems = _NAME_PART_BOUNDARY.sub(" ", " ".join(stems))
    name_terms, *term_lines = tokenize_texts([split_stems, *(text for _, text in passages)])
    if heading:
        last_heading_line = term_lines[len(heading) - 1]
        last_heading_line += [term for term in name_terms if term not in last_heading_line]
    return Document(
        heading=" ".join(term for line in term_lines[: len(heading)] for term in line),
        terms="\n".join(f" {' '.join(line)} " for line in term_lines),
        passages="\n".join(
            f"{'' if time_s is None else time_s}\t{text}" for time_s, text in passages
        ),
    )


def find_best_passage(terms: str, passages: str, query_terms: Sequence[str]) -> Passage | None:
    """Return the passage with the most `query_terms`, or None if no passage has any.

    `terms` and `passages` are the fields of a `Document`. The result's `time_s` is taken from the
    highest-ranked passage that has a timestamp.
    """
    term_counts: dict[int, int] = {}
    rarity: dict[int, float] = {}
    for term in query_terms:
        line_indices = _find_line_indices(terms, f" {term} ")
        for index in line_indices:
            term_counts[index] = term_counts.get(index, 0) + 1
            rarity[index] = rarity.get(index, 0) + 1 / len(line_indices)
    if not term_counts:
        return None
    lines = passages.split("\n")

    def score_line(index: int) -> tuple[float, float, int]:
        """Return the sort key of line `index`: weighted term count, term rarity and position."""
        is_timed = not lines[index].startswith("\t")
        next_passage_score = NEXT_PASSAGE_WEIGHT * term_counts.get(index + 1, 0) if is_timed else 0
        score = term_counts[index] + next_passage_score + TIMED_BONUS * is_timed
        return score, rarity[index], -index

    ranked_indices = sorted(term_counts, key=score_line, reverse=True)
    times = (lines[index].partition("\t")[0] for index in ranked_indices)
    time_s = next((float(time) for time in times if time), None)
    return Passage(time_s, lines[ranked_indices[0]].partition("\t")[2])


def _find_line_indices(text: str, substring: str) -> list[int]:
    """Return the zero-based index of each line of `text` that contains `substring`."""
    indices, line_index, scanned_offset = [], 0, 0
    offset = text.find(substring)
    while offset >= 0:
        line_index += text.count("\n", scanned_offset, offset)
        indices.append(line_index)
        scanned_offset = text.find("\n", offset)
        offset = text.find(substring, scanned_offset) if scanned_offset >= 0 else -1
    return indices


def _split_into_snippets(passages: Iterable[Passage]) -> list[Passage]:
    """Split `passages` into single-line passages of at most `MAX_SNIPPET_CHARS` characters."""
    return [
        Passage(time_s, snippet)
        for time_s, text in passages
        for snippet in _SNIPPET.findall(" ".join(escape_for_storage(text).split()))
    ]
