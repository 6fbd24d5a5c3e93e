"""The Python names, commands, options and settings that the documentation shows still exist.

Users' programs and scripts depend on them. Each name is a string, so that a refactoring tool
cannot rename it here together with its definition.
"""

import inspect
import re
import subprocess
import sys
from dataclasses import fields
from functools import reduce
from pkgutil import resolve_name
from types import NoneType
from typing import get_args, get_type_hints

import pytest
from typer.testing import CliRunner

import cliptrace
from cliptrace.cli import app
from cliptrace_service.settings import Settings

EXPORTS = """
    Added CliptraceError Collection Control Details Exclusion Failure Limits Modality Profile
    Reference Run SearchOptions Searched Skipped Verdict compare
"""
# In each signature, the names before "*" are the leading parameters in order. The names after it
# are accepted as keywords.
FUNCTION_SIGNATURES = {
    "cliptrace:Collection": "data * executor",
    "cliptrace:Control": "* progress cancel timeout_s",
    "cliptrace:Details": "* title description tags",
    "cliptrace:Exclusion": "start end modality",
    "cliptrace:Limits": "* max_duration_s max_pixels max_streams",
    "cliptrace:Run.to_json": "self",
    "cliptrace:SearchOptions": "profile * min_score tags modality min_duration",
    "cliptrace:compare": "query reference * report",
    "cliptrace.cluster:connect": "address data",
}
COLLECTION_SIGNATURES = {
    "__enter__": "",
    "add": "path details * control",
    "add_all": "paths * restore control",
    "backup": "target * control",
    "calibrate": "paths * control",
    "check": "* control",
    "duplicates.find": "* control",
    "duplicates.known": "",
    "edit": "reference_id details",
    "exclude": "reference_id exclusions",
    "find": "query",
    "maintain": "* purge control",
    "proxy": "reference_id",
    "reference": "reference_id",
    "references": "* cursor limit",
    "reindex": "* control",
    "remove": "reference_id",
    "report": "searched * control",
    "run": "run_id",
    "runs": "* cursor limit",
    "search": "path options * control",
    "search_all": "paths options * control",
    "summary": "",
    "verdicts.record": "run_id match_index verdict",
    "verdicts.truth": "",
    "warm_up": "",
    "watch": "source on_match options * control",
}
# A dotted name is a field of a field, or of a field's elements.
RECORD_FIELDS = {
    "Added": "reference created updated_fields kept_fields repaired",
    "Reference": "id name",
    "Searched": "path run",
    "Run": """
        id created_at owner profile min_score tags modality min_duration threshold coverage
        warnings timings query.name query.duration query.width query.height query.has_sound
        query.digest matches.score
    """,
    "RunMatch": """
        reference.id reference.name reference.duration query_start query_end reference_start
        reference_end query_share reference_share score speed edits doubt shared shared_by verdict
        video.score video.flipped video.rotation video.region video.trace
        audio.score audio.pitch_semitones audio.trace
    """,
}
DUPLICATES_FIELDS = """
    pairs.relation pairs.first.path pairs.second.path pairs.difference
    groups.files groups.best groups.reason shared pending warnings unavailable.state
"""
ENUM_VALUES = {
    "Modality": "both video audio",
    "Profile": "balanced nofa",
    "Verdict": "confirmed dismissed",
}
# Each command's options, and the choices and environment variables that its help lists.
LIBRARY_COMMANDS = {
    "backup": "--data",
    "calibrate": "--data --dry-run --reset",
    "check": "--data",
    "compare": "--profile --min-score --modality --min-duration --json --report",
    "concepts detect": "--data",
    "concepts list": "--reference",
    "concepts train": """
        --features pretrained local local-colour --random-walk --agreement --rules
        --no-related-words --image-model CLIPTRACE_IMAGE_MODEL --word-model CLIPTRACE_WORD_MODEL
    """,
    "duplicates": "--json --csv --profile --min-score",
    "evaluate": """
        --data --reference-hours --query-hours --balanced-beta --nofa-beta --balanced-threshold
        --nofa-threshold --min-score --strict --plot --json
    """,
    "find": "--json --limit --no-concepts",
    "index": """
        --data CLIPTRACE_DATA --cores CLIPTRACE_CORES --cluster CLIPTRACE_CLUSTER
        --metadata --restore
    """,
    "move-catalog": "--data CLIPTRACE_DATABASE_URL",
    "references edit": "--title --description --tag",
    "references exclude": "--modality audio --clear",
    "references list": "--json",
    "references remove": "--data",
    "reindex": "--model --shipped-model",
    "runs confirm": "--data",
    "runs dismiss": "--data",
    "runs list": "--data",
    "runs reopen": "--data",
    "runs show": "--data",
    "runs truth": "--data",
    "search": """
        --data --cores --cluster --profile balanced nofa --min-score --json --csv --report --tag
        --modality video audio --min-duration
    """,
    "train": "--data --output",
    "transcribe": "--language --model CLIPTRACE_SPEECH_MODEL",
}
SERVICE_COMMANDS = {
    "keys create": "--data --role admin",
    "keys list": "--data",
    "keys revoke": "--data",
    "serve": "--data --cores --cluster",
}
# Without the prefix CLIPTRACE_.
SERVER_VARIABLES = """
    ADMIN_KEY RETENTION_DAYS LOG_LEVEL STOP_GRACE_S JOB_ATTEMPTS JOB_LEASE_S SPEECH_MODEL
    IMAGE_MODEL WORD_MODEL WEBHOOK_URLS WEBHOOK_SECRET MAX_QUERY_SIZE MAX_REFERENCE_SIZE
    MAX_DURATION_S MAX_PIXELS MAX_STREAMS SEARCH_TIMEOUT_S JOB_TIMEOUT_S UPLOAD_IDLE_S MAX_SEARCHES
    MAX_UPLOADS MAX_QUEUED_JOBS MIN_FREE_SPACE
"""


