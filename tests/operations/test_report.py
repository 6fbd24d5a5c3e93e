"""A report shows only evidence that belongs to its runs."""

import base64
import hashlib
import re
import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest

from cliptrace import Collection, Details, Searched
from cliptrace.core.records import Coverage
from cliptrace.execution.engine import Engine
from support.corruption import flip_bit
from support.footage import render_frame


@pytest.fixture(scope="module")
def run(indexed_directory, executor, excerpt, tmp_path_factory):
    data = shutil.copytree(indexed_directory, tmp_path_factory.mktemp("report") / "data")
    with Collection(data, executor=executor, upkeep=False) as collection:
        return collection.search(excerpt)


def hash_file(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def test_a_replaced_query_contributes_neither_hash_nor_frames(
    collection, run, excerpt, short_clips
):
    html = collection.report([Searched(short_clips[0], run)])
    assert hash_file(excerpt) in html
    assert hash_file(short_clips[0]) not in html
    assert "<img" not in html
    assert "has changed since it was searched" in html


def test_a_query_replaced_after_hashing_has_no_frames(
    collection, run, excerpt, reference_directory, tmp_path, monkeypatch
):
    query, extract_stills = shutil.copy(excerpt, tmp_path / "query.mp4"), Engine.extract_stills

    def replace_and_extract(*arguments):
        shutil.copy(reference_directory / "film3.mp4", query)
        return extract_stills(*arguments)

    monkeypatch.setattr(Engine, "extract_stills", replace_and_extract)
    assert "<img" not in collection.report([Searched(query, run)])


def test_a_deleted_query_keeps_its_hash(collection, run, excerpt, tmp_path):
    html = collection.report([Searched(tmp_path / "gone.mp4", run)])
    assert hash_file(excerpt) in html
    assert "can no longer be read" in html


def test_a_run_without_a_hash_shows_no_hash_and_no_frames(collection, run, excerpt):
    old_run = replace(run, query=replace(run.query, digest=None))
    html = collection.report([Searched(excerpt, old_run)])
    assert hash_file(excerpt) not in html
    assert "<img" not in html


@pytest.mark.parametrize("damage", [flip_bit, lambda path: path.unlink()])
def test_a_damaged_proxy_omits_only_its_frames(collection, run, excerpt, damage):
    damage(collection.proxy(run.matches[0].reference.id))
    html = collection.report([Searched(excerpt, run)])
    assert "film1.mp4" in html
    assert "missing or damaged" in html
    assert "<img" not in html


@pytest.mark.parametrize(
    ("coverage", "heading", "statement"),
    [
        (Coverage.FULL, "No match in excerpt.mp4", "No match."),
        (Coverage.PARTIAL, "No match in the part of excerpt.mp4", "Only a part could be compared"),
        (Coverage.NONE, "Nothing could be compared in excerpt.mp4", "Nothing could be compared."),
    ],
)
def test_the_no_match_statement_depends_on_coverage(
    collection, run, excerpt, coverage, heading, statement
):
    searched = Searched(excerpt, replace(run, matches=(), coverage=coverage))
    html = " ".join(collection.report([searched]).split())
    assert f"<h1>{heading}" in html
    assert f"<p>{statement}" in html
    assert ("<p>No match." in html) == (coverage is Coverage.FULL)


def test_a_report_shows_the_matched_frames_and_escapes_text(
    collection, excerpt, reference_directory
):
    run = collection.search(excerpt, name="<script>a</script>.mp4")
    collection.edit(run.matches[0].reference.id, Details(title='"><img src=x>'))
    html = collection.report([Searched(excerpt, run)])
    assert "&lt;script&gt;a" in html
    assert not re.search("<script|<img src=x|https?:", html)
    for path in (excerpt, reference_directory / "film1.mp4"):
        assert hashlib.sha256(path.read_bytes()).hexdigest() in html
    jpegs = [base64.b64decode(text) for text in re.findall('base64,([^"]+)"', html)]
    frames = [cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR_RGB) for jpeg in jpegs]
    assert len(frames) == 6
    for frame, time_s in zip(frames, np.repeat([4.75, 6.5, 8.25], 2), strict=True):
        neighbors = (render_frame(1, time_s + step / 12) for step in range(-4, 5))
        assert min(cv2.absdiff(frame, expected).mean() for expected in neighbors) < 18
    collection.remove(run.matches[0].reference.id)
    assert "has since been deleted" in collection.report([Searched(excerpt, run)])
