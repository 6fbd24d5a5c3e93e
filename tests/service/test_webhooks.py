"""The webhook sender against a real receiver: proxy variables, Retry-After and status 410."""

import os
from datetime import timedelta
from email.utils import format_datetime

import pytest

from cliptrace.catalog.base import get_utc_now
from cliptrace.core.errors import InvalidInputError
from cliptrace.operations.backlog import count_backlog
from cliptrace.operations.webhook_deliveries import DeliveryQueue, WebhookMessage
from cliptrace_service.jobs.webhooks import WebhookSender
from cliptrace_service.metrics import Metrics
from support.webhook_receiver import run_receiver


@pytest.fixture
def receiver():
    """Yield a per-test webhook receiver, isolated from the shared server's deliveries."""
    with run_receiver() as receiver:
        yield receiver


@pytest.fixture
def sender_factory(empty_collection, receiver, monkeypatch):
    """Return a function that queues `event_count` events and returns a `WebhookSender`.

    The sender's thread is not started.
    """
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    url = receiver.settings["webhook_urls"]

    def queue_events(event_count):
        queue = DeliveryQueue(empty_collection.catalog)
        sender = WebhookSender(url, receiver.secret, queue, Metrics(empty_collection))
        queue.enqueue_messages([WebhookMessage(sender.endpoint, "{}")] * event_count)
        return sender

    return queue_events


def count_pending_deliveries(collection):
    return count_backlog(collection.catalog).pending_delivery_count


@pytest.mark.parametrize(
    "variables",
    [
        {"NO_PROXY": "[::1]"},
        {"ALL_PROXY": "socks4://127.0.0.1:{port}", "NO_PROXY": "[::1],127.0.0.1"},
        {"HTTPS_PROXY": "ftp://127.0.0.1:{port}"},
    ],
)
def test_proxy_variables_that_do_not_apply_are_ignored(
    sender_factory, empty_collection, receiver, monkeypatch, variables
):
    for name, value in variables.items():
        monkeypatch.setenv(name, value.format(port=receiver.server_port))
    sender_factory(1)._send_next_delivery()
    assert (len(receiver.requests), count_pending_deliveries(empty_collection)) == (1, 0)


def test_proxy_that_applies_is_used(sender_factory, receiver, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", f"user:password@127.0.0.1:{receiver.server_port}")
    monkeypatch.setenv("NO_PROXY", "[::1]")
    sender_factory(1)._send_next_delivery()
    [(_, headers, _)] = receiver.requests
    assert headers["Proxy-Authorization"].startswith("Basic ")


def test_invalid_proxy_that_applies_is_an_error(sender_factory, receiver, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", f"socks4://user:password@127.0.0.1:{receiver.server_port}")
    with pytest.raises(InvalidInputError, match="HTTP_PROXY") as caught:
        sender_factory(0)
    assert "password" not in str(caught.value)


@pytest.mark.parametrize(
    ("header", "expected_delay_s"),
    [("600", 600), (timedelta(hours=1), 3600), ("9" * 400, 86400), ("soon", 0), ("-5", 0)],
    ids=["seconds", "date", "excessive", "text", "negative"],
)
def test_retry_after_postpones_every_event_of_the_url(
    sender_factory, empty_collection, receiver, header, expected_delay_s
):
    if isinstance(header, timedelta):
        header = format_datetime(get_utc_now() + header, usegmt=True)
    receiver.status = 429
    receiver.response_headers = {"Retry-After": header}
    sender = sender_factory(2)
    sender._send_next_delivery()
    due_at = DeliveryQueue(empty_collection.catalog).find_earliest_delivery(sender.endpoint).due_at
    assert (due_at - get_utc_now()).total_seconds() == pytest.approx(expected_delay_s, abs=10)
    sender_factory(1)
    sender._send_next_delivery()
    assert len(receiver.requests) == (1 if expected_delay_s else 2)
    assert count_pending_deliveries(empty_collection) == 3


def test_status_410_disables_the_url_until_a_restart(sender_factory, empty_collection, receiver):
    receiver.status = 410
    sender = sender_factory(2)
    for _ in range(2):
        sender._send_next_delivery()
    assert (len(receiver.requests), count_pending_deliveries(empty_collection)) == (1, 1)
    receiver.status = 204
    sender_factory(0)._send_next_delivery()
    assert (len(receiver.requests), count_pending_deliveries(empty_collection)) == (2, 0)