@pytest.fixture(scope="module")
def empty_collection(tmp_path_factory):
    """A collection that runs no task, and therefore starts no worker."""
    with cliptrace.Collection(tmp_path_factory.mktemp("documented") / "data") as collection:
        yield collection


def assert_signature(function, expected):
    """Assert that `function` has the leading parameters and the keywords in `expected`."""
    leading, _, keywords = (part.split() for part in expected.partition("*"))
    signature = inspect.signature(function)
    assert list(signature.parameters)[: len(leading)] == leading
    assert set(keywords) <= set(signature.parameters)
    # This raises TypeError if the documented call omits a required argument.
    signature.bind(*leading, **dict.fromkeys(keywords))


def get_field_type(record_type, name):
    """Return the type of a dataclass field, or of its elements if it is a tuple or optional."""
    assert name in {field.name for field in fields(record_type)}
    annotation = get_type_hints(record_type)[name]
    return next((each for each in get_args(annotation) if each is not NoneType), annotation)


def assert_fields(record_type, dotted_names):
    for dotted_name in dotted_names.split():
        reduce(get_field_type, dotted_name.split("."), record_type)


def assert_help_lists(help_text, expected):
    """Assert that `help_text` defines each option in `expected`, and contains each other word."""
    definitions = re.findall(r"^  ((?:-[\w-]+(?:, | / )?)+)", help_text, re.MULTILINE)
    options = set(re.findall(r"--[\w-]+", " ".join(definitions)))
    words = set(re.findall(r"(?<![\w-])\w[\w-]*", help_text))
    assert set(expected.split()) - options - words == set()


@pytest.mark.parametrize("name", EXPORTS.split())
def test_the_package_exports_the_name(name):
    assert name in cliptrace.__all__
    assert getattr(cliptrace, name).__name__ == name


@pytest.mark.parametrize("name", FUNCTION_SIGNATURES)
def test_the_function_accepts_the_documented_arguments(name):
    assert_signature(resolve_name(name), FUNCTION_SIGNATURES[name])


@pytest.mark.parametrize("name", COLLECTION_SIGNATURES)
def test_the_collection_method_accepts_the_documented_arguments(empty_collection, name):
    method = reduce(getattr, name.split("."), empty_collection)
    assert_signature(method, COLLECTION_SIGNATURES[name])


@pytest.mark.parametrize("name", ["words", "concepts"])
def test_the_collection_has_the_attribute(empty_collection, name):
    assert hasattr(empty_collection, name)


@pytest.mark.parametrize("name", RECORD_FIELDS)
def test_the_record_has_the_documented_fields(name):
    assert_fields(getattr(cliptrace, name), RECORD_FIELDS[name])


def test_a_page_has_items_and_next_cursor(empty_collection):
    for page in (empty_collection.references(), empty_collection.runs()):
        assert_fields(type(page), "items next_cursor")


def test_a_find_result_has_the_documented_fields():
    page_type = get_type_hints(cliptrace.Collection.find)["return"]
    assert_fields(get_args(page_type)[0], "id name score snippet time")


def test_a_comparison_has_the_documented_fields():
    assert_fields(get_type_hints(cliptrace.compare)["return"], "run nearest explanation report")


def test_the_duplicates_result_has_the_documented_fields(empty_collection):
    assert_fields(type(empty_collection.duplicates.known()), DUPLICATES_FIELDS)


@pytest.mark.parametrize("name", ENUM_VALUES)
def test_the_enum_has_the_documented_members(name):
    members = {member.name: member.value for member in getattr(cliptrace, name)}
    assert members == {value.upper(): value for value in ENUM_VALUES[name].split()}


def test_skipped_is_a_subclass_of_failure():
    assert issubclass(resolve_name("cliptrace:Skipped"), resolve_name("cliptrace:Failure"))


def test_an_error_has_a_stable_code(empty_collection):
    with pytest.raises(cliptrace.CliptraceError) as raised:
        empty_collection.reference("0123456789abcdef")
    assert raised.value.code == "not_found"


@pytest.mark.parametrize("command", LIBRARY_COMMANDS)
def test_the_library_command_has_the_documented_options(command):
    result = CliRunner().invoke(app, [*command.split(), "--help"], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    assert_help_lists(result.output, LIBRARY_COMMANDS[command])


@pytest.mark.parametrize("command", SERVICE_COMMANDS)
def test_the_service_command_has_the_documented_options(command):
    # The console script registers these commands only when it runs.
    arguments = [sys.executable, "-m", "cliptrace_service", *command.split(), "--help"]
    result = subprocess.run(arguments, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert_help_lists(result.stdout, SERVICE_COMMANDS[command])


def test_the_server_has_the_documented_environment_variables():
    prefix = Settings.model_config["env_prefix"]
    variables = {f"{prefix}{name}".upper() for name in Settings.model_fields}
    assert {f"CLIPTRACE_{name}" for name in SERVER_VARIABLES.split()} - variables == set()
