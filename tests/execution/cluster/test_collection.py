import io
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from cliptrace import Collection, Control, Details, SearchOptions
from cliptrace.cluster import connect
from cliptrace.core.errors import DamagedDataError
from support.collection_checks import (
    assert_intact_and_compacted,
    get_reference_by_name,
    list_reference_names,
)
from support.dask_cluster import kill_process_tree
from support.search_results import search_and_summarize, summarize_matches
from support.server import Server, wait_until


def build_open_file_predicate(name):
    """Return a predicate that tests whether a process has `name` in an open file's path."""
    return lambda process: any(name in file.path for file in process.open_files())


def list_mapped_segments(worker):
    """Return the paths of the segments that the child processes of `worker` have mapped."""
    processes = psutil.Process(worker.pid).children()
    paths = {Path(mapping.path) for process in processes for mapping in process.memory_maps()}
    return {path for path in paths if path.suffix == ".seg"}


@pytest.fixture(scope="module")
def long_query(multi_segment_query, tmp_path_factory):
    path = tmp_path_factory.mktemp("long") / "long.ts"
    path.write_bytes(multi_segment_query.read_bytes() * 10)
    return path


@pytest.fixture(scope="module")
def long_query_matches(multi_segment_data, executor, long_query):
    with Collection(multi_segment_data, executor=executor, upkeep=False) as local:
        return search_and_summarize(local, long_query)


def test_a_sharded_search_equals_a_local_search(
    cluster, remote_collection, collection, multi_segment_query
):
    expected = search_and_summarize(collection, multi_segment_query)
    assert {name for name, *_ in expected} >= {"film1.mp4", "short2.mp4"}
    assert search_and_summarize(remote_collection, multi_segment_query) == expected
    segments = set(remote_collection.directory.segments.iterdir())
    first, second = (list_mapped_segments(worker) & segments for worker in cluster.workers)
    assert first and second and first == segments - second
    assert not cluster.find_worker(build_open_file_predicate("catalog"))

    collection.edit(get_reference_by_name(collection, "short2.mp4").id, Details(tags=("kept",)))
    tagged = search_and_summarize(collection, multi_segment_query, tags=("kept",))
    assert (
        search_and_summarize(remote_collection, multi_segment_query, tags=("kept",))
        == tagged
        != expected
    )


def test_a_sharded_stream_search_equals_a_local_one(
    remote_collection, collection, multi_segment_query
):
    actual, expected = [], []
    remote_collection.watch(
        io.BytesIO(multi_segment_query.read_bytes()), actual.append, SearchOptions()
    )
    collection.watch(io.BytesIO(multi_segment_query.read_bytes()), expected.append, SearchOptions())
    assert summarize_matches(actual) == summarize_matches(expected) != []


def test_an_unshared_query_is_copied_for_the_workers(
    remote_collection, collection, multi_segment_query, monkeypatch
):
    monkeypatch.chdir(multi_segment_query.parent)
    expected = search_and_summarize(collection, multi_segment_query)
    assert (
        search_and_summarize(remote_collection, Path("/proc/self/cwd", multi_segment_query.name))
        == expected
    )
    assert not list(remote_collection.directory.staging.iterdir())


def test_an_unreadable_shard_raises_damaged_data_error(remote_collection, multi_segment_query):
    for segment in remote_collection.directory.segments.iterdir():
        segment.write_bytes(b"damaged")
        break
    with pytest.raises(DamagedDataError):
        remote_collection.search(multi_segment_query)


def test_segments_in_use_by_workers_survive_a_merge(
    remote_collection, collection, long_query, long_query_matches
):
    def run_one_compaction(_fraction):
        if not segments_after:
            collection.maintain(purge=True)
            segments_after.append(set(collection.directory.segments.iterdir()))

    segments_after, segments_before = [], set(collection.directory.segments.iterdir())
    assert (
        search_and_summarize(remote_collection, long_query, Control(run_one_compaction))
        == long_query_matches
    )
    assert segments_after[0] > segments_before
    assert_intact_and_compacted(remote_collection)


@pytest.mark.parametrize("killed_role", ["coordinator", "other"])
def test_killing_a_worker_during_a_search_changes_no_match(
    cluster, remote_collection, long_query, long_query_matches, killed_role
):
    with ThreadPoolExecutor() as thread_pool:
        search_future = thread_pool.submit(search_and_summarize, remote_collection, long_query)
        coordinator = wait_until(
            lambda: cluster.find_worker(build_open_file_predicate(long_query.name))
        )
        [other] = set(cluster.workers) - {coordinator}
        wait_until(
            lambda: (
                list_mapped_segments(other) & set(remote_collection.directory.segments.iterdir())
            )
        )
        kill_process_tree(coordinator if killed_role == "coordinator" else other)
        assert not search_future.done()
        assert search_future.result() == long_query_matches


def test_killing_a_worker_during_indexing_adds_each_file_once(
    cluster, empty_collection, short_clips, long_query, tmp_path
):
    data, files = tmp_path / "remote", [long_query, *short_clips[:3]]
    with (
        Collection(data, executor=connect(cluster.address, data), upkeep=False) as remote,
        ThreadPoolExecutor() as thread_pool,
    ):
        add_future = thread_pool.submit(remote.add_all, files)
        kill_process_tree(
            wait_until(lambda: cluster.find_worker(build_open_file_predicate(long_query.name)))
        )
        assert [added.created for added in add_future.result()] == [True] * 4
        assert_intact_and_compacted(remote)
        empty_collection.add_all(files)
        assert list_reference_names(remote) == list_reference_names(empty_collection)
        assert (
            search_and_summarize(remote, short_clips[1])
            == search_and_summarize(empty_collection, short_clips[1])
            != []
        )


def test_the_commands_and_the_server_accept_a_cluster(
    cluster, data_directory, short_clips, multi_segment_query
):
    with Server(
        data_directory, short_clips[5], "--cluster", cluster.address, share_size="1KB"
    ) as server:
        assert (
            server.admin.wait_for_job(server.admin.add_reference(short_clips[4]))["status"]
            == "succeeded"
        )
        matches = server.admin.search_file(multi_segment_query).json()["matches"]
        assert "short4.mp4" in {match["reference"]["name"] for match in matches}
        assert (
            "short5.mp4"
            in server.run_command("search", short_clips[5], "--cluster", cluster.address).stdout
        )
        assert not server.list_children()
