"""Inputs just below and just above each limit, on a server whose limits are small."""

import json
from contextlib import ExitStack

import av
import httpx
import psutil
import pytest

from cliptrace_service.api.access import MAX_JSON_BYTES
from support.footage import write_video
from support.raw_http import SlowUpload, assert_problem, create_key, read_metric
from support.server import Server, wait_until

QUERY_BYTES, REFERENCE_BYTES = 1_500_000, 2_500_000
MEMORY_CAP_BYTES = 4 << 30


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    limits = {
        "max_query_size": QUERY_BYTES,
        "max_reference_size": "2.5MB",
        "max_duration_s": 5,
        "max_pixels": 320 * 180,
        "max_streams": 3,
        "max_searches": 2,
        "max_uploads": 2,
        "upload_idle_s": 3,
    }
    with Server(tmp_path_factory.mktemp("strict") / "data", cores=1, **limits) as server:
        for process in psutil.Process(server.process.pid), *server.list_children():
            if hasattr(process, "rlimit"):
                process.rlimit(psutil.RLIMIT_DATA, (MEMORY_CAP_BYTES, MEMORY_CAP_BYTES))
        yield server


@pytest.fixture(scope="module")
def short_video(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("short") / "short.mp4", 30, 2)


def pad_mp4(path, size):
    """Return the bytes of the MP4 at `path`, padded to `size` with a `free` box."""
    padding_size = size - path.stat().st_size
    return path.read_bytes() + padding_size.to_bytes(4) + b"free" + bytes(padding_size - 8)


def write_audio_streams(source, target, count):
    """Write `count` copies of the audio stream of `source` to `target`, and return `target`."""
    with av.open(source) as source_container, av.open(target, "w") as target_container:
        streams = [
            target_container.add_stream_from_template(source_container.streams.audio[0])
            for _ in range(count)
        ]
        for stream in streams:
            with av.open(source) as input_container:
                for packet in input_container.demux(audio=0):
                    if packet.size:
                        packet.stream = stream
                        target_container.mux(packet)
    return target


def test_query_size_is_limited(server, short_video):
    assert server.admin.search_file(pad_mp4(short_video, QUERY_BYTES)).status_code == 200
    for wait in True, False:
        rejected = server.admin.search_file(pad_mp4(short_video, QUERY_BYTES + 1), wait=wait)
        assert "1,500,000 bytes" in assert_problem(rejected, 413, "limit_exceeded")
    assert server.list_uploads() == []


def test_reference_size_is_limited(server, short_video):
    admin = server.admin
    job = admin.wait_for_job(admin.add_reference(pad_mp4(short_video, REFERENCE_BYTES)))
    assert job["status"] == "succeeded"
    rejected = admin.add_reference(pad_mp4(short_video, REFERENCE_BYTES + 1))
    assert "2,500,000 bytes" in assert_problem(rejected, 413, "limit_exceeded")


def test_excessive_content_length_is_rejected_before_the_body_is_read(server):
    with SlowUpload(server, "/v1/search", b"", declared_size=1 << 40) as upload:
        assert_problem(upload.read_response(), 413, "limit_exceeded")


def test_chunked_body_size_is_limited(server, short_video):
    for size, status in (QUERY_BYTES, 200), (QUERY_BYTES + 1, 413):
        form = httpx.Request("POST", server.url, files={"file": pad_mp4(short_video, size)})
        headers = {"content-type": form.headers["content-type"]}
        response = server.admin.post("/v1/search", content=iter([form.read()]), headers=headers)
        assert response.status_code == status


def test_duration_pixel_count_and_stream_count_are_limited(server, short_video, tmp_path):
    admin = server.admin
    for limit_name, within_limit, over_limit in (
        (
            "duration",
            write_video(tmp_path / "a.mp4", 31, 4.7),
            write_video(tmp_path / "b.mp4", 31, 5.3),
        ),
        ("pixels", short_video, write_video(tmp_path / "c.mp4", 31, 1, size=(322, 180))),
        (
            "streams",
            write_audio_streams(short_video, tmp_path / "d.mp4", 3),
            write_audio_streams(short_video, tmp_path / "e.mp4", 4),
        ),
    ):
        assert admin.search_file(within_limit).status_code == 200
        assert limit_name in assert_problem(admin.search_file(over_limit), 413, "limit_exceeded")
        assert (
            admin.wait_for_job(admin.add_reference(over_limit))["error"]["code"] == "limit_exceeded"
        )


def test_json_body_size_is_limited(server):
    def send_patch(size):
        body = json.dumps({"title": "x"}).ljust(size)
        headers = {"content-type": "application/json"}
        return server.admin.patch("/v1/references/none", content=body, headers=headers)

    assert_problem(send_patch(MAX_JSON_BYTES), 404, "not_found")
    assert_problem(send_patch(MAX_JSON_BYTES + 1), 413, "limit_exceeded")


@pytest.mark.parametrize(("route", "status"), [("/v1/search", 200), ("/v1/search?wait=false", 202)])
def test_full_slot_pool_rejects_uploads_but_not_health_checks(server, short_video, route, status):
    client = server.create_client(create_key(server)[1])
    with ExitStack() as stack:
        uploads = [
            stack.enter_context(SlowUpload(server, route, short_video.read_bytes(), key=key))
            for key in (create_key(server)[1], create_key(server)[1])
        ]
        wait_until(lambda: read_metric(server, "cliptrace_in_progress") == 2)
        rejected = client.upload_file(route, short_video)
        assert client.get("/health").status_code == 200
        for upload in uploads:
            upload.send_body()
        assert [upload.read_response().status_code for upload in uploads] == [status, status]
    assert_problem(rejected, 429, "overloaded")
    assert int(rejected.headers["retry-after"]) > 0
    assert client.upload_file(route, short_video).status_code == status
    wait_until(lambda: not server.list_uploads())


def test_stalled_upload_releases_its_slot(server, short_video):
    with SlowUpload(server, "/v1/search", short_video.read_bytes()) as upload:
        upload.send_body(1000)
        assert_problem(upload.read_response(), 408, "upload_stalled")
    assert (server.list_uploads(), read_metric(server, "cliptrace_in_progress")) == ([], 0)


def test_full_disk_rejects_the_upload_and_the_server_recovers(server, short_video):
    process = psutil.Process(server.process.pid)
    if not hasattr(process, "rlimit"):
        pytest.skip("needs Linux, to limit the size of another process's files")
    original_limits = process.rlimit(psutil.RLIMIT_FSIZE)
    process.rlimit(psutil.RLIMIT_FSIZE, (1 << 20, original_limits[1]))
    rejected = server.admin.add_reference(pad_mp4(short_video, 2_000_000))
    process.rlimit(psutil.RLIMIT_FSIZE, original_limits)
    assert_problem(rejected, 507, "disk_full")
    assert server.list_uploads() == []
    assert server.admin.search_file(short_video).status_code == 200
