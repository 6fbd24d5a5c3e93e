"""Every CSV dialect parses to the same values, and an error names its cause."""

import pytest

from cliptrace.core.csv_reader import read_table
from cliptrace.core.errors import InvalidInputError


@pytest.fixture
def value_reader(tmp_path):
    def read_values(text, encoding="utf-8"):
        path = tmp_path / "table.csv"
        path.write_bytes(text.encode(encoding))
        table = read_table(path, ("clip_id", "time"), numbers=("time",))
        return [(row.cells["clip_id"], table.parse_seconds(row, "time")) for row in table.rows]

    return read_values


@pytest.mark.parametrize(
    "text",
    [
        "clip_id,time\né,1234.5\n007,1.25\n",
        "\ufeffclip_id,time\r\né,1234.5\r\n007,1.25",
        "clip_id,time\ré,1234.5\r007,1.25\r",
        "sep=;\nclip_id;time\né;1.234,5\n007;1,250\n",
        "Clip ID\tTime\né\t1\u202f234,50\n007\t1,25\n",
        'clip_id,time\né,"1,234.5"\n007,125%\n',
        "Results, May\n\n,,\n, TIME , clip-id,\n,1.2345E+03, é ,\n,,,\n,+1.250,007,\n",
        'clip_id,time,note\n"é","0:20:34.5","a\nb"\nclip_id,time,note\n007,0:01.25\n',
    ],
)
def test_csv_dialects_parse_to_the_same_values(value_reader, text):
    assert value_reader(text) == [("é", 1234.5), ("007", 1.25)]


def test_other_cells_disambiguate_the_decimal_separator(value_reader):
    assert value_reader("clip_id;time\na;1.234\nb;7") == [("a", 1.234), ("b", 7)]
    assert value_reader("clip_id;time\na;1.234\nb;0,5") == [("a", 1234), ("b", 0.5)]
    assert value_reader("clip_id;time\na;1,234\nb;0.5") == [("a", 1234), ("b", 0.5)]
    assert value_reader("clip_id;time\na;1 234") == [("a", 1234)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no column named clip_id or time"),
        ("clip_id,seconds\na,1", "no column named time"),
        ("clip_id,time,Time\na,1,2", "two columns named time"),
        ("clip_id,time\n\na,1,5", "line 3: the row has more cells"),
        ("clip_id;time\na;1,234", "line 2: time is '1,234', which could have decimals or"),
        ("clip_id,time\na,", "line 2: time must be a number, not ''"),
        *[(f"clip_id,time\na,{cell}", "must be a number") for cell in ("nan", "1e999", "1_0", ".")],
        ('clip_id,time,note\na,1,"open\nb,2,x\n', "not a CSV table"),
    ],
)
def test_malformed_table_error_names_the_cause(value_reader, text, cause):
    with pytest.raises(InvalidInputError, match=cause):
        value_reader(text)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "cp1252"])
def test_windows_encodings_give_the_same_values(value_reader, encoding):
    assert value_reader("clip_id,time\r\nl'été à la plage,1", encoding) == [("l'été à la plage", 1)]
