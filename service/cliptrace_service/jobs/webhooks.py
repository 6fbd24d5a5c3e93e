"""At-least-once delivery of signed webhooks. An event stays in the catalog until it arrives."""

import hashlib
import math
import time
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from http import HTTPStatus

import httpx
import structlog
from standardwebhooks import Webhook

from cliptrace.operations.webhook_deliveries import Delivery, DeliveryQueue
from cliptrace_service.jobs.loop import POLL_INTERVAL_S, BackgroundLoop
from cliptrace_service.jobs.webhook_proxy import select_proxy
from cliptrace_service.metrics import Metrics

log = structlog.stdlib.get_logger(__name__)

# The delay after each failed attempt. They total about a day, to outlast an overnight outage.
RETRY_DELAYS_S = (1, 5, 30, 120, 600, 1800, 3600, 7200, 14400, 28800, 28800)
# Bounds the outage that one mistaken Retry-After header can cause.
_MAX_RETRY_AFTER_S = 24 * 3600
# httpx applies this timeout separately to connecting, writing and reading.
_TIMEOUT_S = 10
# Covers all three timeouts, so that no other server sends the same delivery concurrently.
_LEASE_DURATION = timedelta(seconds=3 * _TIMEOUT_S)


@dataclass(frozen=True)
class _Failure:
    """A failed attempt. `retry_after_s` is 0 without a valid Retry-After header."""

    description: str
    is_gone: bool = False
    retry_after_s: float = 0.0


def parse_retry_after(header: str) -> float:
    """Return the delay in seconds, at most `_MAX_RETRY_AFTER_S`, or 0 for an invalid header."""
    try:
        if header.isdecimal():
            delay_s = float(header)
        else:
            retry_at = parsedate_to_datetime(header)
            retry_at = retry_at.replace(tzinfo=retry_at.tzinfo or UTC)
            delay_s = (retry_at - datetime.now(UTC)).total_seconds()
    except (ValueError, OverflowError):
        return 0.0
    return min(max(delay_s, 0.0), _MAX_RETRY_AFTER_S)


class WebhookSender:
    """Delivers to one URL on its own thread, so that an unreachable receiver delays no other.

    Retry-After suspends every delivery to the URL, and status 410 does so until a restart.
    Events stay in the catalog meanwhile.
    """

    def __init__(self, url: str, secret: str, queue: DeliveryQueue, metrics: Metrics) -> None:
        self.endpoint = hashlib.sha256(url.encode()).hexdigest()
        self.loop = BackgroundLoop("webhooks", self._send_next_delivery)
        self._url = httpx.URL(url)
        self._signer = Webhook(secret)
        self._queue = queue
        self._metrics = metrics
        self._ssl_context = httpx.create_ssl_context()
        self._proxy = select_proxy(self._url)
        self._suspended_until_s = 0.0

    def _send_next_delivery(self) -> float:
        """Attempt the earliest delivery if it is due. Return the seconds until the next call."""
        if (suspended_s := self._suspended_until_s - time.monotonic()) > 0:
            return min(suspended_s, POLL_INTERVAL_S)
        delivery = self._queue.find_earliest_delivery(self.endpoint)
        if delivery is None:
            return POLL_INTERVAL_S
        if (due_in_s := (delivery.due_at - datetime.now(UTC)).total_seconds()) > 0:
            return min(due_in_s, POLL_INTERVAL_S)
        if not self._queue.claim_delivery(delivery, _LEASE_DURATION):
            return 0
        if failure := self._post_delivery(delivery):
            outcome = self._record_failure(delivery, failure)
        else:
            outcome = "delivered"
            self._queue.record_attempt(delivery)
        self._metrics.webhook_attempts.labels(outcome).inc()
        write_log = log.warning if failure else log.info
        fault = failure and failure.description
        write_log("webhook", id=delivery.id, host=self._url.host, outcome=outcome, fault=fault)
        return 0

    def _record_failure(self, delivery: Delivery, failure: _Failure) -> str:
        """Reschedule or remove `delivery`, and return the attempt's `outcome` label."""
        if failure.is_gone:
            self._suspended_until_s = math.inf
            log.error("webhook URL disabled until restart by status 410", host=self._url.host)
            self._queue.record_attempt(delivery)
            return "gone"
        if failure.retry_after_s:
            self._suspended_until_s = time.monotonic() + failure.retry_after_s
        has_attempts_left = delivery.attempts < len(RETRY_DELAYS_S)
        self._queue.record_attempt(
            delivery,
            retry_delay=(
                timedelta(seconds=RETRY_DELAYS_S[delivery.attempts]) if has_attempts_left else None
            ),
            # A stored Retry-After also applies on other servers, and after a restart.
            endpoint_delay=timedelta(seconds=failure.retry_after_s),
        )
        return "retried" if has_attempts_left else "abandoned"

    def _post_delivery(self, delivery: Delivery) -> _Failure | None:
        """Sign and POST `delivery`. Return the failure, or None for a 2xx response.

        Redirects are not followed, and the response body is not read.
        """
        sent_at = datetime.now(UTC)
        headers = {
            "content-type": "application/json",
            "webhook-id": delivery.id,
            "webhook-timestamp": str(int(sent_at.timestamp())),
            "webhook-signature": self._signer.sign(delivery.id, sent_at, delivery.body),
        }
        try:
            with httpx.stream(
                "POST",
                self._url,
                content=delivery.body,
                headers=headers,
                timeout=_TIMEOUT_S,
                verify=self._ssl_context,
                proxy=self._proxy,
                trust_env=False,
            ) as response:
                if response.is_success:
                    return None
                return _Failure(
                    f"status {response.status_code}",
                    is_gone=response.status_code == HTTPStatus.GONE,
                    retry_after_s=parse_retry_after(response.headers.get("retry-after", "")),
                )
        except Exception as error:  # Not only HTTPError: httpx propagates socksio's exceptions.
            return _Failure(type(error).__name__)
