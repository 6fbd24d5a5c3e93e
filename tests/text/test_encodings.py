"""Every text input gives the same values in the encodings that Windows programs save."""

import json
import subprocess
import sys

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from cliptrace.concepts.records import read_rules
from cliptrace.text.metadata import parse_info
from cliptrace.text.spreadsheets import read_descriptions, read_labels
from cliptrace.text.subtitles import parse_subtitles

SENTENCES = {
    "cp1250": "Příliš žluťoučký kůň běžel přes řeku a už se nevrátil",
    "cp1251": "Вечером лодки возвращаются в гавань",
    "cp1252": "Le bateau s\u2019éloigne déjà et le billet coûte 5 €",
    "cp1253": "Το βράδυ οι βάρκες γυρίζουν στο λιμάνι",  # noqa: RUF001
    "cp932": "夕方になると船が港に帰ってきます",
    "cp949": "저녁이 되면 배들이 항구로 돌아옵니다",
    "gbk": "到了晚上我们的船就会回到港口",
    "utf-8-sig": "Señor 東京",
    "utf-16": "Señor 東京",
    "utf-16-le": "Señor 東京",
    "utf-16-be": "Señor 東京",
}


def format_cue(text):
    return f"1\r\n00:00:01,000 --> 00:00:02,000\r\n{text}\r\n\r\n"


@pytest.mark.parametrize("encoding", SENTENCES)
def test_every_text_input_is_decoded(tmp_path, encoding):
    sentence = SENTENCES[encoding]
    assert parse_subtitles(format_cue(sentence).encode(encoding)).passages == ((1, sentence),)
    info = json.dumps({"title": sentence}, ensure_ascii=False)
    assert parse_info(info.encode(encoding)).details.title == sentence
    path = tmp_path / "sheet.csv"
    content = f"file;title;concept;relation;other\r\na.mp4;{sentence};{sentence};implies;b\r\n"
    path.write_bytes(content.encode(encoding))
    assert read_descriptions(path)[0].details.title == sentence
    assert read_labels(path)[0].concept == sentence
    assert read_rules(path)[0].concept == sentence


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_first_non_ascii_character_may_follow_300_kb(encoding):
    text = format_cue("The boats come in. " * 50) * 300 + format_cue(SENTENCES["cp1252"])
    assert parse_subtitles(text.encode(encoding)).passages[-1].text == SENTENCES["cp1252"]


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.text(st.characters(exclude_categories=["Cc", "Cs"])))
@example("C+AOk-x")
@example("~{<:Ky2;~}")
@example('<meta charset="koi8-r"> é')
def test_utf_8_is_never_read_as_another_encoding(title):
    info = json.dumps({"title": title}, ensure_ascii=False)
    assert parse_info(info.encode()).details.title == (title.strip() or None)


def test_importing_the_readers_does_not_import_chardet():
    code = "import sys, cliptrace.cli, cliptrace.text.spreadsheets; print('chardet' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
