"""No failure or order of operations loses, duplicates or leaks data."""

import errno
import itertools
import os
import random
import shutil
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress

import pytest
from sqlalchemy import Connection

from cliptrace import Collection, Control, SearchOptions
from cliptrace.core.errors import CancelledError, DiskFullError
from cliptrace.execution.engine import Engine
from cliptrace.index import merge_policy
from cliptrace.operations.maintenance import scheduler
from support.collection_checks import (
    assert_intact_and_compacted,
    get_reference_by_name,
    list_reference_names,
    search_reference_names,
)
from support.footage import ClipSpec, write_clips
from support.server import wait_until

pytestmark = pytest.mark.slow


def clone_directory(data, target):
    """Copy the data directory `data` to `target`, hard-linking its models, and return `target`."""

    def copy_or_link(source, destination):
        (os.link if source.endswith(".npz") else shutil.copy)(source, destination)

    return shutil.copytree(data, target, copy_function=copy_or_link)


@contextmanager
def hook_disk_operations(hook):
    """Call `hook` before each operation that changes what a crash would leave on disk."""

    def wrap_with_hook(function):
        def call_with_hook(*arguments, **options):
            hook()
            return function(*arguments, **options)

        return call_with_hook

    with pytest.MonkeyPatch.context() as patch:
        for owner, name in [(os, "fsync"), (os, "replace"), (os, "unlink"), (Connection, "commit")]:
            patch.setattr(owner, name, wrap_with_hook(getattr(owner, name)))
        yield


@pytest.fixture(scope="module")
def three_segment_directory(tmp_path_factory, executor, short_clips):
    data = tmp_path_factory.mktemp("three") / "data"
    with Collection(data, executor=executor, upkeep=False) as collection:
        for short in short_clips[:3]:
            collection.add(short)
    return data


@pytest.fixture(params=["add", "delete", "merge"])
def change(request, short_clips):
    """A tuple of an idempotent operation and the reference names before and after."""
    before = [short.name for short in short_clips[:3]]

    def delete_reference(collection):
        if before[0] in list_reference_names(collection):
            collection.remove(get_reference_by_name(collection, before[0]).id)

    return {
        "add": (
            lambda collection: collection.add(short_clips[3]),
            before,
            [*before, short_clips[3].name],
        ),
        "delete": (delete_reference, before, before[1:]),
        "merge": (lambda collection: collection.maintain(), before, before),
    }[request.param]


def assert_recovers(data, executor, change):
    """Assert that the data directory `data` is intact after an interrupted operation.

    The reference names must equal those from before or after the operation, and repeating the
    operation must succeed.
    """
    operation, before, after = change
    with Collection(data, executor=executor, upkeep=False) as collection:
        assert list_reference_names(collection) in (before, after)
        assert not collection.check()
        operation(collection)
        assert list_reference_names(collection) == after
        assert_intact_and_compacted(collection)


def test_collection_recovers_from_a_crash_at_any_step(
    three_segment_directory, executor, change, tmp_path
):
    data, images = clone_directory(three_segment_directory, tmp_path / "data"), []
    with (
        Collection(data, executor=executor, upkeep=False) as collection,
        hook_disk_operations(
            lambda: images.append(clone_directory(data, tmp_path / str(len(images))))
        ),
    ):
        change[0](collection)
    assert len(images) >= 3
    for image in images:
        assert_recovers(image, executor, change)


def test_collection_recovers_from_a_full_disk_at_any_step(
    three_segment_directory, executor, change, tmp_path
):
    for failing_step in itertools.count():
        data, steps = (
            clone_directory(three_segment_directory, tmp_path / str(failing_step)),
            itertools.count(),
        )

        def raise_at_failing_step(failing_step=failing_step, steps=steps):
            if next(steps) == failing_step:
                raise OSError(errno.ENOSPC, "No space left on device")

        with (
            Collection(data, executor=executor, upkeep=False) as collection,
            hook_disk_operations(raise_at_failing_step),
            suppress(DiskFullError),
        ):
            change[0](collection)
        if next(steps) <= failing_step:
            break
        assert_recovers(data, executor, change)
    assert failing_step >= 3


def test_delete_during_a_merge_is_preserved(
    three_segment_directory, executor, short_clips, tmp_path, monkeypatch
):
    merge = Engine.merge_segments
    with Collection(
        clone_directory(three_segment_directory, tmp_path / "d"), executor=executor, upkeep=False
    ) as collection:

        def merge_and_delete(*arguments):
            monkeypatch.setattr(Engine, "merge_segments", merge)
            collection.remove(get_reference_by_name(collection, "short0.mp4").id)
            collection.remove(get_reference_by_name(collection, "short1.mp4").id)
            collection.add(short_clips[1])
            return merge(*arguments)

        monkeypatch.setattr(Engine, "merge_segments", merge_and_delete)
        scheduler.run_next_merge(collection._storage, collection._engine, Control())
        assert [search_reference_names(collection, short) for short in short_clips[:2]] == [
            [],
            ["short1.mp4"],
        ]
        assert_intact_and_compacted(collection)


