"""`compare`, `duplicates`, verdicts and exclusions."""

import csv
import json
import shutil

import pytest


def test_compare_needs_no_data_directory(cli, excerpt, reference_directory, tmp_path):
    result = cli(
        "compare", excerpt, reference_directory / "film1.mp4", "--json", "--report", "copy.html"
    )
    (match,) = json.loads(result.stdout)["matches"]
    assert (match["query_share"], match["reference_share"]) == pytest.approx((0.62, 0.42), abs=0.05)
    assert "1 match in" in (tmp_path / "copy.html").read_text("utf-8")
    assert cli("compare", excerpt, reference_directory / "film2.mp4").stdout.startswith(
        "No match. The"
    )
    cli("compare", excerpt, reference_directory / "film2.mp4", "--report", excerpt, status=2)
    assert [path.name for path in tmp_path.iterdir()] == ["copy.html"]


def test_duplicates_prints_a_table_or_writes_csv(
    cli, data_directory, excerpt, reference_directory, tmp_path
):
    cli("index", excerpt, shutil.copy(reference_directory / "film0.mp4", "twin.mp4"))
    table = cli("duplicates").stdout
    assert [line.split("  ")[0] for line in table.splitlines()[1:3]] == [
        "identical file",
        "share a part",
    ]
    cli("duplicates", "--csv", "out.csv")
    identical_pair, partial_pair = csv.DictReader(
        (tmp_path / "out.csv").read_text("utf-8").splitlines()
    )
    assert identical_pair["second"] == str(tmp_path.resolve() / "twin.mp4")
    assert (partial_pair["first"], float(partial_pair["second_start"])) == (
        str(excerpt),
        pytest.approx(4, abs=0.3),
    )


def test_a_verdict_is_exported_as_truth_for_evaluate(cli, data_directory, excerpt, tmp_path):
    result = cli("search", excerpt, "--json", "--csv", "detections.csv", "--report", "page.html")
    run_id = json.loads(result.stdout)["id"]
    assert "film1.mp4" in (tmp_path / "page.html").read_text("utf-8")
    cli("runs", "confirm", run_id, 0, status=1)
    cli("runs", "confirm", run_id, 1)
    assert "confirmed" in cli("runs", "show", run_id).stdout
    assert cli("runs", "list").stdout.split()[-3:] == ["excerpt.mp4", "1", "1"]
    cli("runs", "truth", "truth.csv")
    truth, detection = (
        (tmp_path / name).read_text().split()[1] for name in ("truth.csv", "detections.csv")
    )
    assert truth.split(",")[:6] == detection.split(",")[:6]
    cli("evaluate", "truth.csv", "detections.csv")


def test_exclusions_accumulate_until_cleared(cli, data_directory, excerpt):
    reference_id = json.loads(cli("references", "list", "--json").stdout.splitlines()[1])["id"]
    cli("references", "exclude", reference_id, "0-0:11.5", "--modality", "video")
    listing = cli("references", "exclude", reference_id, "3-10", "--modality", "audio").stdout
    assert listing.split()[2:] == ["0:00.0-0:11.5", "video", "0:03.0-0:10.0", "audio"]
    assert "no match" in cli("search", excerpt).stdout
    cli("references", "exclude", reference_id, "ten", status=2)
    assert cli("references", "exclude", reference_id, "--clear").stdout.split() == [
        "Excluded",
        "Modality",
    ]
