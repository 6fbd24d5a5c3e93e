import av
import pytest

from support.footage import write_video
from support.raw_http import assert_problem
from support.server import wait_until


def search_reference_ids(admin, query):
    """Search for `query`, and return the ids of the matched references."""
    return [match["reference"]["id"] for match in admin.search_file(query).json()["matches"]]


def test_reference_can_be_added_found_edited_and_deleted(server, admin, tmp_path):
    video = write_video(tmp_path / "new.mp4", 20, 8)
    query = write_video(tmp_path / "query.mp4", 20, 4, start_s=2)
    assert search_reference_ids(admin, query) == []

    job = admin.wait_for_job(admin.add_reference(video, title="Nüchtern <i>", tags=["a, b", "c"]))
    reference = job["result"]["reference"]
    route = f"/v1/references/{reference['id']}"
    assert (job["status"], job["result"]["created"]) == ("succeeded", True)
    assert (reference["name"], reference["title"]) == ("new.mp4", "Nüchtern <i>")
    assert (reference["tags"], reference["paths"]) == (["a", "b", "c"], [])
    assert reference["duration"] == pytest.approx(8, abs=0.2)
    assert search_reference_ids(admin, query) == [reference["id"]]

    repeated = admin.wait_for_job(admin.add_reference(video, title="", tags=""))["result"]
    assert (repeated["created"], repeated["reference"]) == (False, reference)

    edited = admin.patch(route, json={"description": "Second cut", "tags": []}).json()
    assert edited == reference | {"description": "Second cut", "tags": []}
    assert admin.get(route).json() == edited

    assert admin.delete(route).status_code == 204
    assert search_reference_ids(admin, query) == []
    for response in admin.get(route), admin.delete(route), admin.get(f"{route}/proxy"):
        assert_problem(response, 404, "not_found")
    wait_until(lambda: not list(server.data.rglob(f"{reference['digest']}*")))


def test_reference_from_the_index_command_is_found_without_a_restart(server, admin, tmp_path):
    video = write_video(tmp_path / "offline.mp4", 21, 6)
    assert server.run_command("index", video).returncode == 0
    [reference_id] = search_reference_ids(admin, video)
    assert admin.get(f"/v1/references/{reference_id}").json()["paths"] == [str(video)]
    admin.delete(f"/v1/references/{reference_id}").raise_for_status()


def test_pages_list_each_reference_once(admin):
    names = [reference["name"] for reference in admin.list_items("/v1/references", limit=3)]
    assert sorted(names) == [f"film{number}.mp4" for number in range(4)]


@pytest.mark.parametrize(
    "body",
    [b'{"titel": "x"}', b'{"tags": "x"}', b'{"title": "\\ud800"}', b'{"\\ud800": 1}', b"{", b"[]"],
)
def test_invalid_edit_changes_nothing(admin, body):
    reference = admin.list_items("/v1/references")[0]
    route = f"/v1/references/{reference['id']}"
    response = admin.patch(route, content=body, headers={"content-type": "application/json"})
    assert_problem(response, 422, "invalid_input")
    assert admin.get(route).json() == reference


def test_proxy_is_a_valid_mp4_and_supports_ranges(admin, tmp_path):
    route = f"/v1/references/{admin.list_items('/v1/references')[0]['id']}/proxy"
    full_response = admin.get(route)
    assert full_response.headers["content-type"] == "video/mp4"
    (tmp_path / "proxy.mp4").write_bytes(full_response.content)
    with av.open(tmp_path / "proxy.mp4") as container:
        assert container.duration / av.time_base == pytest.approx(12, abs=0.5)

    range_response = admin.get(route, headers={"range": "bytes=100-199"})
    assert (range_response.status_code, range_response.content) == (
        206,
        full_response.content[100:200],
    )
    out_of_range = admin.get(route, headers={"range": f"bytes={len(full_response.content)}-"})
    assert_problem(out_of_range, 416, "range_not_satisfiable")
    assert out_of_range.headers["content-range"] == f"bytes */{len(full_response.content)}"
