"""Parses stored JSON documents into records, with pydantic.

A document's keys are its record's field names, so renaming a field changes the stored format.
`tests/storage/test_stored_formats.py` pins them.

Importing pydantic and building a validator takes about 0.2 s, so both wait for the first parse.
Values that every index or search command reads, such as exclusions, are parsed without it.
"""

from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from pydantic import TypeAdapter

_Record = TypeVar("_Record")


def parse_document(record_type: type[_Record], document: object) -> _Record:
    """Return the decoded JSON value `document` as an instance of `record_type`.

    A missing key takes its field's default, which is how older versions' documents are read.
    Raise `ValueError` for an unknown key, a missing required key, or a value of the wrong type.
    """
    adapter: TypeAdapter[_Record] = get_type_adapter(record_type)  # type: ignore[arg-type]
    return adapter.validate_python(document, extra="forbid")


@cache
def get_type_adapter(value_type: Any) -> "TypeAdapter[Any]":
    """Return the cached validator of `value_type`."""
    from pydantic import TypeAdapter

    return TypeAdapter(value_type)
