"""Erases a deleted reference's details from the jobs and queued webhook events that hold a copy."""

import json
from typing import Any

from sqlalchemy import Connection, Text, cast, select

from cliptrace.catalog.service_tables import deliveries, jobs


def erase_copies(connection: Connection, reference_id: str) -> None:
    """Erase the details of `reference_id` from job results and undelivered events.

    Delete any such job or event whose stored JSON is invalid.
    """
    results = select(jobs.c.id, cast(jobs.c.result, Text)).where(
        jobs.c.reference_id == reference_id
    )
    for job_id, document in connection.execute(results).all():
        try:
            change = jobs.update().values(result=erase_details(json.loads(document)))
        except json.JSONDecodeError:
            connection.execute(jobs.delete().where(jobs.c.id == job_id))
        else:
            connection.execute(change.where(jobs.c.id == job_id))
    # An event can outlive its job, so this scans the queue, which holds only undelivered events.
    events = select(deliveries.c.id, deliveries.c.body).where(
        deliveries.c.body.contains(reference_id), deliveries.c.body.contains("add_reference")
    )
    for delivery_id, body in connection.execute(events).all():
        try:
            event = json.loads(body)
        except json.JSONDecodeError:
            connection.execute(deliveries.delete().where(deliveries.c.id == delivery_id))
            continue
        if get_reference_id(event["data"].get("result")) == reference_id:
            event["data"]["result"] = erase_details(event["data"]["result"])
            change = deliveries.update().values(body=json.dumps(event))
            connection.execute(change.where(deliveries.c.id == delivery_id))


def get_reference_id(result: dict[str, Any] | None) -> str | None:
    """Return the id of the reference in a job's `result`, or None if it holds none."""
    return str(result["reference"]["id"]) if result and "reference" in result else None


def erase_details(result: dict[str, Any]) -> dict[str, Any]:
    """Return a job's `result` without its reference's title, description, tags and paths."""
    erased = {"title": "", "description": "", "tags": [], "paths": []}
    return result | {"reference": result["reference"] | erased}
