"""Verdicts: recording, precedence between keys, and the ground truth export."""

import csv
import secrets
import shutil
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cliptrace import CliptraceError, Collection, Modality, Profile, Run, RunMatch, Verdict
from cliptrace.catalog import runs
from cliptrace.core.errors import NotFoundError
from cliptrace.core.records import Coverage, Query, ReferenceLabel
from cliptrace.evaluation.files import read_truth
from cliptrace.operations.ground_truth import resolve_verdicts

CONFIRMED, DISMISSED = Verdict.CONFIRMED, Verdict.DISMISSED
ADMIN = None


def make_match(name="film", query_s=0.0, reference_s=0.0, duration_s=4.0, verdict=None):
    label = ReferenceLabel(name, f"{name}.mp4", 60.0)
    times = query_s, query_s + duration_s, reference_s, reference_s + duration_s
    return RunMatch(label, *times, 0.9, 1.0, None, None, verdict=verdict)


def make_run(matches, key=ADMIN, name="clip.mp4", digest="a", **fields):
    query = Query(name, 8, 64, 64, True, digest)
    run_id, now = secrets.token_hex(16), datetime.now(UTC)
    return Run(run_id, Profile.BALANCED, None, 0.5, query, matches, (), {}, key, now, **fields)


def store_run(collection, *matches, key=ADMIN, **fields):
    """Store a run of `key`, record the verdicts of `matches` as `key`, and return the run's id."""
    run = make_run(tuple(replace(match, verdict=None) for match in matches), key, **fields)
    with collection.catalog.begin_write() as connection:
        runs.insert_run(connection, run)
    for index, match in enumerate(matches):
        collection.verdicts.record(run.id, index, match.verdict, owner=key)
    return run.id


def export_rows(collection, columns=("query_id", "ref_id"), **options):
    """Export the ground truth, and return the `columns` of each row."""
    rows = csv.DictReader(collection.verdicts.truth(**options).splitlines())
    return [tuple(row[column] for column in columns) for row in rows]


@pytest.mark.parametrize("digests", [("a", "b"), (None, None), ("a", None)])
def test_queries_are_not_merged_without_equal_hashes(empty_collection, digests):
    first = store_run(empty_collection, make_match(verdict=CONFIRMED), digest=digests[0])
    second = store_run(empty_collection, make_match(verdict=DISMISSED), digest=digests[1])
    assert set(export_rows(empty_collection)) == {
        (f"{first}/clip.mp4", "film"),
        (f"{second}/clip.mp4", ""),
    }


def test_identical_content_has_the_same_ground_truth_under_each_name(empty_collection):
    store_run(empty_collection, make_match(verdict=DISMISSED), name="a.mp4")
    store_run(empty_collection, make_match(verdict=CONFIRMED), name="b.mp4")
    store_run(empty_collection, make_match(query_s=0.1, verdict=CONFIRMED), name="b.mkv")
    assert export_rows(empty_collection) == [("a", "film"), ("b", "film")]


@pytest.mark.parametrize(
    ("older", "newer", "expected"),
    [
        ((ADMIN, CONFIRMED), ("key", DISMISSED), "film"),
        ((ADMIN, DISMISSED), ("key", CONFIRMED), ""),
        (("key", CONFIRMED), (ADMIN, DISMISSED), ""),
        (("key", CONFIRMED), ("other", DISMISSED), "film"),
        (("key", CONFIRMED), ("other", CONFIRMED), "film"),
        (("key", CONFIRMED), ("key", DISMISSED), ""),
        ((ADMIN, CONFIRMED), (ADMIN, DISMISSED), ""),
    ],
)
def test_export_selects_the_verdict_by_key_role_and_run_order(
    empty_collection, older, newer, expected
):
    for key, verdict in (older, newer):
        store_run(empty_collection, make_match(verdict=verdict), key=key)
    assert export_rows(empty_collection) == [("clip", expected)]


MATCHES = st.builds(
    make_match,
    st.sampled_from(["film", "other"]),
    *[st.integers(0, 2)] * 2,
    st.integers(1, 6),
    st.sampled_from([*Verdict, None]),
)
RUNS = st.builds(
    make_run, st.lists(MATCHES, min_size=1, max_size=3), st.sampled_from([ADMIN, "key", "other"])
)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(RUNS, max_size=6))
def test_search_keys_never_remove_what_admins_confirmed(history):
    def list_copies(selected_runs):
        truths = resolve_verdicts([runs.JudgedRun(run, {}) for run in selected_runs])
        return {match for truth in truths for match in truth.copies}

    copies = list_copies(history)
    assert copies >= list_copies(run for run in history if run.owner is ADMIN)
    assert all(match.verdict is CONFIRMED for match in copies)


def test_one_admin_does_not_override_another_from_a_second_run(empty_collection):
    for admin_key_id, verdict in [("alice", CONFIRMED), ("bob", DISMISSED)]:
        run_id = store_run(empty_collection, make_match())
        empty_collection.verdicts.record(run_id, 0, verdict, admin_key_id=admin_key_id)
    assert export_rows(empty_collection) == [("clip", "film")]


