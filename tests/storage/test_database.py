import random
import shutil
import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.operations import Operations
from alembic.script import ScriptDirectory
from sqlalchemy import inspect

from cliptrace import Collection, Details
from cliptrace.catalog import concepts, schema, state
from cliptrace.catalog.base import metadata
from cliptrace.catalog.database import Catalog, build_sqlite_url
from cliptrace.catalog.fulltext import is_declared
from cliptrace.concepts.choices import Features
from cliptrace.concepts.records import Concept, Extractor, Keyframes, Scores, TrainedModel
from cliptrace.core.errors import (
    CatalogError,
    DamagedDataError,
    DataDirectoryError,
    DiskFullError,
    InvalidInputError,
)
from support.collection_checks import read_directory_contents


def test_migrated_schema_equals_created_schema(database_kind, tmp_path, empty_collection, request):
    url = build_sqlite_url(tmp_path / "old.sqlite")
    if not empty_collection.catalog.is_sqlite:
        url = request.getfixturevalue("database_factory")()
    with closing(Catalog(url)) as catalog:
        with catalog.begin_write() as connection:
            schema.run_migrations(connection)
        with catalog.begin_read() as migrated, empty_collection.catalog.begin_read() as new:
            context = MigrationContext.configure(migrated, opts={"include_name": is_declared})
            assert compare_metadata(context, metadata) == []
            assert {*inspect(migrated).get_table_names()} == {*inspect(new).get_table_names()}
            assert schema.get_revision(migrated) == schema.get_revision(new)
            assert state.read_state(migrated) == state.read_state(new)
    scripts = ScriptDirectory(str(schema.MIGRATIONS)).walk_revisions()
    assert tuple(script.revision for script in scripts)[::-1] == schema.REVISIONS


def test_unknown_revision_is_rejected_without_changes(tmp_path):
    Collection(tmp_path).close()
    with closing(sqlite3.connect(tmp_path / "catalog.sqlite")) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = '9999'")
    (tmp_path / "staging").rmdir()
    before = read_directory_contents(tmp_path)
    with pytest.raises(DataDirectoryError, match="newer version"):
        Collection(tmp_path)
    assert read_directory_contents(tmp_path) == before


@pytest.mark.parametrize("catalog", [None, b"", b"not a database" * 100])
def test_directory_without_catalog_is_rejected_and_keeps_its_files(tmp_path, catalog):
    (tmp_path / "segments").mkdir()
    (tmp_path / "segments" / f"{'a' * 32}.seg").write_bytes(b"segment content")
    if catalog is not None:
        (tmp_path / "catalog.sqlite").write_bytes(catalog)
    before = read_directory_contents(tmp_path)
    with pytest.raises(DamagedDataError, match="Restore a backup"):
        Collection(tmp_path)
    assert read_directory_contents(tmp_path) == before


def test_missing_directory_is_created_only_on_request_with_private_mode(tmp_path):
    directory = tmp_path / "odd name?#%41" / "data"
    with pytest.raises(DataDirectoryError, match="no data directory"):
        Collection(directory, create=False)
    assert not directory.parent.exists()
    Collection(directory).close()
    assert (directory / "catalog.sqlite").exists()
    assert directory.stat().st_mode & 0o077 == 0


def test_concurrent_creation_and_writes_are_serialized(database_kind, tmp_path):
    def iterate_generations(_):
        with Collection(tmp_path / "data") as collection:
            for _ in range(5):
                with collection.catalog.begin_write() as connection:
                    before = state.read_state(connection).generation
                    state.retire_files(connection, [])
                yield before

    with ThreadPoolExecutor(6) as threads:
        generations = [
            generation
            for thread_generations in threads.map(list, map(iterate_generations, range(6)))
            for generation in thread_generations
        ]
    assert sorted(generations) == list(range(30))


def test_reader_keeps_its_snapshot_during_a_commit(database_kind, empty_collection):
    with empty_collection.catalog.begin_read() as reader:
        assert state.read_state(reader).generation == 0
        with empty_collection.catalog.begin_write() as writer:
            state.retire_files(writer, [])
        assert state.read_state(reader).generation == 0


