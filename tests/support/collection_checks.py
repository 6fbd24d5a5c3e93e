"""Queries and assertions on a collection and its data directory."""

from cliptrace.catalog import segments
from cliptrace.index.segment import open_segment
from cliptrace.operations.maintenance.garbage_collection import iterate_live_files


def list_reference_names(collection):
    """Return the sorted names of the collection's references."""
    return sorted(reference.name for reference in collection.references(limit=1000).items)


def get_reference_by_name(collection, name):
    """Return the first reference named `name`."""
    return next(
        reference for reference in collection.references(limit=1000).items if reference.name == name
    )


def search_reference_names(collection, query):
    """Search for the file `query`, and return the reference name of each match."""
    return [match.reference.name for match in collection.search(query).matches]


def read_directory_contents(directory):
    """Return the bytes of each file under `directory` by path, and False for each subdirectory."""
    return {path: path.is_file() and path.read_bytes() for path in directory.rglob("*")}


def assert_intact_and_compacted(collection):
    """Assert that `check` passes, and that a purge leaves only live files and fingerprints."""
    assert not collection.check()
    collection.maintain(purge=True)
    assert not collection.check()
    directory = collection.directory
    with collection.catalog.begin_read() as connection:
        assert set(directory.iterate_stored_files()) == {
            path for path, _ in iterate_live_files(directory, connection)
        }
        stored_digests = [
            digest.decode()
            for segment in segments.list_live_segments(connection)
            for digest in open_segment(directory.get_segment_path(segment.id)).digests
        ]
    assert sorted(stored_digests) == sorted(
        reference.digest for reference in collection.references(limit=1000).items
    )
    assert not list(directory.staging.iterdir())
    assert {lease.suffix for lease in directory.leases.iterdir()} <= {".lock"}
