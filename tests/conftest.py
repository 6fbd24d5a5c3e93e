"""Fixtures for the whole suite: synthetic videos, collections and a shared executor."""

import os
import shutil

import pytest

from cliptrace import Collection
from cliptrace.execution.local.executor import LocalExecutor
from support.footage import ClipSpec, write_clips, write_video
from support.postgresql import run_postgresql_server

SLOW_FIXTURES = {"chromium", "dask", "database_factory"}


class SharedExecutor(LocalExecutor):
    """An executor that ignores `close`, so that the suite starts its workers only once."""

    def close(self):
        pass


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark as `slow` the tests that use Chromium, Dask or PostgreSQL."""
    for item in items:
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        if "postgresql" in map(str, parameters.values()) or SLOW_FIXTURES & set(item.fixturenames):
            item.add_marker("slow")


@pytest.fixture(scope="session", autouse=True)
def _clean_environment():
    """An environment without CLIPTRACE_ variables."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("CLIPTRACE_")]:
            patch.delenv(name)
        yield


@pytest.fixture(scope="session")
def executor():
    shared = SharedExecutor(cores=2)
    yield shared
    LocalExecutor.close(shared)


@pytest.fixture(scope="session")
def database_factory():
    """A function that returns the URL of a new, empty PostgreSQL database."""
    with run_postgresql_server() as create_database:
        yield create_database


@pytest.fixture(params=["sqlite", "postgresql"])
def database_kind(request, monkeypatch):
    """The catalog backend, SQLite or PostgreSQL, of the test's one new data directory.

    List this fixture before the test's other fixtures.
    """
    if request.param == "postgresql":
        monkeypatch.setenv("CLIPTRACE_DATABASE_URL", request.getfixturevalue("database_factory")())


@pytest.fixture(scope="session")
def reference_directory(tmp_path_factory):
    """A directory of film0.mp4 to film3.mp4: 12 s videos from the seeds 0 to 3."""
    directory = tmp_path_factory.mktemp("library")
    for seed in range(4):
        write_video(directory / f"film{seed}.mp4", seed, 12)
    return directory


@pytest.fixture(scope="session")
def short_clips(tmp_path_factory):
    """The paths of six 4 s videos (seeds 10 to 15) that are not in `reference_directory`."""
    directory = tmp_path_factory.mktemp("shorts")
    return [write_video(directory / f"short{number}.mp4", 10 + number, 4) for number in range(6)]


@pytest.fixture(scope="session")
def excerpt(tmp_path_factory):
    """The path of a query whose interval 2-7 s is a copy of film1 at 4-9 s."""
    pieces = [ClipSpec(80, 2), ClipSpec(1, 5, start_s=4), ClipSpec(81, 1)]
    return write_clips(tmp_path_factory.mktemp("excerpt") / "excerpt.mp4", pieces)


@pytest.fixture(scope="session")
def indexed_directory(reference_directory, executor, tmp_path_factory):
    """A shared data directory with `reference_directory` indexed. Modify only a copy."""
    directory = tmp_path_factory.mktemp("indexed") / "data"
    with Collection(directory, executor=executor) as collection:
        assert [added.created for added in collection.add_all(reference_directory)] == [True] * 4
    return directory


@pytest.fixture
def data_directory(indexed_directory, tmp_path):
    """A copy of `indexed_directory` that the test may modify."""
    return shutil.copytree(indexed_directory, tmp_path / "data")


@pytest.fixture
def collection(data_directory, executor):
    """The collection in `data_directory`, without background maintenance."""
    with Collection(data_directory, executor=executor, upkeep=False) as collection:
        yield collection


@pytest.fixture
def empty_collection(tmp_path, executor):
    """A collection with no references, and without background maintenance."""
    with Collection(tmp_path / "empty", executor=executor, upkeep=False) as collection:
        yield collection
