"""A job's final state and its webhook messages are committed together, or not at all."""

from datetime import timedelta

import pytest

from cliptrace.operations.backlog import Backlog, count_backlog
from cliptrace.operations.jobs import JobQueue
from cliptrace.operations.webhook_deliveries import WebhookMessage


def build_status_messages(job):
    return [WebhookMessage("endpoint", job.status)]


def create_queue(collection, *, lease_s=3600, build_messages=build_status_messages):
    return JobQueue(
        collection.catalog,
        max_jobs_per_owner=1,
        lease_duration=timedelta(seconds=lease_s),
        build_messages=build_messages,
    )


def test_only_the_lease_holder_finishes_a_job_and_queues_its_messages(empty_collection):
    queue = create_queue(empty_collection)
    queue.add_job("a", "search", "owner", {})
    assert queue.release_job(queue.claim_job("search", "owner")).status == "queued"
    expired = create_queue(empty_collection, lease_s=-1).claim_job("search", "owner")
    holder = queue.claim_job("search", "owner")
    assert queue.renew_leases([(expired, 0.5), (holder, 0.5)]) == [False, True]
    assert queue.complete_job(expired, {}) is None
    assert count_backlog(empty_collection.catalog) == Backlog(
        unfinished_job_count=1, pending_delivery_count=0
    )
    assert queue.complete_job(holder, {}).status == "succeeded"
    assert queue.cancel_job("a", "owner") is None
    assert count_backlog(empty_collection.catalog) == Backlog(
        unfinished_job_count=0, pending_delivery_count=1
    )


def test_error_in_building_messages_rolls_the_transition_back(empty_collection):
    def yield_message_and_fail(job):
        yield from build_status_messages(job)
        raise RuntimeError

    queue = create_queue(empty_collection, build_messages=yield_message_and_fail)
    queue.add_job("a", "search", "owner", {})
    with pytest.raises(RuntimeError):
        queue.complete_job(queue.claim_job("search", "owner"), {})
    assert queue.get_job("a", "owner").status == "running"
    assert count_backlog(empty_collection.catalog).pending_delivery_count == 0
