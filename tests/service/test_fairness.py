"""Idle, slow or busy clients must not block other clients. The server has one core."""

import http.client
import select
import shutil
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import psutil
import pytest

from support.raw_http import SlowUpload, assert_problem, create_key, read_metric
from support.server import Server, wait_until

pytestmark = pytest.mark.slow

DESCRIPTOR_LIMIT = 256
SLOT_COUNT = 8
TIMEOUT_S = 1
# Only a failing test waits this long.
FAILURE_TIMEOUT_S = 30


@pytest.fixture(scope="module")
def server(indexed_directory, tmp_path_factory):
    with Server(
        shutil.copytree(indexed_directory, tmp_path_factory.mktemp("shared") / "data"),
        descriptor_limit=DESCRIPTOR_LIMIT,
        cores=1,
        max_searches=SLOT_COUNT,
        max_uploads=SLOT_COUNT,
        header_timeout_s=TIMEOUT_S,
        upload_idle_s=2 * TIMEOUT_S,
    ) as server:
        yield server


def open_connection(server, data=b""):
    """Connect to `server`, send `data`, and return the socket."""
    connection = socket.create_connection(("127.0.0.1", server.port), FAILURE_TIMEOUT_S)
    connection.sendall(data)
    return connection


def send_bytes_until_closed(connection):
    """Send a byte every 0.1 s until the server closes `connection`.

    Return the bytes received from the server.
    """
    output, deadline_s = b"", time.monotonic() + FAILURE_TIMEOUT_S
    with connection, suppress(ConnectionError):
        while True:
            assert time.monotonic() < deadline_s, "the connection is still open"
            if not select.select([connection], [], [], 0.1)[0]:
                connection.sendall(b" ")
            elif received := connection.recv(65536):
                output += received
            else:
                break
    return output


def test_idle_connections_beyond_the_descriptor_limit_are_evicted(server, excerpt):
    log_size = server.log.stat().st_size
    with ExitStack() as stack:
        upload = stack.enter_context(SlowUpload(server, "/v1/search", excerpt.read_bytes()))
        for _ in range(DESCRIPTOR_LIMIT + 50):
            stack.enter_context(open_connection(server))
        upload.send_body()
        assert server.create_client().get("/health", timeout=FAILURE_TIMEOUT_S).status_code == 200
        assert upload.read_response().json()["matches"]
    assert read_metric(server, "cliptrace_connections_dropped_total", reason="evicted") > 0
    assert len(server.read_log_events("connection limit reached")) == 1
    assert server.read_log_events("accept failed") == []
    assert server.log.stat().st_size - log_size < 5000


def test_slow_clients_time_out_and_a_slow_steady_upload_does_not(server, excerpt):
    authorization = f"Authorization: Bearer {server.settings['admin_key']}\r\n"
    body_headers = "Host: a\r\nContent-Length: 900000\r\nContent-Type: "
    form_headers = f"{body_headers}multipart/form-data; boundary=b\r\n\r\n"
    form_start = '--b\r\nContent-Disposition: form-data; name="file"\r\n\r\n' + "x" * 500_000
    partial_headers = "GET /health HTTP/1.1\r\nHost: a"
    expected_outputs = {
        partial_headers: b"",
        f"{partial_headers}\r\n\r\n{partial_headers}": b"HTTP/1.1 200",
        f"POST /v1/search HTTP/1.1\r\n{form_headers}": b"HTTP/1.1 401",
        f"POST /v1/search HTTP/1.1\r\n{authorization}{form_headers}{form_start}": b"HTTP/1.1 408",
        f"PATCH /v1/references/a HTTP/1.1\r\n{authorization}{body_headers}application/json"
        "\r\n\r\n": b"HTTP/1.1 408",
    }
    keep_alive = http.client.HTTPConnection("127.0.0.1", server.port)
    keep_alive.request("GET", "/health")
    keep_alive.getresponse().read()
    with (
        ThreadPoolExecutor(len(expected_outputs)) as threads,
        open_connection(server) as idle_connection,
        SlowUpload(server, "/v1/search", excerpt.read_bytes()) as steady_upload,
    ):
        connections = [open_connection(server, text.encode()) for text in expected_outputs]
        outputs = [
            threads.submit(send_bytes_until_closed, connection) for connection in connections
        ]
        while not all(output.done() for output in outputs):
            steady_upload.send_body(200)
            time.sleep(0.1)
        assert [output.result()[:12] for output in outputs] == list(expected_outputs.values())
        assert idle_connection.recv(1) == b""
        steady_upload.send_body()
        assert steady_upload.read_response().json()["matches"]
    keep_alive.request("GET", "/health")
    assert keep_alive.getresponse().status == 200
    keep_alive.close()


@pytest.mark.parametrize(("route", "status"), [("/v1/search", 200), ("/v1/search?wait=false", 202)])
def test_one_key_cannot_hold_every_slot(server, excerpt, route, status):
    busy_key, other_client = create_key(server)[1], server.create_client(create_key(server)[1])
    content = excerpt.read_bytes()
    with ExitStack() as stack:
        for _ in range(SLOT_COUNT):
            stack.enter_context(SlowUpload(server, route, content, key=busy_key))
        wait_until(lambda: read_metric(server, "cliptrace_in_progress") >= 6, FAILURE_TIMEOUT_S)
        assert_problem(
            server.create_client(busy_key).upload_file(route, b"small"), 429, "overloaded"
        )
        assert other_client.upload_file(route, excerpt).status_code == status
    wait_until(lambda: not server.list_uploads())


def test_long_searches_of_one_key_do_not_block_another_key(server, excerpt, long_video):
    busy_client, other_client = (server.create_client(create_key(server)[1]) for _ in range(2))
    running, queued = (busy_client.search_file(long_video, wait=False) for _ in range(2))
    try:
        busy_client.wait_for_job_state(running, lambda job: job["progress"] > 0)
        response = other_client.upload_file("/v1/search", excerpt, timeout=FAILURE_TIMEOUT_S)
        job = other_client.wait_for_job(other_client.search_file(excerpt, wait=False))
        assert response.json()["matches"]
        assert job["result"]["matches"]
        statuses = [job["status"] for job in busy_client.list_items("/v1/jobs")]
        assert statuses == ["queued", "running"]
    finally:
        for accepted in queued, running:
            busy_client.post(f"{accepted.headers['location']}/cancel")
    wait_until(lambda: not server.list_uploads())


def test_descriptor_exhaustion_is_a_503_and_the_server_recovers(server, excerpt):
    process = psutil.Process(server.process.pid)
    if not hasattr(process, "rlimit"):
        pytest.skip("needs Linux, to lower the descriptor limit of another process")
    server.admin.get("/health")  # Opens the connection that the refused request uses.
    process.rlimit(psutil.RLIMIT_NOFILE, (3, DESCRIPTOR_LIMIT))
    try:
        rejected = server.admin.search_file(excerpt)
        with open_connection(server):
            wait_until(lambda: server.read_log_events("accept failed"), FAILURE_TIMEOUT_S)
    finally:
        process.rlimit(psutil.RLIMIT_NOFILE, (DESCRIPTOR_LIMIT, DESCRIPTOR_LIMIT))
    assert_problem(rejected, 503, "resource_exhausted")
    assert server.create_client(server.settings["admin_key"]).search_file(excerpt).json()["matches"]
    assert len(server.read_log_events("accept failed")) == 1
