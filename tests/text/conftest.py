import itertools

import pytest

from cliptrace import Collection
from cliptrace.catalog import references, segments, texts
from cliptrace.core.results import MediaInfo
from cliptrace.storage.files import FileChecksum


@pytest.fixture
def text_collection(database_kind, tmp_path, executor):
    """An empty collection on each database, with a method that adds a text-only reference."""
    with Collection(tmp_path / "texts", executor=executor, upkeep=False) as collection:
        empty_checksum, digests = FileChecksum(0, ""), itertools.count()
        with collection.catalog.begin_write() as connection:
            segments.insert_segment(connection, "none", empty_checksum)

        def add_text_reference(name, cues=(), **tags):
            info = MediaInfo(60, 320, 180, True, (), tags, cues)
            checksum = FileChecksum(0, f"{next(digests):064x}")
            with collection.catalog.begin_write() as connection:
                reference_id = references.insert_reference(
                    connection,
                    name=name,
                    file=checksum,
                    info=info,
                    proxy=empty_checksum,
                    segment_id="none",
                )
                texts.store_embedded_texts(connection, reference_id, info)
            return reference_id

        collection.add_text_reference = add_text_reference
        yield collection
