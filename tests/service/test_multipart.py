import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cliptrace.core.errors import InvalidInputError, LimitError
from cliptrace_service.api.multipart import MAX_FIELD_BYTES, MAX_PARTS, FormReader
from support.raw_http import assert_problem

CONTENT_TYPE = "multipart/form-data; boundary=edge"


def encode_form(files, fields=None):
    """Return the multipart body that holds `files` and `fields`."""
    headers = {"content-type": CONTENT_TYPE}
    return httpx.Request("POST", "/", files=files, data=fields, headers=headers).read()


def parse_form(body, chunk_size=1 << 16):
    """Parse `body` in chunks, and return the file's name, its content and the other fields."""
    content = bytearray()
    reader = FormReader(CONTENT_TYPE, content.extend)
    for start in range(0, len(body), chunk_size):
        reader.feed_bytes(body[start : start + chunk_size])
    return reader.finish_parsing(), bytes(content), reader.fields


boundary_fragments = st.lists(st.sampled_from([b"\r\n", b"--", b"edg", b"\r", b"\0"])).map(b"".join)


@settings(derandomize=True, deadline=None)
@given(boundary_fragments, st.text(st.characters(categories=["L", "Zs"])), st.integers(1, 200))
def test_parsed_form_is_independent_of_the_chunk_size(content, title, chunk_size):
    body = encode_form({"file": ("é.mp4", content)}, {"title": title})
    assert parse_form(body, chunk_size) == ("é.mp4", content, [("title", title.encode())])


def test_truncated_form_is_rejected():
    body = encode_form({"file": b"content"})
    for size in range(len(body.rstrip())):
        with pytest.raises(InvalidInputError):
            parse_form(body[:size])


@pytest.mark.parametrize(
    ("within_limit", "over_limit"),
    [
        ("x" * MAX_FIELD_BYTES, "x" * (MAX_FIELD_BYTES + 1)),
        ([""] * MAX_PARTS, [""] * (MAX_PARTS + 1)),
    ],
    ids=["bytes", "parts"],
)
def test_field_size_and_count_are_limited(within_limit, over_limit):
    assert parse_form(encode_form({"file": b"content"}, {"tags": within_limit}))[1] == b"content"
    with pytest.raises(LimitError):
        parse_form(encode_form({"file": b"content"}, {"tags": over_limit}))


@pytest.mark.parametrize(
    ("request_options", "cause"),
    [
        ({"content": b"raw bytes"}, "multipart/form-data"),
        ({"content": b"--edge\r\n\0\0", "headers": {"content-type": CONTENT_TYPE}}, "not valid"),
        ({"files": {"video": b"x"}}, "no field `file`"),
        ({"files": [("file", b"x"), ("file", b"y")]}, "more than one"),
        ({"files": {"file": b"x"}, "data": {"titel": "x"}}, "titel"),
        ({"files": {"file": b"x"}, "data": {"title": ["x", "y"]}}, "more than once"),
        ({"files": {"file": b"x"}, "data": {"title": b"\xff"}}, "title"),
    ],
)
def test_malformed_upload_is_rejected_with_its_cause(server, admin, request_options, cause):
    response = admin.post("/v1/references", **request_options)
    assert cause in assert_problem(response, 422, "invalid_input")
    assert server.list_uploads() == []