def test_single_adds_are_merged_in_the_background(tmp_path, executor, short_clips):
    with Collection(tmp_path, executor=executor) as collection:
        for short in short_clips:
            collection.add(short)
    assert len(list(collection.directory.segments.iterdir())) <= 2


@pytest.fixture
def zero_base_budget(monkeypatch):
    monkeypatch.setattr(merge_policy, "BASE_BUDGET_BYTES", 0)


@pytest.mark.parametrize(("budget_per_byte", "segment_count"), [(1, 4), (10**4, 1)])
def test_add_waits_only_for_merges_within_its_budget(
    three_segment_directory,
    executor,
    short_clips,
    tmp_path,
    zero_base_budget,
    monkeypatch,
    budget_per_byte,
    segment_count,
):
    monkeypatch.setattr(merge_policy, "BUDGET_PER_ADDED_BYTE", budget_per_byte)
    with Collection(
        clone_directory(three_segment_directory, tmp_path / "data"), executor=executor
    ) as collection:
        collection.add_all([short_clips[3]])
    assert len(list(collection.directory.segments.iterdir())) == segment_count


def test_large_merge_starts_after_the_uptime_and_is_cancelled_on_close(
    three_segment_directory, executor, tmp_path, zero_base_budget, monkeypatch
):
    monkeypatch.setattr(scheduler, "LARGE_MERGE_UPTIME_S", 0)
    data, merge_started = (
        clone_directory(three_segment_directory, tmp_path / "data"),
        threading.Event(),
    )

    def block_until_cancelled(_engine, _staging, _entries, control):
        merge_started.set()
        control.cancel.wait()
        raise CancelledError

    with monkeypatch.context() as patch, Collection(data, executor=executor) as collection:
        patch.setattr(Engine, "merge_segments", block_until_cancelled)
        collection.add_all([])
        assert merge_started.wait(60)
    with Collection(data, executor=executor) as collection:
        assert collection.summary().segments == 3
        collection.add_all([])
        wait_until(lambda: collection.summary().segments == 1)


CHURN = """
import itertools, sys
from cliptrace import Collection
collection = Collection(sys.argv[1])
for path in itertools.cycle(sys.argv[2:]):
    added = collection.add(path)
    if not added.created:
        print("removing", added.reference.name, flush=True)
        collection.remove(added.reference.id)
    print("added" if added.created else "removed", added.reference.name, flush=True)
"""


@pytest.mark.parametrize("seed", range(3))
def test_collection_recovers_from_sigkill_at_a_random_time(
    three_segment_directory, executor, short_clips, tmp_path, seed
):
    generator, data = (
        random.Random(seed),
        clone_directory(three_segment_directory, tmp_path / "data"),
    )
    command = [sys.executable, "-c", CHURN, data, *generator.sample(short_clips, 6)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as churn:
        lines = [churn.stdout.readline() for _ in range(generator.randrange(4, 10))]
        time.sleep(generator.uniform(0, 0.2))
        churn.kill()
        lines += churn.stdout.readlines()
    last_events = {short.name: "added" for short in short_clips[:3]}
    last_events |= {name: event for event, name in map(str.split, lines)}
    with Collection(data, executor=executor, upkeep=False) as collection:
        kept = list_reference_names(collection)
        assert {name for name, event in last_events.items() if event == "added"} <= set(kept)
        # One add may have been committed without being acknowledged.
        assert sum(last_events.get(name, "removed") == "removed" for name in kept) <= 1
        assert_intact_and_compacted(collection)


@pytest.fixture(scope="module")
def compilation(tmp_path_factory):
    clips = [ClipSpec(seed, 3, start_s=0.5) for seed in range(10, 14)]
    return write_clips(tmp_path_factory.mktemp("medley") / "medley.mp4", clips)


def search_all_candidates(collection, query):
    """Return (name, query_start, query_end, score) for each match at any score, sorted."""
    matches = collection.search(query, SearchOptions(min_score=0)).matches
    return sorted(
        (match.reference.name, match.query_start, match.query_end, round(match.score, 6))
        for match in matches
    )


@pytest.mark.parametrize("seed", range(3))
def test_search_results_are_independent_of_the_update_history(
    empty_collection, executor, short_clips, compilation, tmp_path, seed
):
    generator, live = random.Random(seed), set()
    # An odd count leaves at least one reference live.
    for short in generator.choices(short_clips[:4], k=11):
        if short in live:
            empty_collection.remove(get_reference_by_name(empty_collection, short.name).id)
        else:
            empty_collection.add(short)
        live ^= {short}
        if generator.random() < 0.25:
            empty_collection.maintain()
    with Collection(tmp_path / "fresh", executor=executor) as fresh:
        fresh.add_all(live)
        expected = search_all_candidates(fresh, compilation)
    assert {name for name, *_ in expected} >= {short.name for short in live}
    assert search_all_candidates(empty_collection, compilation) == expected
    assert_intact_and_compacted(empty_collection)
    assert search_all_candidates(empty_collection, compilation) == expected
