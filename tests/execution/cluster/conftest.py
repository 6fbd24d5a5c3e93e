import shutil
import sys

import pytest

from cliptrace import Collection
from cliptrace.cluster import connect
from support.dask_cluster import Cluster
from support.footage import ClipSpec, write_clips


@pytest.fixture(scope="session")
def dask():
    """Skip the test unless `distributed` is installed and the platform is Linux."""
    pytest.importorskip("distributed")
    if sys.platform != "linux":
        pytest.skip("these tests inspect the workers through /proc")


@pytest.fixture(scope="package")
def shared_cluster(dask, tmp_path_factory):
    """The cluster that this package's tests reuse."""
    with Cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture
def cluster(shared_cluster):
    """A scheduler with two single-threaded workers, even if the previous test killed some."""
    shared_cluster.replace_dead_workers()
    return shared_cluster


@pytest.fixture(scope="session")
def multi_segment_data(indexed_directory, short_clips, executor, tmp_path_factory):
    """A data directory with the four films and four `short_clips` in three segments.

    One segment also contains a deleted reference.
    """
    data = shutil.copytree(indexed_directory, tmp_path_factory.mktemp("segments") / "data")
    with Collection(data, executor=executor, upkeep=False) as collection:
        to_delete, *_ = collection.add_all(short_clips[4:5] + short_clips[:1])
        collection.add_all(short_clips[1:4])
        collection.remove(to_delete.reference.id)
    return data


@pytest.fixture
def data_directory(multi_segment_data, tmp_path):
    """A copy of `multi_segment_data` that the test may change."""
    return shutil.copytree(multi_segment_data, tmp_path / "data")


@pytest.fixture
def remote_collection(cluster, data_directory):
    """The collection in `data_directory` on `cluster`, with one shard per segment."""
    executor = connect(cluster.address, data_directory, share_bytes=1)
    with Collection(data_directory, executor=executor, upkeep=False) as collection:
        yield collection


@pytest.fixture(scope="session")
def multi_segment_query(tmp_path_factory):
    """A query with copies from every segment. It is MPEG-TS, so it can be concatenated."""
    clips = [ClipSpec(1, 4, start_s=3), *(ClipSpec(seed, 3.5) for seed in (10, 12, 14))]
    return write_clips(tmp_path_factory.mktemp("query") / "query.ts", clips)
