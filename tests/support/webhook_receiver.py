"""A real HTTP server on loopback that records the webhooks it receives."""

import base64
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from standardwebhooks import Webhook

from support.server import wait_until


class Receiver(ThreadingHTTPServer):
    """Responds with `status`, and records (status, headers, body) in `requests`."""

    secret = "whsec_" + base64.b64encode(bytes(range(32))).decode()

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.status = 204
        self.response_headers = {}
        self.requests = []
        self.settings = {
            "webhook_urls": f"http://127.0.0.1:{self.server_port}/hook?token=private",
            "webhook_secret": self.secret,
        }

    def wait_for_attempts(self, event_type, data_id, status=204):
        """Wait until a delivery of `event_type` for `data_id` is answered with `status`.

        Return the (webhook id, data) pair of each delivery attempt.
        """

        def list_attempts():
            attempts = [
                (response_status, headers["webhook-id"], Webhook(self.secret).verify(body, headers))
                for response_status, headers, body in self.requests
                if (event := json.loads(body))["type"] == event_type
                and event["data"]["id"] == data_id
            ]
            return any(response_status == status for response_status, *_ in attempts) and attempts

        return [(delivery_id, event["data"]) for _, delivery_id, event in wait_until(list_attempts)]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        status = self.server.status
        self.server.requests.append((status, dict(self.headers), body))
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        for name, value in self.server.response_headers.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def run_receiver():
    """Yield a `Receiver` that serves on a thread until the `with` block ends."""
    with Receiver() as receiver:
        threading.Thread(target=receiver.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield receiver
        finally:
            receiver.shutdown()
