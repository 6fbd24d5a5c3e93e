"""The durable queue of webhook deliveries, which any number of servers may share."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta

from cliptrace.catalog import webhooks
from cliptrace.catalog.base import get_utc_now
from cliptrace.catalog.database import Catalog
from cliptrace.catalog.webhooks import Delivery

__all__ = ["Delivery", "DeliveryQueue", "WebhookMessage"]


@dataclass(frozen=True)
class WebhookMessage:
    """A JSON `body` to deliver. `endpoint` identifies the URL without revealing it."""

    endpoint: str
    body: str


class DeliveryQueue:
    """Operations on the pending deliveries. Each method is one transaction."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog

    def enqueue_messages(self, messages: Iterable[WebhookMessage]) -> None:
        """Store a delivery for each of `messages`, due immediately."""
        with self._catalog.begin_write() as connection:
            for message in messages:
                webhooks.add_delivery(connection, message.endpoint, message.body)

    def find_earliest_delivery(self, endpoint: str) -> Delivery | None:
        """Return the next delivery to `endpoint`, which may not be due yet, or None."""
        with self._catalog.begin_read() as connection:
            return webhooks.find_earliest_delivery(connection, endpoint)

    def claim_delivery(self, delivery: Delivery, lease_duration: timedelta) -> bool:
        """Count an attempt and lease `delivery`. Return False if another server claimed it."""
        with self._catalog.begin_write() as connection:
            return webhooks.claim_delivery(connection, delivery, get_utc_now() + lease_duration)

    def record_attempt(
        self,
        delivery: Delivery,
        *,
        retry_delay: timedelta | None = None,
        endpoint_delay: timedelta | None = None,
    ) -> None:
        """Reschedule `delivery` after `retry_delay`, or remove it if that is None.

        A non-zero `endpoint_delay` postpones every delivery to the same endpoint.
        """
        with self._catalog.begin_write() as connection:
            if retry_delay is None:
                webhooks.remove_delivery(connection, delivery.id)
            else:
                webhooks.postpone_delivery(connection, delivery.id, get_utc_now() + retry_delay)
            if endpoint_delay:
                resume_at = get_utc_now() + endpoint_delay
                webhooks.postpone_endpoint(connection, delivery.endpoint, resume_at)
