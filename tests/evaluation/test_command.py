"""`cliptrace evaluate`, from files to table, JSON and plot."""

import json
from xml.etree import ElementTree

import pytest
from typer.testing import CliRunner

from cliptrace.cli import app
from cliptrace.collection import Collection

HEADER = "query_id,ref_id,query_start,query_end,ref_start,ref_end"
TRUTH = f"""{HEADER},track,edit,length
-a,r,0,10,20,30,video,<crop>,1800
b,r,0,10,0,10,video,flip,900
c,,,,,,none,none,900
"""
FOUND = f"""{HEADER},score
./-a,r,0,10,20,30,0.995
c,r,0,5,0,5,0.6
"""


@pytest.fixture
def evaluate_runner(tmp_path, monkeypatch):
    def invoke_command(*options, truth=TRUTH, found=FOUND):
        (tmp_path / "truth.csv").write_text(truth)
        (tmp_path / "found.csv").write_text(found)
        return CliRunner().invoke(app, ["evaluate", "truth.csv", "found.csv", *options])

    monkeypatch.chdir(tmp_path)
    return invoke_command


def test_the_table_has_a_row_for_each_edit_and_an_overall_row(evaluate_runner):
    result = evaluate_runner("--reference-hours", "400")
    rows = {line.split()[0]: " ".join(line.split()[1:]) for line in result.stdout.splitlines()}
    assert list(rows) == ["Edit", "none", "video", "video/<crop>", "video/flip", "all"]
    assert rows["all"] == "2 0.500 1 0 1.000 1.000 0.500 1.000 0.500 0.500 0.500"
    assert rows["none"] == "0 - 1 0 - - - - - - -"
    assert (result.exit_code, result.stderr) == (0, "")


def test_options_change_the_metrics(evaluate_runner):
    options = "--json --reference-hours 2 --query-hours 5 --nofa-beta 1 --nofa-threshold 0"
    assert (
        json.loads(evaluate_runner(*options.split()).stdout)["overall"]["ndcr"]["nofa"]["actual"]
        == 0.6
    )
    assert (
        json.loads(evaluate_runner("--json", "--min-score", "0.7").stdout)["overall"][
            "false_alarms"
        ]
        == 0
    )


def test_the_json_keys_are_stable(evaluate_runner):
    report = json.loads(evaluate_runner("--json").stdout)
    assert list(report) == ["overall", "groups", "reference_hours", "query_hours", "notes"]
    metrics = report["overall"]
    assert list(metrics) == [
        *("copies", "found", "false_alarms", "surplus", "recall"),
        *("reference_f1", "query_f1", "micro_ap", "ndcr", "curve"),
    ]
    assert list(metrics["ndcr"]["nofa"]) == ["actual", "minimal", "best_threshold"]
    assert list(metrics["curve"][0]) == ["threshold", "precision", "recall"]


def test_thresholds_can_come_from_a_data_directory(evaluate_runner, tmp_path):
    assert evaluate_runner("--data", "data").exit_code == 1
    Collection(tmp_path / "data", create=True).close()
    assert evaluate_runner("--data", "data").stdout == evaluate_runner().stdout


def test_ground_truth_without_durations_gives_a_note_on_estimated_hours(evaluate_runner):
    result = evaluate_runner("--json", truth=f"{HEADER}\n-a,r,0,10,20,30\n")
    report = json.loads(result.stdout)
    assert (report["groups"], report["overall"]["false_alarms"]) == ({}, 1)
    assert (report["reference_hours"], report["query_hours"]) == (30 / 3600, 15 / 3600)
    assert result.stderr.count("hours are not given") == 2


def test_disjoint_ids_give_a_note(evaluate_runner):
    assert "same ids" in evaluate_runner(found=FOUND.replace(",r,", ",r.mp4,")).stderr


def test_ids_match_across_unicode_normalization_forms(evaluate_runner):
    nfc_truth, nfd_detections = TRUTH.replace(",r,", ",\u00e9,"), FOUND.replace(",r,", ",e\u0301,")
    assert evaluate_runner(truth=nfc_truth, found=nfd_detections).stdout == evaluate_runner().stdout


def test_the_plot_is_svg_and_group_names_are_escaped(evaluate_runner, tmp_path):
    evaluate_runner("--plot", "plot.svg")
    svg = ElementTree.parse(tmp_path / "plot.svg")
    assert "video/<crop> (AP 1.000)" in [text.text for text in svg.findall("{*}text")]
    assert svg.findall("{*}polyline")[-1].get("points") == "60.0,20.0 280.0,20.0 280.0,166.7"


@pytest.mark.parametrize(
    ("options", "files", "cause"),
    [
        ((), {"found": TRUTH}, "found.csv has no column named score"),
        ((), {"found": f"{HEADER},score\na,r,5,1,0,4,1"}, "line 2: query_end is before"),
        ((), {"truth": f"{HEADER}\na,,0,1,0,1"}, "line 2: ref_id is empty"),
        ((), {"truth": f"{HEADER}\na,r,1,1,0,1"}, "must end after it starts"),
        ((), {"truth": HEADER}, "lists no query"),
        (("--plot", "truth.csv"), {}, "must end in .svg"),
        (("--query-hours", "0"), {}, "above 0"),
        (("--min-score", "nan"), {}, "finite"),
    ],
)
def test_invalid_input_is_rejected_with_the_cause(evaluate_runner, options, files, cause):
    result = evaluate_runner(*options, **files)
    assert result.exit_code == 2 and cause in result.stderr


def test_ids_that_differ_only_in_case_match_with_a_note(evaluate_runner):
    result = evaluate_runner(
        "--reference-hours", "400", found=FOUND.upper().replace("\nC,", "\n\uff23,")
    )
    assert result.stdout == evaluate_runner("--reference-hours", "400").stdout
    assert "query_id was matched ignoring case for 2 of the ids" in result.stderr
    assert "'r' in the truth and 'R' in the detections" in result.stderr


@pytest.mark.parametrize(
    "files",
    [
        {"found": f"{FOUND}b,R,0,10,0,10,0.9\n"},
        {"truth": TRUTH.replace("b,r", "b,R"), "found": f"{FOUND}b,r,0,10,0,10,0.9\n"},
    ],
)
def test_two_spellings_in_one_file_stay_distinct_with_a_note(evaluate_runner, files):
    result = evaluate_runner("--json", **files)
    overall = json.loads(result.stdout)["overall"]
    assert (overall["found"], overall["false_alarms"]) == (1, 2)
    assert "count as different videos: 'R' and 'r'" in result.stderr
