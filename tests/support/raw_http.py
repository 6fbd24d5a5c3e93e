"""Helpers for server tests: keys, metrics, problem documents and partially sent requests."""

import http.client

import httpx
from prometheus_client.parser import text_string_to_metric_families

from cliptrace import Collection
from cliptrace.core.roles import Role
from cliptrace.operations import keys


def create_key(server, role=Role.SEARCH):
    """Create a key in the catalog of `server`, and return its id and secret."""
    with Collection(server.data, upkeep=False) as collection:
        key, secret = keys.create_key(collection.catalog, role, "test")
    return key.id, secret


def assert_problem(response, status, code):
    """Assert that `response` is a problem document with `status` and `code`. Return its detail."""
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    document = response.json()
    assert (document["status"], document["code"]) == (status, code)
    return document["detail"]


def read_metric(server, name, **labels):
    """Return the sum of the samples of the metric `name` that have all of `labels`."""
    families = text_string_to_metric_families(server.admin.get("/metrics").text)
    samples = (sample for family in families for sample in family.samples)
    return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())


class SlowUpload:
    """A request of which only the headers are sent until `send_body` is called."""

    def __init__(self, server, route, content, *, key=None, declared_size=None):
        form = httpx.Request("POST", server.url, files={"file": ("clip.mp4", content)})
        self._unsent_body = form.read()
        self._connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=60)
        headers = {
            "Authorization": f"Bearer {key or server.settings['admin_key']}",
            "Content-Type": form.headers["content-type"],
            "Content-Length": declared_size or len(self._unsent_body),
        }
        self._connection.request("POST", route, headers=headers)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._connection.close()

    def send_body(self, size=None):
        """Send the next `size` bytes of the body, or all that remain."""
        part = self._unsent_body[:size]
        self._unsent_body = self._unsent_body[len(part) :]
        self._connection.send(part)

    def read_response(self):
        """Wait for the server's response, and return it as an `httpx.Response`."""
        response = self._connection.getresponse()
        headers = response.getheaders()
        return httpx.Response(response.status, headers=headers, content=response.read())
