"""The features that an operator uses: webhooks, metrics, logs, settings and the spool."""

import os
import shutil
import socket
import subprocess
import sys
from contextlib import redirect_stdout

import pytest

from cliptrace.core.errors import DiskFullError, InvalidInputError
from cliptrace.operations.keys import find_key
from cliptrace_service.admin_key import bootstrap_admin_key
from cliptrace_service.settings import read_settings
from cliptrace_service.spool import Spool
from support.raw_http import read_metric
from support.server import wait_until


def test_matches_and_finished_jobs_send_signed_webhooks(admin, receiver, excerpt):
    run = admin.search_file(excerpt).json()
    job = admin.wait_for_job(admin.search_file(excerpt, wait=False))
    for event_type, data in (
        ("run.matched", run),
        ("job.finished", job),
        ("run.matched", job["result"]),
    ):
        assert [payload for _, payload in receiver.wait_for_attempts(event_type, data["id"])] == [
            data
        ]


def test_webhook_is_retried_under_one_id_and_follows_no_redirect(server, admin, receiver):
    receiver.status = 307
    job = admin.wait_for_job(admin.add_reference(b"not a video"))
    receiver.wait_for_attempts("job.finished", job["id"], status=307)
    receiver.status = 204
    attempts = receiver.wait_for_attempts("job.finished", job["id"])
    assert len(attempts) > 1
    assert len({delivery_id for delivery_id, _ in attempts}) == 1
    assert server.read_log_events("webhook")[-1]["host"] == "127.0.0.1"
    assert any(event["fault"] == "status 307" for event in server.read_log_events("webhook"))
    assert "private" not in server.log.read_text()
    wait_until(lambda: read_metric(server, "cliptrace_webhooks_pending") == 0)


def test_metrics_report_searches_and_the_collection_size(server, admin, excerpt):
    def read_counts():
        return (
            read_metric(server, "cliptrace_searches_total", outcome="match"),
            read_metric(server, "cliptrace_http_requests_total", route="/v1/search", status="200"),
        )

    before = read_counts()
    admin.search_file(excerpt)
    assert read_counts() == (before[0] + 1, before[1] + 1)
    assert read_metric(server, "cliptrace_search_cpu_seconds_total") > 0
    assert read_metric(server, "cliptrace_search_cpu_seconds_total", stage="elapsed") == 0
    assert read_metric(server, "cliptrace_references") == 4
    assert read_metric(server, "cliptrace_reference_seconds") == pytest.approx(48, abs=1)


def test_request_id_links_the_response_to_the_log(server, admin):
    for client_id, is_used in ("trace-1", True), ("two words", False):
        request_id = admin.get("/v1/runs/x", headers={"x-request-id": client_id}).headers[
            "x-request-id"
        ]
        assert (request_id == client_id) is is_used
        [event] = wait_until(
            lambda expected=request_id: [
                e for e in server.read_log_events("request") if e["request_id"] == expected
            ]
        )
        assert (event["route"], event["status"]) == ("/v1/runs/{id}", 404)
        assert event["key_id"] == "environment"


def test_initial_admin_key_is_printed_on_a_terminal_and_not_written(empty_collection):
    master_fd, slave_fd = os.openpty()
    with (
        os.fdopen(slave_fd, "w") as output,
        os.fdopen(master_fd) as terminal_output,
        redirect_stdout(output),
    ):
        bootstrap_admin_key(empty_collection)
        secret = next(line for line in terminal_output if "ct_" in line).strip()
    assert find_key(empty_collection.catalog, secret).role == "admin"
    assert not (empty_collection.directory.root / "admin-key").exists()


def test_port_in_use_is_reported_without_a_traceback(server):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        result = server.run_command("serve", "--port", listener.getsockname()[1])
    assert result.returncode != 0
    assert "Cannot listen" in result.stderr
    assert "Traceback" not in result.stderr


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "cliptrace_service", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "serve" in result.stdout
    assert not loaded & {"numpy", "sqlalchemy", "fastapi", "av", "pydantic_settings"}


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("CLIPTRACE_MAX_QUERY_SIZE", "plenty"),
        ("CLIPTRACE_SEARCH_TIMEOUT_S", "nan"),
        ("CLIPTRACE_ADMIN_KEY", "pässword"),
        ("CLIPTRACE_WEBHOOK_SECRET", "c2hvcnQ="),
        ("CLIPTRACE_WEBHOOK_URLS", "file:///hook"),
        ("CLIPTRACE_WEBHOOK_URLS", "http://127.0.0.1/unsigned"),
    ],
)
def test_invalid_setting_error_names_the_variable_but_not_the_value(monkeypatch, variable, value):
    monkeypatch.setenv(variable, value)
    with pytest.raises(InvalidInputError, match=variable) as caught:
        read_settings()
    assert value not in str(caught.value)


def test_orphan_removal_keeps_locked_uploads_and_those_of_jobs(tmp_path):
    spool = Spool(tmp_path)
    with spool.create_file() as queued, spool.create_file() as orphan:
        queued.persist_file()
        orphan.persist_file()
    with spool.create_file() as locked:
        Spool(tmp_path).remove_orphans(lambda file_id: file_id == queued.id)
        assert set(tmp_path.iterdir()) == {queued.path, locked.path}


def test_uploads_leave_the_reserved_space_free(tmp_path):
    half_free_bytes = shutil.disk_usage(tmp_path).free // 2
    spool = Spool(tmp_path, reserved_bytes=half_free_bytes)
    spool.require_free_space(half_free_bytes // 2)
    with pytest.raises(DiskFullError):
        spool.require_free_space(half_free_bytes * 3 // 2)
