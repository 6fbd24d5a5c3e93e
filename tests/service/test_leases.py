"""The leases that let several servers, each with its own connections, share one catalog."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from cliptrace import Collection
from cliptrace.catalog import jobs, webhooks
from cliptrace.catalog.base import get_utc_now

ONE_HOUR, EXPIRED = timedelta(hours=1), timedelta(seconds=-1)


@pytest.fixture
def catalog(database_kind, tmp_path):
    with Collection(tmp_path, upkeep=False) as collection:
        yield collection.catalog


@pytest.fixture
def connection(catalog):
    with catalog.begin_write() as connection:
        jobs.add_job(connection, "a", "search", "owner", {})
        yield connection


def test_concurrent_servers_claim_each_job_once(catalog, tmp_path):
    job_ids = [f"job{number:02}" for number in range(40)]
    with catalog.begin_write() as connection:
        for job_id in job_ids:
            jobs.add_job(connection, job_id, "search", "owner", {})

    def claim_all_jobs(_):
        claimed_ids = []
        with Collection(tmp_path, upkeep=False) as server:
            while True:
                with server.catalog.begin_write() as connection:
                    if not (job := jobs.claim_job(connection, "search", ONE_HOUR)):
                        return claimed_ids
                    claimed_ids.append(job.id)

    with ThreadPoolExecutor(4) as servers:
        ids_by_server = list(servers.map(claim_all_jobs, range(4)))
    assert sorted(job_id for claimed_ids in ids_by_server for job_id in claimed_ids) == job_ids


def test_expired_lease_counts_no_failure_and_fences_its_holder(connection):
    expired = jobs.claim_job(connection, "search", EXPIRED)
    holder = jobs.claim_job(connection, "search", ONE_HOUR)
    assert (holder.id, holder.failures) == ("a", 0)
    assert not jobs.renew_lease(connection, expired, 0.5, ONE_HOUR)
    assert jobs.fail_job(connection, expired, {}) is None
    assert jobs.release_job(connection, expired) is None
    assert jobs.complete_job(connection, holder, {"by": "holder"}).result == {"by": "holder"}
    assert jobs.claim_job(connection, "search", ONE_HOUR) is None


def test_renewed_lease_keeps_the_job(connection):
    job = jobs.claim_job(connection, "search", EXPIRED)
    assert jobs.renew_lease(connection, job, 0.25, ONE_HOUR)
    assert jobs.claim_job(connection, "search", ONE_HOUR) is None
    assert jobs.get_job(connection, "a").progress == 0.25


def test_retry_waits_for_its_delay(connection):
    job = jobs.retry_job(connection, jobs.claim_job(connection, "search", ONE_HOUR), ONE_HOUR)
    assert (job.status, job.failures) == ("queued", 1)
    assert jobs.claim_job(connection, "search", ONE_HOUR) is None


def test_cancellation_reaches_the_lease_holder_through_the_catalog(connection):
    job = jobs.claim_job(connection, "search", ONE_HOUR)
    assert jobs.cancel_job(connection, jobs.get_job(connection, "a")).status == "running"
    assert not jobs.renew_lease(connection, job, 0.5, ONE_HOUR)
    assert jobs.release_job(connection, job).status == "cancelled"


def test_only_finished_jobs_expire(connection):
    jobs.cancel_job(connection, jobs.add_job(connection, "b", "search", "owner", {}))
    jobs.remove_finished_jobs(connection, get_utc_now() - ONE_HOUR)
    assert len(jobs.list_jobs(connection, None, None, 10).items) == 2
    jobs.remove_finished_jobs(connection, get_utc_now() + ONE_HOUR)
    assert [job.id for job in jobs.list_jobs(connection, None, None, 10).items] == ["a"]


def test_only_one_server_claims_each_delivery_attempt(connection):
    webhooks.add_delivery(connection, "endpoint", "{}")
    delivery = webhooks.find_earliest_delivery(connection, "endpoint")
    claims = [
        webhooks.claim_delivery(connection, delivery, get_utc_now() + ONE_HOUR) for _ in range(2)
    ]
    assert claims == [True, False]
