"""Stored searches. Only a run's verdicts change, so each run is stored as one JSON document."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, Select, select
from sqlalchemy.exc import OperationalError

from cliptrace.catalog.paging import fetch_page
from cliptrace.catalog.serialization import parse_document
from cliptrace.catalog.tables import runs
from cliptrace.core.errors import DamagedDataError, NotFoundError
from cliptrace.core.names import escape_for_storage
from cliptrace.core.records import Page, Run

# The document's key for each verdict's judge. It is not a field of `Run`, which search keys can
# read.
_JUDGES = "judges"

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Judge:
    """The author of a verdict. `key_id` is None for the command line and the library."""

    key_id: str | None
    is_admin: bool


@dataclass(frozen=True)
class JudgedRun:
    """A run and the authors of its verdicts, by match index. Version 0.1 recorded no judges."""

    run: Run
    judges: Mapping[int, Judge]

    def get_judge(self, match_index: int) -> Judge:
        """Return the author of the verdict at `match_index`. The default is the run's owner."""
        owner = self.run.owner
        return self.judges.get(match_index, Judge(owner, is_admin=owner is None))


def insert_run(connection: Connection, run: Run) -> None:
    """Store a new run."""
    row = {"id": run.id, "owner": run.owner, "created_at": run.created_at}
    connection.execute(runs.insert(), row | {"document": run.to_json()})


def update_verdicts(connection: Connection, run: Run, judges: Mapping[int, Judge]) -> None:
    """Replace the stored document with `run` and its `judges`, which is keyed by match index."""
    judge_documents = {str(index): asdict(judge) for index, judge in judges.items()}
    row = {
        "document": run.to_json() | {_JUDGES: judge_documents},
        "judged": any(match.verdict for match in run.matches),
    }
    connection.execute(runs.update().where(runs.c.id == run.id), row)


def get_run(connection: Connection, run_id: str, owner: str | None) -> Run:
    """Return the run, or raise `NotFoundError`. With `owner`, only that owner's runs are found."""
    return get_run_with_judges(connection, run_id, owner).run


def get_run_with_judges(connection: Connection, run_id: str, owner: str | None) -> JudgedRun:
    """Return the run with its judges, or raise `NotFoundError` as `get_run` does."""
    if judged_run := _find_run_with_judges(connection, run_id, owner):
        return judged_run
    raise NotFoundError("No run has this id.")


def list_judged_runs(connection: Connection, owner: str | None) -> list[JudgedRun]:
    """Return the runs that have a verdict, newest first.

    A damaged run raises `DamagedDataError`, because omitting it would lose verdicts.
    """
    query = _select_visible_runs(owner).where(runs.c.judged).order_by(runs.c.number.desc())
    run_ids = connection.scalars(query.with_only_columns(runs.c.id)).all()
    return [get_run_with_judges(connection, run_id, owner) for run_id in run_ids]


def find_run(connection: Connection, run_id: str, owner: str | None = None) -> Run | None:
    """Return the run, or None. With `owner`, only that owner's runs are found."""
    judged_run = _find_run_with_judges(connection, run_id, owner)
    return judged_run.run if judged_run else None


def list_runs(
    connection: Connection, owner: str | None, cursor: str | None, limit: int
) -> Page[Run]:
    """Return one page of runs, newest first. A damaged run is logged and omitted."""
    query = _select_visible_runs(owner).with_only_columns(runs.c.number, runs.c.id)
    rows, next_cursor = fetch_page(
        connection, query, runs.c.number, cursor=cursor, limit=limit, newest_first=True
    )
    items = []
    for row in rows:
        try:
            items.append(get_run(connection, row["id"], owner))
        except DamagedDataError as error:
            _log.warning("%s", error)
    return Page(tuple(items), next_cursor)


def expire_runs(connection: Connection, before: datetime) -> None:
    """Delete the runs created earlier than `before`, except those that have a verdict."""
    connection.execute(runs.delete().where(runs.c.created_at < before, ~runs.c.judged))


def _select_visible_runs(owner: str | None) -> Select[*tuple[Any, ...]]:
    """Return a query for the runs of `owner`, or for all runs if it is None."""
    return select(runs) if owner is None else select(runs).where(runs.c.owner == owner)


def _find_run_with_judges(
    connection: Connection, run_id: str, owner: str | None
) -> JudgedRun | None:
    """Return the parsed run or None. Raise `DamagedDataError` if it does not parse."""
    query = _select_visible_runs(owner).where(runs.c.id == escape_for_storage(run_id))
    with _translate_parse_errors(run_id):
        if (row := connection.execute(query).first()) is None:
            return None
        return JudgedRun(parse_run(row.document, row.created_at), parse_judges(row.document))


@contextmanager
def _translate_parse_errors(run_id: str) -> Iterator[None]:
    """Raise `DamagedDataError` if the block fails to decode or parse the stored run."""
    try:
        yield
    except (ValueError, KeyError, TypeError, AttributeError, OperationalError) as error:
        if isinstance(error, OperationalError) and not is_decoding_error(error):
            raise
        message = f"The stored run {run_id} does not parse. Run `cliptrace check`."
        raise DamagedDataError(message) from error


def is_decoding_error(error: OperationalError) -> bool:
    """Return whether sqlite3 raised `error` because a text value is not valid UTF-8.

    The message is compared, because sqlite3 has no error code for this failure.
    """
    return str(error.orig).startswith("Could not decode to UTF-8")


def parse_judges(document: dict[str, Any]) -> dict[int, Judge]:
    """Return the judges in a run's stored `document`, by match index."""
    return parse_document(dict[int, Judge], document.get(_JUDGES, {}))


def parse_run(document: dict[str, Any], created_at: datetime) -> Run:
    """Return the run in the stored `document`, with its row's `created_at`."""
    fields = {name: value for name, value in document.items() if name != _JUDGES}
    return parse_document(Run, fields | {"created_at": created_at})
