"""Formatting of edits, and parsing of timestamps."""

from dataclasses import replace

import pytest

from cliptrace.core.csv_reader import parse_timestamp
from cliptrace.core.formatting import describe_edits
from cliptrace.core.results import VideoEvidence
from support.synthetic_matches import make_match


def test_describe_edits_lists_mirroring_rotation_speed_and_inset():
    unedited = make_match("film", 0, 0, 4, speed=1.01)
    inset = VideoEvidence(0.9, True, -90.0, (0.55, 0.05, 0.95, 0.45))
    assert describe_edits(unedited) == []
    assert describe_edits(replace(unedited, video=inset, speed=1.25)) == [
        "mirrored",
        "turned 90 degrees anticlockwise",
        "1.25x",
        "inset at top right",
    ]


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("95.5", 95.5),
        ("1:35.5", 95.5),
        ("1:00:02", 3602),
        ("1:75", None),
        ("nan", None),
        ("", None),
    ],
)
def test_parse_timestamp_accepts_seconds_and_clock_notation(text, seconds):
    assert parse_timestamp(text) == seconds
