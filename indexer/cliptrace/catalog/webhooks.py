"""The queue of webhook deliveries. A row is deleted once it is delivered or abandoned."""

import uuid
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection, delete, func, insert, select, update

from cliptrace.catalog.base import get_utc_now
from cliptrace.catalog.service_tables import deliveries


@dataclass(frozen=True)
class Delivery:
    """A row of `deliveries`. Field names are column names. `endpoint` is a hash of the URL."""

    id: str
    endpoint: str
    body: str
    attempts: int
    due_at: datetime


def add_delivery(connection: Connection, endpoint: str, body: str) -> None:
    """Queue `body` for immediate delivery to `endpoint`."""
    connection.execute(
        insert(deliveries).values(
            id=uuid.uuid4().hex, endpoint=endpoint, body=body, attempts=0, due_at=get_utc_now()
        )
    )


def find_earliest_delivery(connection: Connection, endpoint: str) -> Delivery | None:
    """Return the delivery to `endpoint` with the earliest `due_at`, due or not, or None."""
    statement = select(deliveries).where(deliveries.c.endpoint == endpoint)
    row = connection.execute(statement.order_by(deliveries.c.due_at).limit(1)).first()
    return Delivery(**row._asdict()) if row else None


def claim_delivery(connection: Connection, delivery: Delivery, until: datetime) -> bool:
    """Increment the attempt count of `delivery`, and set its `due_at` to `until`.

    This reserves `delivery` until that time. Return False if another server claimed `delivery`
    first.
    """
    statement = (
        update(deliveries)
        .where(deliveries.c.id == delivery.id, deliveries.c.attempts == delivery.attempts)
        .values(attempts=delivery.attempts + 1, due_at=until)
    )
    return connection.execute(statement).rowcount == 1


def postpone_delivery(connection: Connection, delivery_id: str, until: datetime) -> None:
    """Set the delivery's `due_at` to `until`."""
    connection.execute(
        update(deliveries).where(deliveries.c.id == delivery_id).values(due_at=until)
    )


def postpone_endpoint(connection: Connection, endpoint: str, until: datetime) -> None:
    """Postpone every delivery to `endpoint` that is due before `until`."""
    is_due_earlier = (deliveries.c.endpoint == endpoint) & (deliveries.c.due_at < until)
    connection.execute(update(deliveries).where(is_due_earlier).values(due_at=until))


def remove_delivery(connection: Connection, delivery_id: str) -> None:
    """Delete the delivery from the queue."""
    connection.execute(delete(deliveries).where(deliveries.c.id == delivery_id))


def remove_overdue_deliveries(connection: Connection, before: datetime) -> None:
    """Delete the deliveries whose `due_at` is earlier than `before`.

    Such deliveries remain queued because no server is configured for their endpoint.
    """
    connection.execute(delete(deliveries).where(deliveries.c.due_at < before))


def count_deliveries(connection: Connection) -> int:
    """Return the number of queued deliveries."""
    return connection.execute(select(func.count()).select_from(deliveries)).scalar_one()