def test_a_search_key_cannot_change_an_admins_verdict_on_its_run(empty_collection):
    run_id = store_run(empty_collection, make_match(verdict=DISMISSED), key="key")
    confirmed = empty_collection.verdicts.record(run_id, 0, CONFIRMED)
    assert empty_collection.verdicts.record(run_id, 0, CONFIRMED, owner="key") == confirmed
    for verdict in (DISMISSED, None):
        with pytest.raises(CliptraceError) as raised:
            empty_collection.verdicts.record(run_id, 0, verdict, owner="key")
        assert raised.value.code == "forbidden"
    store_run(empty_collection, make_match(verdict=DISMISSED), key="key")
    assert (
        export_rows(empty_collection)
        == export_rows(empty_collection, owner="key")
        == [("clip", "film")]
    )
    empty_collection.verdicts.record(run_id, 0, None)
    assert (
        empty_collection.verdicts.record(run_id, 0, DISMISSED, owner="key").matches[0].verdict
        is DISMISSED
    )


@pytest.mark.parametrize(
    "dismissed", [{"reference_s": 30}, {"query_s": 1.5, "reference_s": 1.5, "duration_s": 1}]
)
def test_dismissing_another_alignment_drops_no_confirmed_match(empty_collection, dismissed):
    store_run(empty_collection, make_match(verdict=CONFIRMED))
    store_run(empty_collection, make_match(verdict=DISMISSED, **dismissed))
    assert export_rows(empty_collection, ("ref_id", "ref_start", "ref_end")) == [
        ("film", "0.0", "4.0")
    ]


def test_query_is_exported_as_copy_free_only_if_every_match_is_dismissed(empty_collection):
    store_run(empty_collection, make_match(verdict=DISMISSED), make_match("other"))
    assert export_rows(empty_collection) == []
    store_run(empty_collection, make_match(), make_match("other", verdict=DISMISSED))
    assert export_rows(empty_collection) == [("clip", "")]


@pytest.mark.parametrize(
    "fields", [{"tags": ("news",)}, {"modality": Modality.AUDIO}, {"coverage": Coverage.PARTIAL}]
)
def test_an_incomplete_search_does_not_mark_a_query_as_copy_free(empty_collection, fields):
    store_run(empty_collection, make_match(verdict=DISMISSED), **fields)
    assert export_rows(empty_collection) == []


def test_a_search_keys_export_reveals_no_path_and_no_other_reference(
    collection, short_clips, tmp_path
):
    same_name = collection.add(shutil.copy(short_clips[0], tmp_path / "film1.mp4")).reference
    film = next(each for each in collection.references().items if each.name == "film1.mp4")
    first, second = (
        replace(make_match(verdict=CONFIRMED), reference=each.label) for each in (film, same_name)
    )
    store_run(collection, first, key="key")
    assert export_rows(collection, owner="key") == [("clip", "film1")]
    assert export_rows(collection) == [("clip", film.paths[0])]
    store_run(collection, second, key="key")
    expected = {("clip", f"{each.id}/film1.mp4") for each in (film, same_name)}
    assert set(export_rows(collection, owner="key")) == expected


def test_judged_runs_do_not_expire_and_are_exported_as_truth(
    data_directory, executor, excerpt, tmp_path
):
    with Collection(
        data_directory, executor=executor, run_retention=timedelta(0), upkeep=False
    ) as collection:
        names = ["=clip.mp4", "=clip.mp4", "open.mp4"]
        old, new, unjudged = (collection.search(excerpt, name=n, owner="me") for n in names)
        other_content = tmp_path / "wrong.mp4"
        other_content.write_bytes(excerpt.read_bytes() + b"\0\0\0\x08free")
        wrong = collection.search(other_content, owner="me")
        collection.verdicts.record(old.id, 0, Verdict.DISMISSED, owner="me")
        collection.verdicts.record(wrong.id, 0, Verdict.DISMISSED)
        collection.verdicts.record(unjudged.id, 0, Verdict.CONFIRMED)
        assert collection.verdicts.record(unjudged.id, 0, None) == unjudged
        judged = collection.verdicts.record(new.id, 0, Verdict.CONFIRMED, owner="me")
        for index, owner in [(1, "me"), (-1, "me"), (0, "you")]:
            with pytest.raises(NotFoundError):
                collection.verdicts.record(new.id, index, Verdict.DISMISSED, owner=owner)
        collection.maintain()
        assert (collection.run(new.id), len(collection.runs().items)) == (judged, 3)
        assert len(collection.verdicts.truth(owner="you").splitlines()) == 1
        (tmp_path / "truth.csv").write_text(collection.verdicts.truth())
    truth = read_truth(tmp_path / "truth.csv")
    assert [copy.pair for copy in truth.copies] == [("=clip", "film1")]
    assert truth.query_durations_s == pytest.approx({"=clip": 8, "wrong": 8}, abs=0.2)
