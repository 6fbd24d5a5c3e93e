import shutil

import pytest

from support.footage import write_video
from support.server import Server
from support.webhook_receiver import run_receiver


@pytest.fixture(scope="session")
def receiver():
    with run_receiver() as receiver:
        yield receiver


@pytest.fixture(scope="session")
def server(indexed_directory, receiver, tmp_path_factory):
    """Yield a shared server with the references film0 to film3.

    A test that adds a reference must remove that reference.
    """
    data = shutil.copytree(indexed_directory, tmp_path_factory.mktemp("served") / "data")
    with Server(data, cores=2, job_attempts=2, **receiver.settings) as server:
        yield server


@pytest.fixture(scope="session")
def admin(server):
    return server.admin


@pytest.fixture(scope="session")
def long_video(tmp_path_factory):
    """Return one hour of concatenated transport streams, for tests that interrupt a job."""
    clip = write_video(tmp_path_factory.mktemp("long") / "clip.ts", 92, 4, size=(96, 54))
    return clip.read_bytes() * 900
