"""`Collection.verdicts`: records verdicts on matches, and exports them as ground truth."""

import functools
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from cliptrace.catalog import references, runs
from cliptrace.catalog.database import Catalog
from cliptrace.core.errors import ForbiddenError, InvalidInputError, NotFoundError
from cliptrace.core.records import ReferenceLabel, Run, Verdict
from cliptrace.export import csv_tables
from cliptrace.operations.ground_truth import QueryTruth, format_truth, resolve_verdicts


@dataclass(frozen=True)
class VerdictOperations:
    """The operations on the verdicts of a collection's runs.

    With `owner`, the caller is that search key, and only its runs are found. Without it, the
    caller is an admin.
    """

    _catalog: Catalog

    def record(
        self,
        run_id: str,
        match_index: int,
        verdict: Verdict | None,
        *,
        owner: str | None = None,
        admin_key_id: str | None = None,
    ) -> Run:
        """Set the verdict of the match at `match_index`, or clear it with None. Return the run.

        A run with a verdict never expires. `admin_key_id` identifies the admin. A search key
        cannot change an admin's verdict.
        """
        if verdict not in (*Verdict, None):
            raise InvalidInputError(
                f"The verdict must be one of: {', '.join(Verdict)}. Got {verdict!r}."
            )
        judge = runs.Judge(admin_key_id if owner is None else owner, is_admin=owner is None)
        with self._catalog.begin_write() as connection:
            judged = runs.get_run_with_judges(connection, run_id, owner)
            matches, judges = list(judged.run.matches), dict(judged.judges)
            if not 0 <= match_index < len(matches):
                # The API uses the same message for a hidden match, so as not to reveal it.
                raise NotFoundError("The run has no such match.")
            previous_judge = judges.pop(match_index, None)
            if previous_judge and previous_judge.is_admin and not judge.is_admin:
                if verdict == matches[match_index].verdict:
                    return judged.run
                raise ForbiddenError("An admin judged this match. Only an admin key can change it.")
            if verdict:
                judges[match_index] = judge
            matches[match_index] = replace(
                matches[match_index], verdict=verdict and Verdict(verdict)
            )
            run = replace(judged.run, matches=tuple(matches))
            runs.update_verdicts(connection, run, judges)
        return run

    def truth(
        self,
        *,
        owner: str | None = None,
        run_id: str | None = None,
        filter_run: Callable[[Run], Run] = lambda run: run,
    ) -> str:
        """Return the ground truth as CSV: a row for each confirmed match or copy-free query.

        `run_id` limits it to one run. `filter_run` drops the trailing matches of a run that the
        caller may not see.
        """
        with self._catalog.begin_read() as connection:
            if run_id is None:
                judged = runs.list_judged_runs(connection, owner)
            else:
                judged = [runs.get_run_with_judges(connection, run_id, owner)]
            visible = (replace(each, run=filter_run(each.run)) for each in judged)
            truths = resolve_verdicts(
                [each for each in visible if any(match.verdict for match in each.run.matches)]
            )
            if owner is not None:
                return format_truth(truths, _create_pathless_name_getter(truths))
            get_ref_id = functools.cache(functools.partial(references.get_short_name, connection))
            return format_truth(truths, get_ref_id)


def _create_pathless_name_getter(truths: Sequence[QueryTruth]) -> csv_tables.ShortNameGetter:
    """Return a function that maps a reference label to a name unique within `truths`.

    The names derive only from the labels in `truths`, so they expose no path and no other
    reference.
    """
    ids_by_stem: dict[str, set[str]] = defaultdict(set)
    for label in (match.reference for truth in truths for match in truth.copies):
        ids_by_stem[PurePosixPath(label.name).stem].add(label.id)

    def get_ref_id(label: ReferenceLabel) -> str:
        stem = PurePosixPath(label.name).stem
        return stem if stem and len(ids_by_stem[stem]) == 1 else f"{label.id}/{label.name}"

    return get_ref_id
