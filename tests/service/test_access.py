import pytest

from cliptrace import Collection
from cliptrace.catalog.keys import generate_secret
from cliptrace.core.roles import Role
from cliptrace.operations.keys import revoke_key
from cliptrace_service.api.app import create_app
from support.raw_http import SlowUpload, assert_problem, create_key

# The access level of every route. A route that is missing here fails the first test.
ANYONE, ANY_KEY, OWNER, ADMIN = "anyone", "any key", "the owner", "an admin"
ACCESS_LEVELS = {
    "GET /health": ANYONE,
    "GET /metrics": ADMIN,
    "POST /v1/search": ANY_KEY,
    "GET /v1/runs": ANY_KEY,
    "GET /v1/runs/{id}": OWNER,
    "PUT /v1/runs/{id}/matches/{index}/verdict": OWNER,
    "GET /v1/verdicts.csv": ANY_KEY,
    "GET /v1/key": ANY_KEY,
    "GET /v1/jobs": ANY_KEY,
    "GET /v1/jobs/{id}": OWNER,
    "POST /v1/jobs/{id}/cancel": OWNER,
    "POST /v1/references": ADMIN,
    "GET /v1/references": ADMIN,
    "GET /v1/references/{id}": ADMIN,
    "PATCH /v1/references/{id}": ADMIN,
    "DELETE /v1/references/{id}": ADMIN,
    "GET /v1/references/{id}/proxy": ADMIN,
    "PUT /v1/references/{id}/exclusions": ADMIN,
    "POST /v1/duplicates": ADMIN,
    "GET /v1/duplicates": ADMIN,
    "GET /v1/duplicates.csv": ADMIN,
    "GET /v1/references/{id}/transcripts": ADMIN,
    "PUT /v1/references/{id}/subtitles/{name}": ADMIN,
    "DELETE /v1/references/{id}/subtitles/{name}": ADMIN,
    "POST /v1/transcriptions": ADMIN,
    "GET /v1/references/{id}/concepts": ADMIN,
    "GET /v1/concepts": ADMIN,
    "GET /v1/concepts/references": ADMIN,
    "POST /v1/concepts/train": ADMIN,
    "POST /v1/concepts/detect": ADMIN,
}


@pytest.fixture(scope="module")
def clients(server):
    revoked_id, revoked_secret = create_key(server, Role.ADMIN)
    with Collection(server.data, upkeep=False) as collection:
        revoke_key(collection.catalog, revoked_id)
    secrets = {
        "none": None,
        "wrong": generate_secret(),
        "revoked": revoked_secret,
        "owner": create_key(server)[1],
        "other": create_key(server)[1],
    }
    return {name: server.create_client(secret) for name, secret in secrets.items()}


@pytest.fixture(scope="module")
def resource_ids(clients, excerpt):
    job = clients["owner"].wait_for_job(clients["owner"].search_file(excerpt, wait=False))
    run = job["result"]
    return {
        "jobs": job["id"],
        "runs": run["id"],
        "references": run["matches"][0]["reference"]["id"],
    }


def test_access_table_covers_every_route():
    paths = create_app(None).openapi()["paths"]
    assert {f"{method.upper()} {path}" for path in paths for method in paths[path]} == set(
        ACCESS_LEVELS
    )


@pytest.mark.parametrize(("route", "level"), ACCESS_LEVELS.items())
def test_each_route_enforces_its_access_level(admin, clients, resource_ids, excerpt, route, level):
    method, path = route.split()
    if "{id}" in path:
        path = path.format(id=resource_ids[path.split("/")[2]], index=0, name="en")

    def send_request(client):
        if path.endswith("/verdict"):
            return client.put(path, json={"verdict": None})
        # The body is invalid for most routes, so this also shows that the key is checked first.
        files = None if method == "GET" else {"file": excerpt.read_bytes()}
        return client.request(method, path, files=files)

    for name, client in clients.items():
        response = send_request(client)
        if level != ANYONE and name in ("none", "wrong", "revoked"):
            assert_problem(response, 401, "unauthorized")
            assert response.headers["www-authenticate"] == "Bearer"
        elif level == ADMIN:
            assert_problem(response, 403, "forbidden")
        elif level == OWNER and name == "other":
            assert_problem(response, 404, "not_found")
        else:
            assert response.status_code == 200, name
    if level == OWNER or method == "GET":
        requires_parameter = path == "/v1/concepts/references"
        assert send_request(admin).status_code == (422 if requires_parameter else 200)


@pytest.mark.parametrize("resource", ["runs", "jobs"])
def test_lists_contain_only_the_items_visible_to_the_key(admin, clients, resource_ids, resource):
    def is_listed(client):
        return resource_ids[resource] in [
            item["id"] for item in client.list_items(f"/v1/{resource}")
        ]

    assert (is_listed(clients["owner"]), is_listed(admin), is_listed(clients["other"])) == (
        True,
        True,
        False,
    )


def test_search_response_contains_no_path_for_a_search_key(clients, excerpt, reference_directory):
    response = clients["owner"].search_file(excerpt)
    assert "film1.mp4" in response.text
    assert str(reference_directory) not in response.text


def test_key_is_checked_before_the_body_is_read(server):
    with SlowUpload(server, "/v1/search", b"never sent", key="wrong") as upload:
        assert_problem(upload.read_response(), 401, "unauthorized")
    with SlowUpload(server, "/v1/references", b"never sent", key=create_key(server)[1]) as upload:
        assert_problem(upload.read_response(), 403, "forbidden")


def test_keys_command_affects_a_running_server_and_stores_no_secret(server):
    secret = server.run_command("keys", "create", "ci\x1b[2J", "--role", "admin").stdout.strip()
    client = server.create_client(secret)
    assert client.get("/v1/references").status_code == 200
    client.get(f"/v1/runs/{secret}?key={secret}")

    key_id, role, _, state, name = (
        server.run_command("keys", "list").stdout.splitlines()[-1].split()
    )
    assert (role, state, name) == ("admin", "active", r"ci\x1b[2J")
    assert server.run_command("keys", "revoke", key_id).returncode == 0
    assert_problem(client.get("/v1/references"), 401, "unauthorized")

    for file in server.log, *(path for path in server.data.iterdir() if path.is_file()):
        assert secret.encode() not in file.read_bytes()
        assert server.settings["admin_key"].encode() not in file.read_bytes()