def test_full_catalog_raises_disk_full_and_rolls_back(empty_collection):
    with pytest.raises(DiskFullError), empty_collection.catalog.begin_write() as connection:
        connection.exec_driver_sql("PRAGMA max_page_count=1")
        state.retire_files(connection, ["x" * 100_000])
    with empty_collection.catalog.begin_read() as connection:
        assert state.read_state(connection).generation == 0


def test_table_rebuild_in_a_migration_does_not_cascade(collection, monkeypatch):
    def rebuild_references(connection):
        operations = Operations(MigrationContext.configure(connection))
        with operations.batch_alter_table("reference_files", recreate="always"):
            pass

    before = collection.references().items
    assert all(reference.paths for reference in before)
    monkeypatch.setattr(schema, "upgrade_schema", rebuild_references)
    collection.catalog.upgrade_schema()
    assert collection.references().items == before
    with collection.catalog.begin_read() as connection:
        assert connection.exec_driver_sql("PRAGMA foreign_keys").scalar()


def test_old_sqlite_error_names_the_minimum_version(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(CatalogError, match=r"needs 3\.35"):
        Collection(tmp_path / "data")
    assert not (tmp_path / "data").exists()


def test_maximum_cursor_returns_an_empty_page(database_kind, empty_collection):
    cursor = "9" * 18
    assert (
        empty_collection.references(cursor=cursor).items
        == empty_collection.find("boat", cursor=cursor).items
        == ()
    )
    with empty_collection.catalog.begin_read() as connection:
        assert concepts.rank_references(connection, "boat", int(cursor)) == []


def test_equal_concept_scores_have_a_stable_order_across_pages(collection):
    extractor, boat = Extractor(Features.PRETRAINED), Concept("boat", 2, 2)
    with collection.catalog.begin_write() as connection:
        concepts.replace_detectors(
            connection, TrainedModel(extractor, False, b"", (boat,), {"boat": {}})
        )
        for number in (3, 1, 4, 2):
            concepts.store_keyframes(connection, number, extractor.key, Keyframes(b"", b""))
            concepts.store_scores(connection, number, "id", {"boat": Scores(b"", 0.5, 0)})
    pages = [
        collection.concepts.showing("boat", cursor=str(offset), limit=1) for offset in range(4)
    ]
    assert [page.items[0].id for page in pages] == [
        reference.id for reference in collection.references().items
    ]


def test_sqlite_commits_with_fullfsync(empty_collection):
    with empty_collection.catalog.begin_write() as connection:
        assert connection.exec_driver_sql("PRAGMA fullfsync").scalar() == 1


@pytest.mark.parametrize("encoding", ["SQL_ASCII", "LATIN1"])
def test_non_utf8_database_is_rejected(database_factory, tmp_path, encoding):
    with pytest.raises(CatalogError, match=f"encoding {encoding}, and cliptrace requires UTF-8"):
        Collection(tmp_path / "data", database_url=database_factory(encoding))
    assert not (tmp_path / "data").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="macOS limits a path to 1,024 bytes")
def test_long_indexed_values_are_stored(database_kind, empty_collection, short_clips, tmp_path):
    generator = random.Random(0)  # PostgreSQL would compress a repetitive index entry.
    directory = tmp_path.joinpath(*(generator.randbytes(100).hex() for _ in range(15))).resolve()
    directory.mkdir(parents=True)
    path = shutil.copy(short_clips[0], directory / "film.mp4")
    (directory / "film.srt").write_text("1\n00:00:01,000 --> 00:00:02,000\nlighthouse\n")
    text = "".join(chr(generator.randrange(0x20000, 0x2A000)) for _ in range(3000))
    reference = empty_collection.add(path, Details(text, text, (text[:500],))).reference
    assert [result.paths for result in empty_collection.find("lighthouse").items] == [(str(path),)]
    empty_collection.remove(reference.id)
    assert empty_collection.add(path, name=text).reference.name == text
    for options in ({"owner": text}, {"run_id": text[:65]}):
        with pytest.raises(InvalidInputError, match="at most"):
            empty_collection.search(path, **options)
