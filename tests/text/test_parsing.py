"""Parsing of subtitles, .info.json files and spreadsheets, including nonstandard variants."""

import pytest

from cliptrace.concepts.records import read_rules
from cliptrace.core.errors import InvalidInputError
from cliptrace.core.records import Details
from cliptrace.text.metadata import parse_info
from cliptrace.text.spreadsheets import Label, read_descriptions, read_labels
from cliptrace.text.subtitles import parse_subtitles

CUES = ((1.5, "Fish & chips, señor"), (62.0, "1984"), (3723.25, "It is 10:30:15,00 now."))
SRT = """\
1
00:00:01,500 --> 00:00:03,000
Fish & chips,
señor

2
00:01:02,000 --> 00:01:04,000
1984

3
01:02:03,250 --> 01:02:05,000
It is 10:30:15,00 now.
"""
VTT = """\
WEBVTT - a title
Kind: captions

STYLE
::cue { color: red }

opening
00:01.500 --> 01:02.000 align:start
<v Ann>Fish<00:00:01.900><c> &amp;</c><00:00:02.100> chips,
señor

NOTE not to be
found

the year
01:02.000 --> 01:04.000
señor
1984

01:02:03.250 --> 01:02:05.000
It is 10:30:15,00 now."""
FILE_VARIANTS = {
    "clean": lambda text: text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "bom": lambda text: "\ufeff" + text,
    "blank lines around": lambda text: f"\n\n{text}\n\n\n",
    "NUL padding": lambda text: text + "\0",
    "trailing spaces": lambda text: text.replace("\n", " \t\n"),
}


@pytest.mark.parametrize("transform", FILE_VARIANTS.values(), ids=FILE_VARIANTS)
@pytest.mark.parametrize("text", [SRT, VTT], ids=["srt", "vtt"])
def test_subtitles_parse_identically_in_every_file_variant(text, transform):
    assert parse_subtitles(transform(text).encode()).passages == CUES


@pytest.mark.parametrize(
    "text",
    [
        SRT.replace("\n\n", "\n"),
        SRT.replace("\n", "\n\n"),
        SRT.replace("\n", "\r\r\n"),
        "My film\n\n" + SRT,
        SRT.replace("01,500", "01.5").replace(" --> ", "-->"),
        SRT.replace("Fish", '{\\an8}<font color="red"><I>Fish</I></font>'),
    ],
)
def test_nonstandard_subrip_formatting_is_accepted(text):
    assert parse_subtitles(text.encode()).passages == CUES


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (SRT.encode("utf-16")[:-1], "not valid utf-16 at byte"),
        (b"\x89PNG\r\n\x1a\n" + bytes(100), "not text"),
        (SRT.replace("00:01:04,000", "later").encode(), "Line 7"),
        (b"Just some words.", "No subtitles"),
        (b"", "No subtitles"),
    ],
)
def test_malformed_subtitles_are_rejected_with_the_cause(content, cause):
    with pytest.raises(InvalidInputError, match=cause):
        parse_subtitles(content)


def test_info_json_keeps_valid_fields_and_ignores_invalid_values():
    text = parse_info(
        b'{"title": "T", "description": null, "tags": ["a", 5, "b"], "categories": ["Music"],'
        b'"uploader": "U", "chapters": [{"start_time": 12, "title": "C"}, {"start_time": NaN}, 1]}'
    )
    assert text.details == Details("T", None, ("a", "b", "Music"))
    assert text.passages == ((None, "U"), (12, "C"))
    surrogate_text = parse_info(b'{"tags": ["%s"]}' % (b"\\ud800" * 90))
    assert surrogate_text.details.tags is None and len(surrogate_text.passages) == 1
    for content in (b"{", b"[]", b"[" * 100_000):
        with pytest.raises(InvalidInputError, match="JSON"):
            parse_info(content)


@pytest.mark.parametrize("transform", FILE_VARIANTS.values(), ids=FILE_VARIANTS)
@pytest.mark.parametrize(
    "text",
    [
        'file,title,tags\na.mp4,"Fish, chips",x; y\nb.mp4,,z\n',
        "Our films;;\n\nKeywords;File Name;TITLE\nx,y;a.mp4;Fish, chips\n;;\nz;b.mp4;\n",
        "Name\tTitle\tTags\tYear\na.mp4\tFish, chips\tx|y\t1999\nb.mp4\t\tz\n",
    ],
)
def test_spreadsheets_parse_identically_in_every_file_variant(tmp_path, text, transform):
    (path := tmp_path / "sheet.csv").write_bytes(transform(text).encode())
    assert [(row.reference, row.details) for row in read_descriptions(path)] == [
        ("a.mp4", Details("Fish, chips", None, ("x", "y"))),
        ("b.mp4", Details(None, None, ("z",))),
    ]


def test_a_chapter_keeps_its_title_with_a_string_or_missing_start_time():
    text = parse_info(b'{"chapters": [{"start_time": "1:02.5", "title": "A"}, {"title": "B"}]}')
    assert text.passages == ((62.5, "A"), (None, "B"))


def test_a_no_break_space_in_a_tag_becomes_a_space(tmp_path):
    (path := tmp_path / "sheet.csv").write_text("file,tags\na.mp4,open\xa0sea\n", "utf-8")
    assert read_descriptions(path)[0].details.tags == ("open sea",)


def test_label_times_may_be_decimal_commas_or_timestamps(tmp_path):
    path = tmp_path / "labels.csv"
    path.write_text("Video;Label;Start;End\na;dog, cat;1,5;1:02\nb;dog;;\nc;;;\n")
    timed_labels = [Label("a", "dog", 1.5, 62), Label("a", "cat", 1.5, 62)]
    assert read_labels(path) == [*timed_labels, Label("b", "dog"), Label("c", "")]


@pytest.mark.parametrize(
    ("read_file", "text", "cause"),
    [
        (read_descriptions, "title\nx\n", "no column named reference"),
        (read_descriptions, "file,year\nx,1\n", "no column named title"),
        (read_descriptions, "file,title\nx,a\nx,b\n", "line 3: 'x' is described twice"),
        (read_descriptions, "file,title\n,a\n", "line 2: reference is empty"),
        (read_labels, "file,concept,start,end\nx,a,5,2\n", "line 2: .* start=5.0 and end=2.0"),
        (read_rules, "concept,relation,other\n,implies,b\n", "line 2: concept is empty"),
    ],
)
def test_an_invalid_spreadsheet_is_rejected_with_the_cause(tmp_path, read_file, text, cause):
    (path := tmp_path / "sheet.csv").write_text(text)
    with pytest.raises(InvalidInputError, match=cause):
        read_file(path)
