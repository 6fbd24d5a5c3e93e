"""Several hosts may share a PostgreSQL catalog, but not a SQLite catalog."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from sqlalchemy import select

from cliptrace import Collection, Details
from cliptrace.catalog import jobs, keys
from cliptrace.catalog.base import metadata
from cliptrace.catalog.database import Catalog
from cliptrace.core.errors import (
    CatalogError,
    DamagedDataError,
    DataDirectoryError,
    InvalidInputError,
)
from cliptrace.core.roles import Role
from cliptrace.operations.maintenance.catalog_move import move_catalog
from cliptrace.storage import host_lock
from support.collection_checks import (
    assert_intact_and_compacted,
    get_reference_by_name,
    list_reference_names,
    read_directory_contents,
)
from support.dask_cluster import find_closed_port
from support.search_results import search_and_summarize
from support.server import Server

RECORD_CLAIMS_SQL = """
CREATE TABLE claims (id text);
CREATE FUNCTION record() RETURNS trigger LANGUAGE plpgsql
    AS 'BEGIN INSERT INTO claims VALUES (new.id); RETURN new; END';
CREATE TRIGGER claimed AFTER UPDATE ON jobs FOR EACH ROW
    WHEN (new.lease IS DISTINCT FROM old.lease AND new.lease IS NOT NULL) EXECUTE FUNCTION record()
