from support.raw_http import assert_problem, create_key


def test_search_key_cannot_change_an_admins_verdict(server, excerpt):
    owner = server.create_client(create_key(server)[1])
    run_id = owner.search_file(excerpt).json()["id"]
    path = f"/v1/runs/{run_id}/matches/0/verdict"
    confirmed = server.admin.put(path, json={"verdict": "confirmed"}).raise_for_status().json()
    assert_problem(owner.put(path, json={"verdict": "dismissed"}), 403, "forbidden")
    assert owner.get(f"/v1/runs/{run_id}").json()["matches"] == confirmed["matches"]
    server.admin.put(path, json={"verdict": None}).raise_for_status()
