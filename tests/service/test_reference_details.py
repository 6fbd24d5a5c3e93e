"""A reference's details are merged by a repeated upload, and erased by a deletion."""

from datetime import timedelta

from sqlalchemy import select

from cliptrace import Details
from cliptrace.catalog import jobs
from cliptrace.catalog.base import metadata
from support.collection_checks import get_reference_by_name
from support.server import Server


def dump_rows(catalog):
    """Return every row of every table as one string."""
    with catalog.begin_read() as connection:
        return repr([connection.execute(select(table)).all() for table in metadata.sorted_tables])


def test_repeated_upload_merges_details_and_deletion_erases_them(
    collection, reference_directory, receiver, monkeypatch
):
    monkeypatch.setattr(receiver, "status", 500)  # The events stay queued.
    catalog, video = collection.catalog, reference_directory / "film0.mp4"
    collection.remove(get_reference_by_name(collection, "film3.mp4").id)
    with Server(collection.directory.root, reference_directory, **receiver.settings) as server:
        admin = server.admin
        assert len(admin.list_items("/v1/references")) == 3
        first = admin.wait_for_job(admin.add_reference(video, title="Secret one", tags="a,b"))
        second = admin.wait_for_job(
            admin.add_reference(video, title="Secret 2", description="Secret", tags="c,a")
        )
        result = second["result"]
        reference = result["reference"]
        assert (reference["title"], reference["description"]) == ("Secret one", "Secret")
        assert reference["tags"] == ["a", "b", "c"]
        assert (result["kept_fields"], result["updated_fields"]) == (
            ["title"],
            ["description", "tags"],
        )
        assert result["warnings"] == [
            "A reference with this content already exists. Kept its existing title. "
            "Filled in its empty description. Added the new tags to its tags."
        ]
        with catalog.begin_read() as connection:
            bodies = connection.exec_driver_sql("SELECT body FROM deliveries").scalars().all()
        assert ["Secret" in body for body in bodies] == [True, True]

        admin.delete(f"/v1/references/{reference['id']}").raise_for_status()
        for job in (first, second):
            erased = admin.get(f"/v1/jobs/{job['id']}").json()["result"]["reference"]
            assert erased == reference | {"title": "", "description": "", "tags": [], "paths": []}
        assert "secret" not in dump_rows(catalog).lower()
        assert admin.wait_for_job(admin.add_reference(video))["result"]["created"]


def test_job_that_ends_after_the_deletion_stores_no_details(
    database_kind, empty_collection, short_clips
):
    reference = empty_collection.add(short_clips[0], Details("Secret")).reference
    with empty_collection.catalog.begin_write() as connection:
        jobs.add_job(connection, "job", "add_reference", "owner", {"details": {"title": "Secret"}})
        job = jobs.claim_job(connection, "add_reference", timedelta(minutes=1))
    empty_collection.remove(reference.id)
    with empty_collection.catalog.begin_write() as connection:
        assert jobs.complete_job(connection, job, {"reference": reference.to_json()}).result
    assert "secret" not in dump_rows(empty_collection.catalog).lower()