"""


def read_all_rows(collection):
    """Return the sorted rows of each table, except the pairing of catalog and directory."""
    with collection.catalog.begin_read() as connection:
        return {
            table.name: sorted(map(repr, connection.execute(select(table))))
            for table in metadata.sorted_tables
            if table.name != "pairing"
        }


@pytest.fixture
def collection_factory(executor):
    """A function that opens the collection of a data directory and an optional database URL."""
    return lambda data, url=None: Collection(
        data, executor=executor, database_url=url, upkeep=False
    )


def test_a_second_host_is_rejected_while_a_sqlite_catalog_is_in_use(
    data_directory, collection_factory, monkeypatch
):
    with collection_factory(data_directory), collection_factory(data_directory):
        monkeypatch.setattr(host_lock, "read_host_id", lambda: "another")
        with pytest.raises(DataDirectoryError, match=r"Another host .* PostgreSQL"):
            collection_factory(data_directory)
    with ThreadPoolExecutor(8) as thread_pool:  # As after a reboot: the first host's lock is stale.
        list(thread_pool.map(lambda _: collection_factory(data_directory).close(), range(8)))


def test_a_move_preserves_all_rows_and_the_backup_is_a_data_directory(
    data_directory,
    collection_factory,
    database_factory,
    multi_segment_query,
    short_clips,
    tmp_path,
    monkeypatch,
):
    url = database_factory()
    with collection_factory(data_directory) as collection:
        collection.edit(
            get_reference_by_name(collection, "film1.mp4").id,
            Details("Æsop's heron", tags=("bird",)),
        )
        with collection.catalog.begin_write() as connection:
            keys.add_key(connection, keys.generate_secret(), Role.SEARCH, "a key")
            jobs.add_job(connection, "a", "search", "owner", {"name": None})
        expected, expected_content = (
            search_and_summarize(collection, multi_segment_query),
            read_all_rows(collection),
        )
        with pytest.raises(DataDirectoryError, match="in use"):
            move_catalog(data_directory, url)
    move_catalog(data_directory, url)
    with collection_factory(data_directory, url) as moved:
        assert read_all_rows(moved) == expected_content
        moved.backup(tmp_path / "backup")
        assert search_and_summarize(moved, multi_segment_query) == expected
        assert [item.name for item in moved.find("heron").items] == ["film1.mp4"]
        monkeypatch.setattr(host_lock, "read_host_id", lambda: "another")
        with collection_factory(data_directory, url) as other_host:
            other_host.add(short_clips[5])
        assert list_reference_names(moved)[-1] == "short5.mp4"
        assert_intact_and_compacted(moved)
    with collection_factory(tmp_path / "backup") as backup:
        assert read_all_rows(backup) == expected_content
        assert len(backup.find("heron").items) == 1
        assert not backup.check()


def test_a_directory_is_never_opened_with_the_wrong_catalog(
    data_directory, collection_factory, database_factory, tmp_path
):
    url, other_url = database_factory(), database_factory()
    unmoved = shutil.copytree(data_directory, tmp_path / "unmoved")
    move_catalog(data_directory, url)
    collection_factory(tmp_path / "other", other_url).close()
    expected_content = read_directory_contents(tmp_path)
    for directory, address, error, message in [
        (data_directory, None, DataDirectoryError, "Set CLIPTRACE_DATABASE_URL to its URL"),
        (data_directory, other_url, DataDirectoryError, "another data directory"),
        (data_directory, database_factory(), DamagedDataError, "Check CLIPTRACE_DATABASE_URL"),
        (tmp_path / "new", url, DataDirectoryError, "another data directory"),
        (unmoved, url, DataDirectoryError, "move-catalog"),
    ]:
        with pytest.raises(error, match=message):
            collection_factory(directory, address)
    with pytest.raises(InvalidInputError, match="holds a catalog already"):
        move_catalog(unmoved, url)
    with pytest.raises(DataDirectoryError, match="in a database already"):
        move_catalog(data_directory, database_factory())
    assert read_directory_contents(tmp_path) == expected_content


@pytest.mark.parametrize("url", ["me:secret", "mysql://me:secret@/x", "postgres://me:secret@a:b/x"])
def test_the_error_for_an_invalid_url_omits_the_password(url):
    with pytest.raises(InvalidInputError, match="postgresql://USER") as raised:
        Catalog(url)
    assert "secret" not in str(raised.value)


def test_an_unreachable_database_leaves_the_catalog_unmoved(data_directory, collection_factory):
    pytest.importorskip("psycopg")
    with pytest.raises(CatalogError) as raised:
        move_catalog(data_directory, f"postgres://me:secret@127.0.0.1:{find_closed_port()}/x")
    assert "secret" not in str(raised.value)
    with closing(collection_factory(data_directory)) as collection:
        assert list_reference_names(collection)


def test_two_servers_share_references_keys_runs_and_jobs(database_factory, short_clips, tmp_path):
    settings = {"database_url": database_factory(), "cores": 1, "admin_key": "the same for both"}
    (tmp_path / "data").mkdir()
    (tmp_path / "mounted").symlink_to("data")
    with (
        Server(tmp_path / "data", **settings) as first,
        Server(tmp_path / "mounted", **settings) as second,
    ):
        assert (
            first.admin.wait_for_job(first.admin.add_reference(short_clips[0]))["status"]
            == "succeeded"
        )
        secret = first.run_command("keys", "create").stdout.strip()
        run = second.create_client(secret).search_file(short_clips[0]).json()
        assert [match["reference"]["name"] for match in run["matches"]] == ["short0.mp4"]
        assert first.create_client(secret).get(f"/v1/runs/{run['id']}").json() == run

        with closing(Catalog(settings["database_url"])) as catalog:
            with catalog.begin_write() as connection:
                connection.exec_driver_sql(RECORD_CLAIMS_SQL)
            accepted = [
                server.admin.search_file(short_clips[0], wait=False)
                for server in [first, second] * 6
            ]
            finished = [first.admin.wait_for_job(response) for response in accepted]
            with catalog.begin_read() as connection:
                claims = connection.exec_driver_sql("SELECT id FROM claims").scalars().all()
        assert {job["status"] for job in finished} == {"succeeded"}
        assert sorted(claims) == sorted(job["id"] for job in finished)
        assert all(len(server.read_log_events("job finished")) > 1 for server in (first, second))
