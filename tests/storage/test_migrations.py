"""A format 1 catalog keeps every row through the migrations, on both databases."""

import json
import tarfile
from contextlib import closing
from datetime import datetime

import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import MetaData, inspect, select

from cliptrace.catalog import fulltext, schema
from cliptrace.catalog.base import metadata
from cliptrace.catalog.database import Catalog, build_sqlite_url
from support.stored_directory import ARCHIVE

TIME = datetime(2026, 1, 1)


def reflect_tables(connection):
    """Return the database's tables by name, in dependency order, without the full-text index."""
    reflected = MetaData()
    reflected.reflect(connection, only=fulltext.is_declared)
    return {
        table.name: table for table in reflected.sorted_tables if table.name != "alembic_version"
    }


def read_rows(catalog):
    """Return every row of `catalog` as a dictionary, by table name."""
    with catalog.begin_read() as connection:
        return {
            name: [dict(row) for row in connection.execute(select(table)).mappings()]
            for name, table in reflect_tables(connection).items()
        }


def insert_rows(catalog, rows):
    """Insert `rows`, which is keyed by table name, in dependency order."""
    with catalog.begin_write() as connection:
        for name, table in reflect_tables(connection).items():
            for row in rows.get(name, ()):
                connection.execute(table.insert(), row)


@pytest.fixture(params=["sqlite", "postgresql"])
def catalog(request, tmp_path):
    """The stored data directory's catalog, at revision 0001."""
    with tarfile.open(ARCHIVE) as archive:
        (tmp_path / "catalog").write_bytes(archive.extractfile("data/catalog.sqlite").read())
    with closing(Catalog(build_sqlite_url(tmp_path / "catalog"))) as stored:
        if request.param == "sqlite":
            yield stored
            return
        with closing(Catalog(request.getfixturevalue("database_factory")())) as copy:
            with copy.begin_write() as connection:
                config = Config(attributes={"connection": connection})
                config.set_main_option("script_location", str(schema.MIGRATIONS))
                command.upgrade(config, "0001")
                connection.exec_driver_sql("DELETE FROM state")
            insert_rows(copy, read_rows(stored))
            yield copy


def test_migrations_preserve_every_row_and_primary_key(catalog):
    before = read_rows(catalog)
    catalog.upgrade_schema()
    after = read_rows(catalog)
    rewritten = {("jobs", "parameters"), ("reference_files", "compared")}
    for name, rows in before.items():
        columns = [key for row in rows[:1] for key in row if (name, key) not in rewritten]
        expected, actual = (
            sorted(repr([row[key] for key in columns]) for row in table_rows)
            for table_rows in (rows, after[name])
        )
        assert actual == expected, name
    assert [row["name"] for row in after["reference_files"] if row["is_named_by_path"]] == [
        "harbour.mp4"
    ]
    assert catalog.find_structural_faults() == []
    with catalog.begin_write() as connection:
        for table in metadata.sorted_tables:
            key = inspect(connection).get_pk_constraint(table.name)["constrained_columns"]
            assert key == table.primary_key.columns.keys()
        if catalog.is_sqlite:  # Rebuilding a table silently drops its AUTOINCREMENT.
            query = "SELECT name FROM sqlite_master WHERE sql LIKE '%AUTOINCREMENT%'"
            assert {*connection.exec_driver_sql(query).scalars()} == {
                table.name
                for table in metadata.sorted_tables
                if table.kwargs.get("sqlite_autoincrement")
            }
        connection.exec_driver_sql("DELETE FROM reference_files")
    assert not any(read_rows(catalog)[name] for name in ("sources", "texts", "documents"))


def test_earlier_deletions_are_recorded_and_erased(catalog):
    before = read_rows(catalog)
    (tombstone,), live = before["tombstones"], before["reference_files"][0]
    results = [
        {"reference": {"id": "gone", "digest": "d" * 64, "title": "Secret"}},
        {"reference": {"id": live["id"], "digest": live["digest"], "title": "Public"}},
    ]
    upload = {"kind": "add_reference", "parameters": {"title": "Secret"}, "finished_at": TIME}
    jobs = [
        before["jobs"][0] | upload | {"number": 10 + index, "id": str(index), "result": result}
        for index, result in enumerate(results)
    ]
    event = {"data": {"kind": "add_reference", "result": results[0]}}
    rows = {
        "jobs": jobs,
        "deliveries": [before["deliveries"][0] | {"id": "event", "body": json.dumps(event)}],
        "tombstones": [tombstone | {"digest": live["digest"]}],
        "retired_files": [{"path": f"proxies/ee/{'e' * 64}.mp4", "generation": 1}],
    }
    insert_rows(catalog, rows)
    catalog.upgrade_schema()
    after = read_rows(catalog)
    assert {row["digest"] for row in after["deletions"]} == {
        tombstone["digest"],
        "d" * 64,
        "e" * 64,
    }
    assert ("Secret" in repr(after), "Public" in repr(after)) == (False, True)
    assert {row["reference_id"] for row in after["jobs"]} == {None, "gone", live["id"]}
