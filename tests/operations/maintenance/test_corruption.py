"""Corrupt data never gets a new checksum, is reported by `check`, and blocks no other work."""

import io
import shutil
import sqlite3
from contextlib import closing, suppress

import numpy as np
import pytest

from cliptrace import Collection, Verdict
from cliptrace.catalog import proxies, quality
from cliptrace.core.errors import DamagedDataError
from cliptrace.index.shipped_model import SHIPPED_MODEL
from support.collection_checks import (
    assert_intact_and_compacted,
    get_reference_by_name,
    list_reference_names,
    search_reference_names,
)
from support.corruption import flip_bit


def list_segments(collection):
    """Return the paths of the collection's segment files."""
    return set(collection.directory.segments.iterdir())


def execute_sql(collection, statement):
    """Execute `statement` on the SQLite catalog, and assert that it changed a row."""
    with closing(sqlite3.connect(collection.directory.catalog)) as connection, connection:
        assert connection.execute(statement).rowcount


@pytest.fixture(scope="module")
def pair_template(tmp_path_factory, executor, short_clips):
    data = tmp_path_factory.mktemp("pair") / "data"
    with Collection(data, executor=executor, upkeep=False) as collection:
        collection.add_all(short_clips[:2])
        for name in ("first.mp4", "second.mp4"):
            run = collection.search(short_clips[0], name=name, run_id=name.removesuffix(".mp4"))
            collection.verdicts.record(run.id, 0, Verdict.CONFIRMED)
    return data


@pytest.fixture
def pair_collection(pair_template, executor, tmp_path):
    """A collection with short0.mp4 and short1.mp4 in one segment.

    Its two runs, "first" and "second", have verdicts.
    """
    data = shutil.copytree(pair_template, tmp_path / "pair")
    with Collection(data, executor=executor, upkeep=False) as collection:
        yield collection


def test_merge_skips_only_the_damaged_segment(pair_collection, short_clips, caplog):
    (damaged,) = list_segments(pair_collection)
    intact_content = damaged.read_bytes()
    flip_bit(damaged)
    pair_collection.remove(get_reference_by_name(pair_collection, "short0.mp4").id)
    for short in short_clips[2:5]:
        pair_collection.add(short)
    for _ in range(2):
        pair_collection.maintain(purge=True)
    assert [fault.subject for fault in pair_collection.check()] == [f"segments/{damaged.name}"]
    assert len(list_segments(pair_collection)) == 2
    assert caplog.text.count(damaged.name) == 1
    damaged.write_bytes(intact_content)
    assert_intact_and_compacted(pair_collection)


@pytest.mark.parametrize(
    ("table", "assignment"),
    [
        ("runs", "document = substr(document, 2)"),
        ("runs", """document = replace(document, '"matches"', '"matchez"')"""),
        ("runs", """document = replace(document, 'confirmed', 'confirmeb')"""),
        ("runs", "document = json_set(document, '$.matches[0].score', 'high')"),
        ("runs", "document = CAST(x'ff' AS TEXT) || document"),
        ("runs", "created_at = 'yesterday'"),
        ("state", "thresholds = '[1]'"),
        ("reference_files", """exclusions = '[[5, 1, "both"]]'"""),
        ("reference_files", "duration_ms = 'long'"),
        ("reference_files", "title = CAST(x'ff' AS TEXT)"),
        ("segments", "size_bytes = 'large'"),
    ],
)
def test_check_reports_an_unparsable_row(pair_collection, table, assignment):
    first_row = f"rowid = (SELECT min(rowid) FROM {table})"
    execute_sql(pair_collection, f"UPDATE {table} SET {assignment} WHERE {first_row}")
    (fault,) = pair_collection.check()
    assert f"the row of {table} with id" in fault.problem


