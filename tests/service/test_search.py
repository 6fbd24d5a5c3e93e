import random

import pytest

from support.footage import write_video
from support.raw_http import SlowUpload, assert_problem, create_key, read_metric
from support.server import wait_until


def assert_excerpt_match(run):
    """Assert that `run` has exactly the match that the `excerpt` fixture contains."""
    [match] = run["matches"]
    assert match["reference"]["name"] == "film1.mp4"
    boundaries = [
        match[f"{side}_{boundary}"]
        for side in ("query", "reference")
        for boundary in ("start", "end")
    ]
    assert boundaries == pytest.approx([2, 7, 4, 9], abs=0.5)
    assert match["speed"] == pytest.approx(1, abs=0.05)
    assert match["video"]["flipped"] is False
    assert match["audio"]["pitch_semitones"] == pytest.approx(0, abs=0.3)


def test_search_localizes_the_copy_and_stores_the_run_but_not_the_clip(server, admin, excerpt):
    run = admin.search_file(excerpt).json()
    assert_excerpt_match(run)
    assert (run["profile"], run["query"]["name"], run["warnings"]) == (
        "balanced",
        "excerpt.mp4",
        [],
    )
    assert run["query"]["duration"] == pytest.approx(8, abs=0.2)
    assert admin.get(f"/v1/runs/{run['id']}").json() == run
    assert server.list_uploads() == []


def test_unrelated_video_returns_a_run_without_matches(admin, tmp_path):
    response = admin.search_file(write_video(tmp_path / "other.mp4", 77, 4))
    assert (response.status_code, response.json()["matches"]) == (200, [])


def test_profile_sets_the_threshold_and_min_score_replaces_it(admin, excerpt):
    strict = admin.search_file(excerpt, profile="nofa").json()
    replaced = admin.search_file(excerpt, profile="nofa", min_score=0).json()
    assert (strict["profile"], strict["threshold"], replaced["threshold"]) == ("nofa", 0.99, 0)


def test_wait_false_returns_a_job_whose_result_is_the_run(server, admin, excerpt):
    job = admin.wait_for_job(admin.search_file(excerpt, wait=False, profile="nofa"))
    assert (job["status"], job["progress"], job["error"]) == ("succeeded", 1, None)
    assert_excerpt_match(job["result"])
    assert job["result"]["profile"] == "nofa"
    assert admin.get(f"/v1/runs/{job['result']['id']}").json() == job["result"]
    wait_until(lambda: not server.list_uploads())


@pytest.mark.parametrize(
    "parameters",
    [{"profile": "x"}, {"min_score": 1.01}, {"min_score": "nan"}, {"min-score": 0}, {"wait": 2}],
)
def test_error_names_the_invalid_parameter(admin, excerpt, parameters):
    [name] = parameters
    assert name in assert_problem(admin.search_file(excerpt, **parameters), 422, "invalid_input")


@pytest.mark.parametrize("content", [b"", b"just some notes\n", bytes(4096)])
def test_non_media_is_rejected_without_a_server_path(server, admin, content):
    detail = assert_problem(admin.search_file(content), 422, "unreadable_media")
    assert str(server.data) not in detail
    assert server.list_uploads() == []


def test_playlist_cannot_make_the_server_read_another_file(admin, reference_directory):
    playlist = f"ffconcat version 1.0\nfile {reference_directory / 'film1.mp4'}\n".encode()
    assert_problem(admin.search_file(playlist), 422, "unreadable_media")


@pytest.mark.parametrize("seed", range(8))
def test_corrupted_media_returns_a_run_or_a_client_error(admin, excerpt, seed):
    rng, content = random.Random(seed), bytearray(excerpt.read_bytes())
    for _ in range(rng.choice([3, 30, 300])):
        start = rng.randrange(len(content))
        content[start : start + 8] = rng.randbytes(8)
    response = admin.search_file(bytes(content))
    if response.status_code == 200:
        assert {match["reference"]["name"] for match in response.json()["matches"]} <= {"film1.mp4"}
    else:
        assert response.json()["code"] in ("unreadable_media", "limit_exceeded")


@pytest.mark.parametrize(
    ("sent_name", "expected_name"),
    [("../../up.mp4", "up.mp4"), ("C:\\clips\\a.mp4", "a.mp4"), ("=映画 <b>.mp4", "=映画 <b>.mp4")],
)
def test_file_name_is_text_and_never_a_path(admin, excerpt, sent_name, expected_name):
    assert (
        admin.upload_file("/v1/search", excerpt, name=sent_name).json()["query"]["name"]
        == expected_name
    )


def test_runs_are_listed_newest_first_across_pages(server, excerpt):
    client = server.create_client(create_key(server)[1])
    run_ids = [client.search_file(excerpt).json()["id"] for _ in range(3)]
    assert [run["id"] for run in client.list_items("/v1/runs", limit=2)] == run_ids[::-1]
    assert_problem(client.get("/v1/runs?cursor=x"), 422, "invalid_input")


@pytest.mark.parametrize("route", ["/v1/search", "/v1/references"])
def test_disconnect_during_an_upload_leaves_no_file_or_job(server, admin, excerpt, route):
    jobs = admin.list_items("/v1/jobs")
    with SlowUpload(server, route, excerpt.read_bytes()) as upload:
        upload.send_body(10_000)
        wait_until(server.list_uploads)
    wait_until(lambda: not server.list_uploads())
    assert admin.list_items("/v1/jobs") == jobs


def test_disconnect_during_a_search_cancels_it(server, admin, excerpt, long_video):
    runs = admin.list_items("/v1/runs")
    with SlowUpload(server, "/v1/search", long_video) as upload:
        upload.send_body()
        [file] = wait_until(server.list_uploads)
        wait_until(lambda: server.list_readers(file))
    wait_until(lambda: not server.list_uploads())
    wait_until(lambda: not server.list_readers(file))
    assert read_metric(server, "cliptrace_in_progress") == 0
    assert admin.list_items("/v1/runs") == runs
    assert_excerpt_match(admin.search_file(excerpt).json())
