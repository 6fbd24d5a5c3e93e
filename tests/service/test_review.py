"""The routes that the review page uses, and how the page is served."""

import csv
import re

import pytest

from cliptrace_service.api.review_page import WEB_DIRECTORY
from support.footage import write_video
from support.raw_http import assert_problem, create_key


@pytest.fixture
def film1_url(admin):
    """Yield the URL of film1.mp4, the reference that `excerpt` copies.

    Clear the reference's tags and exclusions at teardown.
    """
    references = admin.list_items("/v1/references")
    url = next(f"/v1/references/{r['id']}" for r in references if r["name"] == "film1.mp4")
    yield url
    admin.patch(url, json={"tags": []}).raise_for_status()
    admin.put(f"{url}/exclusions", json={"items": []}).raise_for_status()


def search_matches(client, clip, **parameters):
    return client.search_file(clip, **parameters).raise_for_status().json()["matches"]


def test_page_needs_no_key_and_cannot_load_from_other_origins(server):
    client = server.create_client()
    files = [path for path in WEB_DIRECTORY.rglob("*") if path.is_file()]
    for url in "/", *(f"/web/{path.relative_to(WEB_DIRECTORY)}" for path in files):
        response = client.get(url).raise_for_status()
        policy = response.headers["content-security-policy"]
        assert policy.startswith("default-src 'none'")
        assert not re.search(r"unsafe|http|\*", policy)
        assert set(re.findall(r"https?://[^/]+", response.text)) <= {"http://www.w3.org"}
    assert_problem(client.get("/web/%2e%2e/settings.py"), 404, "not_found")


def test_authenticated_responses_are_not_cached(admin, film1_url):
    for url in film1_url, f"{film1_url}/proxy":
        assert admin.get(url).headers["cache-control"] == "no-store"


def test_key_route_returns_the_id_and_role(server):
    key_id, secret = create_key(server)
    assert server.create_client(secret).get("/v1/key").json() == {"id": key_id, "role": "search"}
    assert server.admin.get("/v1/key").json()["role"] == "admin"


def test_search_filters_by_tag_duration_and_modality(admin, film1_url, excerpt):
    admin.patch(film1_url, json={"tags": ["news"]})
    assert search_matches(admin, excerpt, tag="sport") == []
    assert search_matches(admin, excerpt, min_duration=7) == []
    filters = {"tag": ["sport", "news"], "modality": "audio", "min_duration": 3}
    run = admin.wait_for_job(admin.search_file(excerpt, wait=False, **filters))["result"]
    assert (set(run["tags"]), run["modality"]) == ({"sport", "news"}, "audio")
    assert [match["video"] for match in run["matches"]] == [None]


@pytest.mark.parametrize(
    "invalid",
    [
        {"tag": " "},
        {"modality": "smell"},
        {"min_duration": -1},
        {"min_duration": "nan"},
        {"modality": ["video", "audio"]},
    ],
)
@pytest.mark.parametrize("wait", [True, False])
def test_invalid_filter_is_rejected(server, excerpt, invalid, wait):
    assert_problem(server.admin.search_file(excerpt, wait=wait, **invalid), 422, "invalid_input")


def test_excluded_interval_is_not_matched(admin, film1_url, excerpt):
    def set_exclusion(**interval):
        return admin.put(f"{film1_url}/exclusions", json={"items": [interval]})

    assert set_exclusion(start=0, end=12, modality="video").status_code == 200
    assert [match["video"] for match in search_matches(admin, excerpt)] == [None]
    assert set_exclusion(start=0, end=12).json()["exclusions"][0]["modality"] == "both"
    for invalid in (
        {"start": 5, "end": 5},
        {"start": -1, "end": 2},
        {"start": 0, "end": 2, "mode": 1},
    ):
        assert_problem(set_exclusion(**invalid), 422, "invalid_input")
    assert search_matches(admin, excerpt) == []


def test_verdicts_are_stored_and_exported_to_their_owner(server, excerpt):
    owner, other = (server.create_client(create_key(server)[1]) for _ in range(2))
    run_id = owner.upload_file("/v1/search", excerpt, name="=cmd.mp4").json()["id"]

    def set_verdict(verdict, index=0):
        return owner.put(f"/v1/runs/{run_id}/matches/{index}/verdict", json={"verdict": verdict})

    def export_truth(client):
        rows = csv.DictReader(client.get("/v1/verdicts.csv").text.splitlines())
        return [(row["query_id"], row["ref_id"]) for row in rows]

    assert set_verdict("confirmed").json() == owner.get(f"/v1/runs/{run_id}").json()
    assert (export_truth(owner), export_truth(other)) == ([("./=cmd", "film1")], [])
    assert_problem(other.get("/v1/verdicts.csv", params={"run_id": run_id}), 404, "not_found")
    assert set_verdict("dismissed").json()["matches"][0]["verdict"] == "dismissed"
    assert export_truth(owner) == [("./=cmd", "")]
    assert set_verdict(None).json()["matches"][0]["verdict"] is None
    assert export_truth(owner) == []
    assert_problem(set_verdict("confirmed", 1), 404, "not_found")
    assert_problem(set_verdict("maybe"), 422, "invalid_input")


def test_duplicate_search_runs_as_a_job_and_stores_its_result(admin, tmp_path):
    partial_copy = write_video(tmp_path / "part.mp4", 2, 5, start_s=6)
    reference_id = admin.wait_for_job(admin.add_reference(partial_copy))["result"]["reference"][
        "id"
    ]
    try:
        assert admin.get("/v1/duplicates").json()["pending"] > 0
        duplicates = admin.wait_for_job(admin.post("/v1/duplicates"))["result"]
        assert duplicates == admin.get("/v1/duplicates").json()
        (pair,) = duplicates["pairs"]
        assert (pair["relation"], pair["first"]["id"], duplicates["pending"]) == (
            "contained_in",
            reference_id,
            0,
        )
        assert "film2.mp4" in admin.get("/v1/duplicates.csv").text
    finally:
        admin.delete(f"/v1/references/{reference_id}")
    assert admin.get("/v1/duplicates").json()["pairs"] == []