def test_check_verifies_stored_arrays(pair_collection):
    np.savez(archive := io.BytesIO(), values=np.zeros(1000))
    payload = bytearray(archive.getvalue())
    for expected_count in (0, 1):
        with pair_collection.catalog.begin_write() as connection:
            digest = get_reference_by_name(pair_collection, "short0.mp4").digest
            quality.store_quality(connection, digest, bytes(payload), is_upload=False)
        assert len(pair_collection.check()) == expected_count
        payload[len(payload) // 2] ^= 1


def test_damaged_run_does_not_hide_other_runs_or_faults(pair_collection, tmp_path):
    execute_sql(pair_collection, "UPDATE runs SET document = '{' WHERE id = 'first'")
    flip_bit(pair_collection.proxy(get_reference_by_name(pair_collection, "short1.mp4").id))
    assert [run.id for run in pair_collection.runs().items] == ["second"]
    for read in (lambda: pair_collection.run("first"), pair_collection.verdicts.truth):
        with pytest.raises(DamagedDataError, match="run first"):
            read()
    assert len(pair_collection.check()) == 2
    with pytest.raises(DamagedDataError) as outcome:
        pair_collection.backup(tmp_path / "copy")
    assert len(outcome.value.warnings) == 2


@pytest.mark.parametrize("damage", [flip_bit, lambda path: path.unlink()])
def test_backup_with_a_damaged_proxy_is_complete_and_repairable(
    pair_collection, executor, short_clips, tmp_path, damage
):
    reference = get_reference_by_name(pair_collection, "short1.mp4")
    damage(pair_collection.proxy(reference.id))
    with pytest.raises(DamagedDataError) as outcome:
        pair_collection.backup(tmp_path / "copy")
    with Collection(tmp_path / "copy", executor=executor, create=False, upkeep=False) as restored:
        (warning,) = outcome.value.warnings
        assert "short1.mp4" in warning
        assert restored.check() == pair_collection.check()
        assert list_reference_names(restored) == ["short0.mp4", "short1.mp4"]
        assert search_reference_names(restored, short_clips[0]) == ["short0.mp4"]
        restored.add_all(short_clips[1].parent.glob("short[01].mp4"))
        assert_intact_and_compacted(restored)


@pytest.mark.parametrize("operation", ["check", "backup", "reindex"])
def test_stat_signature_of_a_damaged_proxy_is_cleared(pair_collection, tmp_path, operation):
    execute_sql(pair_collection, "UPDATE reference_files SET proxy_stamp = 'verified'")
    damaged, intact = pair_collection.references().items
    flip_bit(pair_collection.proxy(damaged.id))
    with suppress(DamagedDataError):
        getattr(pair_collection, operation)(*([tmp_path / "copy"] if operation == "backup" else []))
    with pair_collection.catalog.begin_read() as connection:
        signatures = [
            proxies.get_proxy_record(connection, reference.digest).stat_signature
            for reference in (damaged, intact)
        ]
    assert signatures == [None, "verified"]


def test_a_backup_of_a_damaged_segment_is_repaired_by_reindexing(
    pair_collection, executor, tmp_path
):
    flip_bit(*list_segments(pair_collection))
    with pytest.raises(DamagedDataError):
        pair_collection.backup(tmp_path / "copy")
    with Collection(tmp_path / "copy", executor=executor, create=False, upkeep=False) as restored:
        assert len(restored.check()) == 1
        restored.reindex()
        assert_intact_and_compacted(restored)


def test_a_damaged_proxy_does_not_block_the_repair_of_another_segment(pair_collection, short_clips):
    intact_segments = list_segments(pair_collection)
    pair_collection.add(short_clips[2])
    flip_bit(*list_segments(pair_collection) - intact_segments)
    proxy = pair_collection.proxy(get_reference_by_name(pair_collection, "short1.mp4").id)
    intact_content = proxy.read_bytes()
    flip_bit(proxy)
    with pytest.raises(DamagedDataError) as outcome:
        pair_collection.reindex()
    (fault,) = pair_collection.check()
    assert "short1.mp4" in fault.subject
    assert "short1.mp4" in outcome.value.warnings[0]
    proxy.write_bytes(intact_content)
    assert [search_reference_names(pair_collection, short) for short in short_clips[:3]] == [
        [short.name] for short in short_clips[:3]
    ]
    assert_intact_and_compacted(pair_collection)


@pytest.mark.parametrize("is_new_model", [False, True])
def test_a_reindex_never_leaves_a_reference_without_fingerprints(
    pair_collection, tmp_path, is_new_model
):
    before, model = list_segments(pair_collection), None
    if is_new_model:
        (model := tmp_path / "other.npz").write_bytes(SHIPPED_MODEL.read_bytes() + b"\0")
    else:
        flip_bit(*before)
    flip_bit(pair_collection.proxy(get_reference_by_name(pair_collection, "short1.mp4").id))
    with pytest.raises(DamagedDataError, match=r"Nothing was changed.*short1\.mp4"):
        pair_collection.reindex(model)
    assert list_segments(pair_collection) == before
