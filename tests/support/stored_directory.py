"""Creates stored_directory.tar.xz: a small data directory with every kind of stored data.

Run it from `tests/` with `python -m support.stored_directory`.

Every later version must open and search it, so never regenerate it after a release. A format change
needs a migration and a second archive.
"""

import shutil
import tarfile
from dataclasses import asdict
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sqlalchemy import select

from cliptrace import Collection, Details, Exclusion, Modality, Profile, SearchOptions, Verdict
from cliptrace.catalog import concepts, jobs, keys, references, state, texts, webhooks
from cliptrace.catalog.base import metadata
from cliptrace.concepts.choices import Features
from cliptrace.concepts.detectors import Detectors
from cliptrace.concepts.records import Concept, Extractor, Keyframes, TrainedModel
from cliptrace.core.roles import Role
from cliptrace.pipeline.training import train_model
from cliptrace.text.subtitles import parse_subtitles
from support.footage import ClipSpec, write_clips, write_video

ARCHIVE = Path(__file__).with_suffix(".tar.xz")
SECRET = "the-key-of-the-stored-folder"
FINISHED_JOB, QUEUED_JOB = "a" * 32, "b" * 32
THRESHOLDS = {Profile.BALANCED: 0.6, Profile.NOFA: 0.995}
SUBTITLES = b"1\n00:00:04,500 --> 00:00:06,000\nThe lighthouse is dark tonight.\n"
# Each reference's (seed, duration_s).
FOOTAGE = {"harbour": (1, 8), "street": (2, 6), "gone": (3, 3), "corner": (2, 3)}


def write_query(path):
    """Write a query whose interval from 1 s to 5 s is a copy of harbour from 2 s to 6 s."""
    return write_clips(path, [ClipSpec(80, 1), ClipSpec(1, 4, start_s=2), ClipSpec(81, 1)])


def add_references(collection, scratch):
    """Add the `FOOTAGE` references, and return them by stem.

    They use a newly trained model, so that the archive does not depend on the shipped one.
    """
    train_model([write_video(scratch / "training.mp4", 50, 90)], scratch / "model.npz")
    collection.reindex(scratch / "model.npz")
    added = {}
    for stem, (seed, duration_s) in FOOTAGE.items():
        collection.maintain()  # The first three become one segment.
        path = write_video(scratch / "video.mp4", seed, duration_s)
        added[stem] = collection.add(path, name=f"{stem}.mp4").reference
    return added


def add_texts(collection, harbour):
    """Store details, a source path and sidecar subtitles for the reference `harbour`."""
    collection.edit(harbour.id, Details("Harbour days", "The boats come in.", ("sea", "港")))
    source = "/videos/harbour.en.srt"
    origins = {source: texts.SidecarOrigin(b"/videos/harbour.mp4", "1 2 3")}
    with collection.catalog.begin_write() as connection:
        references.record_source(connection, harbour.id, Path("/videos/harbour.mp4"), "4 5 6")
        texts.store_texts(connection, harbour.id, {source: parse_subtitles(SUBTITLES)}, origins)


def add_concept(collection, harbour):
    """Store a two-dimensional detector that detects a gull in the second of two keyframes."""
    vectors, one = np.float16([[0, 3], [3, 0]]), np.ones((1, 1), np.float32)
    detectors = Detectors(
        np.array(["gull"]), vectors[1:], one.repeat(2, 1), 8 * one[None], -4 * one, one
    )
    keyframes = Keyframes(np.float32([0, 3]).tobytes(), vectors.tobytes())
    extractor, gull = Extractor(Features.PRETRAINED, "made-up"), Concept("gull", 2, 2)
    model = TrainedModel(extractor, False, detectors.to_bytes(), (gull,), {"gull": {"gull": 1.0}})
    with collection.catalog.begin_write() as connection:
        concepts.replace_detectors(connection, model)
        number = texts.get_reference_number(connection, harbour.id)
        scores = detectors.score_keyframes(keyframes)
        concepts.store_keyframes(connection, number, extractor.key, keyframes)
        concepts.store_scores(connection, number, concepts.get_detectors_id(connection), scores)


def add_service_records(collection, harbour, query):
    """Add a key, a judged run with its finished job, a queued job and a webhook delivery."""
    with collection.catalog.begin_write() as connection:
        owner = keys.add_key(connection, SECRET, Role.ADMIN, "archivist").id
    run = collection.search(query, name="query.mp4", owner=owner, run_id=FINISHED_JOB)
    collection.verdicts.record(run.id, 0, Verdict.CONFIRMED)
    collection.directory.uploads.mkdir()
    shutil.copyfile(collection.proxy(harbour.id), collection.directory.uploads / QUEUED_JOB)
    parameters = {"name": "query.mp4", "options": asdict(SearchOptions())}
    with collection.catalog.begin_write() as connection:
        jobs.add_job(connection, FINISHED_JOB, "search", owner, parameters)
        jobs.complete_job(
            connection, jobs.claim_job(connection, "search", timedelta(1)), run.to_json()
        )
        jobs.add_job(connection, QUEUED_JOB, "search", owner, parameters)
        webhooks.add_delivery(connection, "0" * 64, '{"type": "job.finished"}')


def populate_collection(collection, scratch):
    """Insert rows into every table of `collection`, using `scratch` for temporary files."""
    added = add_references(collection, scratch)
    add_texts(collection, added["harbour"])
    add_concept(collection, added["harbour"])
    collection.duplicates.find()
    collection.exclude(added["street"].id, [Exclusion(3, 6, Modality.BOTH)])
    add_service_records(collection, added["harbour"], write_query(scratch / "query.mp4"))
    with collection.catalog.begin_write() as connection:
        state.set_thresholds(connection, THRESHOLDS)
    with collection._storage.pin_files():  # Its proxy stays on the list of retired files.
        collection.remove(added["gone"].id)
    with collection.catalog.begin_read() as connection:
        empty_tables = [
            table.name
            for table in metadata.sorted_tables
            if not connection.execute(select(table)).first()
        ]
    # Only an external catalog has a row in `pairing`.
    assert empty_tables == ["pairing"], f"Add rows to {empty_tables}."


def anonymize_entry(entry):
    """Return the tar `entry` with its owner and modification time cleared."""
    entry.uid = entry.gid = entry.mtime = 0
    entry.uname = entry.gname = ""
    return entry


def main():
    """Create the data directory, and write it to `ARCHIVE`."""
    with TemporaryDirectory() as name:
        scratch = Path(name)
        with Collection(scratch / "data", upkeep=False) as collection:
            populate_collection(collection, scratch)
            collection.backup(scratch / "copy")
        for path in filter(Path.is_file, (scratch / "copy").rglob("*")):
            assert scratch.name.encode() not in path.read_bytes(), f"{path} contains a local path."
        with tarfile.open(ARCHIVE, "w:xz") as archive:
            archive.add(scratch / "copy", "data", filter=anonymize_entry)
    print(f"{ARCHIVE.name}: {ARCHIVE.stat().st_size:,} bytes")


if __name__ == "__main__":
    main()
