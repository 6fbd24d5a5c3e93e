"""A search key sees its matches above the threshold, and nothing else about the collection."""

from dataclasses import replace
from datetime import timedelta

import pytest

from cliptrace import Collection
from cliptrace.catalog import jobs, runs
from cliptrace.catalog.tables import runs as runs_table
from cliptrace.core.records import ReferenceLabel, Verdict
from support.raw_http import assert_problem, create_key


@pytest.fixture(scope="module")
def search_key(server):
    key_id, secret = create_key(server)
    return key_id, server.create_client(secret)


def store_unrestricted_run(server, source_run_id, run_id, warnings):
    """Store a run and its job as an unrestricted search with min_score=0 would."""
    with Collection(server.data, upkeep=False) as collection:
        source = collection.run(source_run_id)
        [real_match] = source.matches
        unrelated_match = replace(
            real_match,
            reference=ReferenceLabel("0" * 16, "confidential.mp4", 12.0),
            score=0.01,
            verdict=Verdict.CONFIRMED,
        )
        run = replace(
            source,
            id=run_id,
            min_score=0.0,
            threshold=0.0,
            matches=(real_match, unrelated_match),
            warnings=warnings,
        )
        with collection.catalog.begin_write() as connection:
            runs.insert_run(connection, run)
            connection.execute(
                runs_table.update().where(runs_table.c.id == run_id), {"judged": True}
            )
            jobs.add_job(connection, run_id, "search", run.owner, {})
            job = jobs.claim_job(connection, "search", timedelta(minutes=1))
            jobs.complete_job(connection, job, run.to_json())


@pytest.mark.parametrize(("min_score", "expected_threshold"), [(0, 0.5), (0.8, 0.8)])
def test_min_score_cannot_lower_the_threshold(search_key, excerpt, min_score, expected_threshold):
    _, client = search_key
    job = client.wait_for_job(client.search_file(excerpt, min_score=min_score, wait=False))
    for run in (
        job["result"],
        client.search_file(excerpt, min_score=min_score, profile="nofa").json(),
    ):
        assert run["threshold"] == expected_threshold
        assert [match["reference"]["name"] for match in run["matches"]] == ["film1.mp4"]


def test_only_an_admin_is_warned_of_an_unknown_tag(admin, search_key, excerpt):
    _, client = search_key
    run = client.search_file(excerpt, tag="unused").json()
    assert (run["warnings"], list(run["timings"])) == ([], ["elapsed"])
    stored = admin.get(f"/v1/runs/{run['id']}").json()
    assert stored["warnings"] == ["No reference has the tag 'unused'."]


def test_every_route_filters_a_stored_unrestricted_run(server, admin, search_key, excerpt):
    _, client = search_key
    run_id, source_run_id = "1" * 32, client.search_file(excerpt).json()["id"]
    warnings = ("No reference has the tag 'confidential'.", "The file is cut short.")
    store_unrestricted_run(server, source_run_id, run_id, warnings)

    confirmation = {"verdict": "confirmed"}
    responses = [
        client.get("/v1/runs"),
        client.get(f"/v1/runs/{run_id}"),
        client.get("/v1/jobs"),
        client.get(f"/v1/jobs/{run_id}"),
        client.post(f"/v1/jobs/{run_id}/cancel"),
        client.put(f"/v1/runs/{run_id}/matches/0/verdict", json=confirmation),
        client.get("/v1/verdicts.csv"),
        client.get("/v1/verdicts.csv", params={"run_id": run_id}),
    ]
    for response in responses:
        assert "film1" in response.text, response.url
        assert "confidential" not in response.text, response.url
    assert responses[1].json()["warnings"] == ["The file is cut short."]
    hidden, absent = (
        client.put(f"/v1/runs/{run_id}/matches/{index}/verdict", json=confirmation)
        for index in (1, 2)
    )
    assert assert_problem(hidden, 404, "not_found") == assert_problem(absent, 404, "not_found")
    assert len(admin.get(f"/v1/runs/{run_id}").json()["matches"]) == 2


def test_damaged_proxy_is_reported_without_its_name(server, admin, search_key, excerpt):
    _, client = search_key
    [reference] = (
        item for item in admin.list_items("/v1/references") if item["name"] == "film1.mp4"
    )
    [proxy] = (server.data / "proxies").rglob(f"{reference['digest']}*")
    intact_proxy = proxy.rename(proxy.with_name("intact"))
    try:
        proxy.write_bytes(b"damaged")
        response = client.search_file(excerpt)
    finally:
        intact_proxy.replace(proxy)
    assert response.status_code == 200
    assert "film1" not in response.text
    assert any("proxy is damaged" in warning for warning in response.json()["warnings"])
    assert "film1.mp4" in admin.get(f"/v1/runs/{response.json()['id']}").text
