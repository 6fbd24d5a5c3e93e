"""Converts verdicts to ground truth for `cliptrace evaluate`. Undecided queries are omitted."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from cliptrace.catalog.runs import Judge, JudgedRun
from cliptrace.core.records import Coverage, Run, RunMatch, Verdict
from cliptrace.core.search_options import Modality
from cliptrace.export import csv_tables

# A verdict applies to another run's match if it covers this fraction of it, in both files.
MIN_COVERED_FRACTION = 0.5


@dataclass(frozen=True)
class _Decision:
    """A match with a verdict. `run_age` is 0 in the query's newest run, 1 in the next, etc."""

    match: RunMatch
    judge: Judge
    run_age: int


@dataclass(frozen=True)
class QueryTruth:
    """The confirmed copies in the query of `run`. An empty sequence means that it has none."""

    run: Run
    copies: Sequence[RunMatch]


def resolve_verdicts(newest_first: Sequence[JudgedRun]) -> list[QueryTruth]:
    """Return the ground truth of each query, pooling the verdicts of runs with one content hash.

    A run without a hash is not pooled. Content that was judged under several stems is listed
    under each, since detections are joined to the truth by stem. An undecided query is omitted.
    """
    runs_by_content: dict[tuple[str | None, str | None], list[JudgedRun]] = defaultdict(list)
    for judged in newest_first:
        digest = judged.run.query.digest
        runs_by_content[digest, None if digest else judged.run.id].append(judged)
    truths = []
    for group in runs_by_content.values():
        decisions = _list_effective_decisions(group)
        copies = _select_copies(decisions)
        if copies or _is_confirmed_negative([judged.run for judged in group], decisions):
            newest_by_stem = {_get_stem(judged.run): judged.run for judged in reversed(group)}
            truths += [QueryTruth(run, copies) for run in newest_by_stem.values()]
    return sorted(truths, key=lambda truth: truth.run.query.name)


def format_truth(truths: Sequence[QueryTruth], get_ref_id: csv_tables.ShortNameGetter) -> str:
    """Return CSV text with a row for each copy, and a row without a reference if there is none."""
    rows = _iterate_rows(truths, get_ref_id)
    return csv_tables.format_csv((*csv_tables.ALIGNMENT_COLUMNS, "length"), rows)


def _iterate_rows(
    truths: Sequence[QueryTruth], get_ref_id: csv_tables.ShortNameGetter
) -> Iterator[list[csv_tables.Cell]]:
    """Yield the CSV rows of `truths`.

    The query id is the file name's stem if that stem is unique, and otherwise "<run id>/<query
    name>".
    """
    stem_counts = Counter(_get_stem(truth.run) for truth in truths)
    for truth in truths:
        run, stem = truth.run, _get_stem(truth.run)
        is_unique = stem and stem_counts[stem] == 1
        query_id = PurePosixPath(run.query.name).stem if is_unique else f"{run.id}/{run.query.name}"
        alignments = [csv_tables.get_alignment_cells(match, get_ref_id) for match in truth.copies]
        for cells in alignments or [[""] * len(csv_tables.ALIGNMENT_COLUMNS[1:])]:
            yield [query_id, *cells, run.query.duration]


def _get_stem(run: Run) -> str:
    """Return the query's stem in NFC, the form in which `cliptrace evaluate` compares ids."""
    return unicodedata.normalize("NFC", PurePosixPath(run.query.name).stem)


def _list_effective_decisions(newest_first: Sequence[JudgedRun]) -> list[_Decision]:
    """Return the decisions in `newest_first` that are not overridden.

    Admin decisions sort first, and decisions of equal privilege sort newest first.
    """
    decisions = [
        _Decision(match, judged.get_judge(index), run_age)
        for run_age, judged in enumerate(newest_first)
        for index, match in enumerate(judged.run.matches)
        if match.verdict
    ]
    # A decision can be overridden only by one that sorts before it and is itself in effect.
    decisions.sort(key=lambda decision: (not decision.judge.is_admin, decision.run_age))
    effective: list[_Decision] = []
    for decision in decisions:
        if not any(_is_overridden(decision, other) for other in effective):
            effective.append(decision)
    return effective


def _is_overridden(decision: _Decision, other: _Decision) -> bool:
    """Return whether `other`, from a different run, covers and overrides `decision`.

    An admin's decision takes precedence over a search key's. Between two decisions by the same key,
    the decision in the newer run takes precedence.
    """
    has_precedence = (other.judge.is_admin and not decision.judge.is_admin) or (
        other.judge == decision.judge and other.run_age < decision.run_age
    )
    return (
        has_precedence
        and other.run_age != decision.run_age
        and _is_covered(decision.match, other.match)
    )


def _select_copies(effective: Sequence[_Decision]) -> list[RunMatch]:
    """Return the confirmed matches in query order. A copy confirmed in several runs occurs once."""
    confirmed = [each for each in effective if each.match.verdict is Verdict.CONFIRMED]
    confirmed.sort(key=lambda each: (not each.judge.is_admin, -each.match.duration))
    selected: list[_Decision] = []
    for decision in confirmed:
        others = (other for other in selected if other.run_age != decision.run_age)
        if not any(_is_covered(decision.match, other.match) for other in others):
            selected.append(decision)
    return sorted((each.match for each in selected), key=lambda match: match.query_start)


def _is_confirmed_negative(runs: Sequence[Run], dismissals: Sequence[_Decision]) -> bool:
    """Return whether one of `runs` is exhaustive and all their matches are dismissed.

    A match without a verdict counts as dismissed if one of `dismissals`, from a different run,
    covers the match.
    """
    return any(map(_is_exhaustive, runs)) and all(
        match.verdict
        or any(
            dismissal.run_age != run_age and _is_covered(match, dismissal.match)
            for dismissal in dismissals
        )
        for run_age, run in enumerate(runs)
        for match in run.matches
    )


def _is_exhaustive(run: Run) -> bool:
    """Return whether `run` had no filter, and compared its whole query."""
    is_filtered = run.tags or run.min_duration or run.modality != Modality.BOTH
    return not is_filtered and run.coverage not in (Coverage.PARTIAL, Coverage.NONE)


def _is_covered(match: RunMatch, other: RunMatch) -> bool:
    """Return whether `other` covers `MIN_COVERED_FRACTION` of `match` in query and reference."""
    interval_pairs = (
        (match.query_start, match.query_end, other.query_start, other.query_end),
        (match.reference_start, match.reference_end, other.reference_start, other.reference_end),
    )
    return match.reference.id == other.reference.id and all(
        min(end, other_end) - max(start, other_start) >= MIN_COVERED_FRACTION * (end - start)
        for start, end, other_start, other_end in interval_pairs
    )
