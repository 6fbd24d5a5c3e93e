"""Footage that more references hold than any quota admits."""

import resource
import struct

import psutil
import pytest

from cliptrace import Collection, Modality, SearchOptions
from cliptrace.execution.local.executor import LocalExecutor
from support.footage import write_video

REFERENCE_COUNT = 80
DESCRIPTOR_LIMIT = 48


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="Needs Linux's prlimit.")
def test_every_copy_is_found_with_fewer_descriptors_than_references(tmp_path):
    content = write_video(tmp_path / "original.mp4", 20, 2.5).read_bytes()
    (directory := tmp_path / "copies").mkdir()
    for index in range(REFERENCE_COUNT):
        (directory / f"{index}.mp4").write_bytes(content + struct.pack(">I4sI", 12, b"free", index))
    query = write_video(tmp_path / "query.mp4", 20, 2.2, start_s=0.17, size=(240, 136))
    other_processes = set(psutil.Process().children())
    with Collection(tmp_path / "data", executor=LocalExecutor(cores=2)) as collection:
        collection.add_all(directory)
        for worker in set(psutil.Process().children()) - other_processes:
            worker.rlimit(resource.RLIMIT_NOFILE, (DESCRIPTOR_LIMIT, DESCRIPTOR_LIMIT))
        for modality in (Modality.VIDEO, Modality.AUDIO):
            matches = collection.search(query, SearchOptions(modality=modality)).matches
            assert len({match.reference.id for match in matches}) == REFERENCE_COUNT == len(matches)
