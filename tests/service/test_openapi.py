import json
import re
from pathlib import Path

import pytest
from pydantic import TypeAdapter

from cliptrace.core import errors
from cliptrace.core.records import Run
from cliptrace_service.api.runs.schemas import EXAMPLE_RUN
from cliptrace_service.problems import PROBLEM_TYPES, convert_to_problem
from cliptrace_service.settings import Settings
from support.raw_http import assert_problem

ROOT = Path(__file__).parents[2]


def test_committed_document_equals_the_served_one(server):
    committed = json.loads((ROOT / "openapi/openapi.json").read_text())
    assert server.create_client().get("/openapi.json").json() == committed, (
        "run openapi/generate.py"
    )


def test_example_is_a_valid_run():
    assert TypeAdapter(Run).validate_python(EXAMPLE_RUN).matches[0].video.flipped


def test_docs_page_loads_only_from_this_server(server):
    client = server.create_client()
    urls = re.findall(r'(?:src|href)="([^"]+)"', client.get("/docs").text)
    assert len(urls) == 3
    for url in urls:
        assert url.startswith("/docs/")
        assert client.get(url).status_code == 200


def test_framework_errors_are_problem_documents(admin):
    assert_problem(admin.get("/v1/nothing"), 404, "not_found")
    assert_problem(admin.get("/docs/static/nothing"), 404, "not_found")
    assert_problem(admin.put("/v1/search"), 405, "method_not_allowed")
    assert admin.put("/v1/references/x").headers["allow"] == "DELETE, GET, HEAD, PATCH"


def test_every_error_code_has_a_problem_type():
    def collect_codes(error):
        return {error.code}.union(*map(collect_codes, error.__subclasses__()))

    base_codes = {errors.CliptraceError.code, errors.StorageError.code}
    assert collect_codes(errors.CliptraceError) - base_codes <= set(PROBLEM_TYPES)


@pytest.mark.parametrize(
    ("error", "code"), [(OSError, "internal_error"), (errors.CatalogError, "catalog_unavailable")]
)
def test_server_error_reveals_its_code_but_not_its_message(error, code):
    problem = convert_to_problem(error("/srv/data/catalog"))
    assert problem.code == code
    assert "/srv" not in problem.detail


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("api.md", PROBLEM_TYPES),
        ("operations.md", [f"CLIPTRACE_{name.upper()}" for name in Settings.model_fields]),
    ],
)
def test_docs_name_every_code_and_setting(page, names):
    text = (ROOT / "docs" / page).read_text()
    assert [name for name in names if f"`{name}`" not in text] == []
