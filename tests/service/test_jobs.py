import shutil

import pytest

from cliptrace.operations.maintenance.catalog_move import move_catalog
from support.raw_http import assert_problem
from support.server import Server, wait_until

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def server(request, server, indexed_directory, tmp_path_factory):
    if request.param == "sqlite":
        yield server
        return
    database_url = request.getfixturevalue("database_factory")()
    data = shutil.copytree(indexed_directory, tmp_path_factory.mktemp("moved") / "data")
    move_catalog(data, database_url)
    with Server(data, cores=2, job_attempts=2, database_url=database_url) as postgresql_server:
        yield postgresql_server


@pytest.fixture
def admin(server):
    return server.admin


def test_non_media_file_fails_its_job_without_a_retry(server, admin):
    job = admin.wait_for_job(admin.add_reference(b"not a video"))
    assert (job["status"], job["failures"], job["result"]) == ("failed", 1, None)
    assert (job["error"]["code"], job["error"]["status"]) == ("unreadable_media", 422)
    assert admin.list_items("/v1/jobs")[0] == job
    assert admin.post(f"/v1/jobs/{job['id']}/cancel").json() == job
    wait_until(lambda: not server.list_uploads())


@pytest.fixture(autouse=True)
def _job_cleanup(server):
    """Cancel unfinished jobs after each test, to release the shared server's workers."""
    yield
    for job in server.admin.list_items("/v1/jobs"):
        if not job["finished_at"]:
            server.admin.post(f"/v1/jobs/{job['id']}/cancel")
    wait_until(lambda: not server.list_uploads())


def start_suspended_job(server, content):
    """Start indexing `content`, suspend its worker, and return the 202 response.

    The job then holds its slot and its worker until it is cancelled, at any machine load.
    """
    accepted = server.admin.add_reference(content)
    job = server.admin.wait_for_job_state(accepted, lambda job: job["progress"] > 0)
    assert job["status"] == "running"
    [worker] = wait_until(lambda: server.list_readers(server.data / "uploads" / job["id"]))
    worker.suspend()
    return accepted


def test_searches_run_during_indexing_and_indexing_can_be_cancelled(
    server, admin, excerpt, long_video
):
    references = admin.list_items("/v1/references")
    first, second = (start_suspended_job(server, long_video + bytes(188 * n)) for n in range(2))
    queued = admin.add_reference(excerpt)
    assert admin.search_file(excerpt).json()["matches"]
    assert admin.wait_for_job(admin.search_file(excerpt, wait=False))["result"]["matches"]

    assert admin.post(f"{queued.headers['location']}/cancel").json()["status"] == "cancelled"
    for running in second, first:
        admin.post(f"{running.headers['location']}/cancel").raise_for_status()
    for running in second, first:
        job = admin.wait_for_job(running)
        assert (job["status"], job["failures"]) == ("cancelled", 0)
    wait_until(lambda: not server.list_uploads())
    assert admin.list_items("/v1/references") == references


def test_decoder_crash_fails_only_its_own_job(server, admin, excerpt, long_video):
    accepted = admin.add_reference(long_video)
    [file] = server.list_uploads()
    for failures in 1, 2:
        [reader] = wait_until(lambda: server.list_readers(file))
        reader.kill()
        admin.wait_for_job_state(
            accepted, lambda job, failures=failures: job["failures"] == failures
        )
    job = admin.wait_for_job(accepted)
    assert (job["status"], job["error"]["code"]) == ("failed", "processing_failed")
    assert admin.search_file(excerpt).json()["matches"]


def test_unknown_job_is_not_found(admin):
    assert_problem(admin.get("/v1/jobs/%00"), 404, "not_found")
