"""Start-up, graceful shutdown and crash recovery. Each test needs its own server."""

import stat
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from support.raw_http import SlowUpload, assert_problem
from support.server import Server, wait_until

pytestmark = pytest.mark.slow

SOAK_SCRIPT = Path(__file__).parents[2] / "benchmarks/soak.py"


def test_state_survives_a_graceful_stop_and_a_kill(
    tmp_path, reference_directory, receiver, excerpt, long_video
):
    settings = {"cores": 1, "job_lease_s": 2, "max_queued_jobs": 1, **receiver.settings}
    with Server(
        tmp_path / "data", reference_directory / "film1.mp4", admin_key="", **settings
    ) as server:
        key_file = server.data / "admin-key"
        key = key_file.read_text().strip()
        assert stat.S_IMODE(key_file.stat().st_mode) == 0o600
        admin = server.create_client(key)

        # A graceful stop completes the request in progress, and requeues the running job.
        accepted = admin.add_reference(long_video)
        assert_problem(admin.add_reference(excerpt), 429, "overloaded")
        admin.wait_for_job_state(accepted, lambda job: job["progress"] > 0)
        receiver.status = 503
        with SlowUpload(server, "/v1/search", excerpt.read_bytes(), key=key) as upload:
            wait_until(lambda: len(server.list_uploads()) == 2)
            server.process.terminate()
            upload.send_body()
            run = upload.read_response().json()
        assert [match["reference"]["name"] for match in run["matches"]] == ["film1.mp4"]
        assert server.process.wait(60) == 0
        receiver.status = 204

        # The key, the job and the pending webhook all survive the restart.
        server.start_process()
        server.wait_until_ready()
        receiver.wait_for_attempts("run.matched", run["id"])
        [file] = server.list_uploads()
        wait_until(lambda: server.list_readers(file))

        # After a kill the workers exit, no failure is counted, and the orphaned upload is removed.
        with SlowUpload(server, "/v1/search", excerpt.read_bytes(), key=key):
            wait_until(lambda: len(server.list_uploads()) == 2)
            workers = server.list_children()
            server.kill_process(include_workers=False)
        wait_until(lambda: not any(map(is_running, workers)))
        server.settings |= {"search_timeout_s": 0.5, "retention_days": 1e-6}
        server.start_process()
        server.wait_until_ready()
        wait_until(lambda: server.list_readers(file))
        assert server.list_uploads() == [file]
        job = admin.get(accepted.headers["location"]).json()
        assert (job["status"], job["failures"]) == ("running", 0)
        admin.post(f"/v1/jobs/{job['id']}/cancel")
        assert admin.wait_for_job(accepted)["status"] == "cancelled"

        wait_until(lambda: admin.get(f"/v1/runs/{run['id']}").status_code == 404)
        assert "0.5" in assert_problem(admin.search_file(long_video), 413, "time_limit_exceeded")
        assert key not in server.log.read_text()
        assert len(server.read_log_events("admin key written")) == 1


def test_shutdown_cancels_requests_that_exceed_the_grace_period(data_directory, long_video):
    with (
        Server(data_directory, cores=1, stop_grace_s=1) as server,
        SlowUpload(server, "/v1/search", long_video) as search_request,
        SlowUpload(server, "/v1/references", long_video) as unsent_request,
    ):
        search_request.send_body()
        wait_until(lambda: any(map(server.list_readers, server.list_uploads())))
        server.process.terminate()
        for request in search_request, unsent_request:
            assert_problem(request.read_response(), 503, "cancelled")
        assert server.process.wait(60) == 0
        assert server.list_uploads() == []
        assert server.run_command("runs", "list", "--json").stdout == ""
        assert "Traceback" not in server.log.read_text()


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_seeded_kills_under_load_lose_and_duplicate_nothing():
    options = ["--count=3", "--clients=2", "--cores=1", "--seed=1"]
    result = subprocess.run(
        [sys.executable, SOAK_SCRIPT, "kills", *options], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr
