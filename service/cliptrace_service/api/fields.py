"""Validation of form fields and query strings for routes that bypass FastAPI's parsing."""

from collections.abc import Iterable
from typing import Any, TypeVar, get_origin

from pydantic import BaseModel, ValidationError

from cliptrace.core.errors import InvalidInputError
from cliptrace_service.api.errors import convert_validation_error

ModelT = TypeVar("ModelT", bound=BaseModel)


def validate_fields(model: type[ModelT], fields: Iterable[tuple[str, str | bytes]]) -> ModelT:
    """Return the `model` for the (name, value) pairs in `fields`. Only a list field may repeat."""
    values: dict[str, Any] = {}
    for name, value in fields:
        field = model.model_fields.get(name)
        if field and get_origin(field.annotation) is list:
            values.setdefault(name, []).append(value)
        elif field and name in values:
            raise InvalidInputError(f"{name}: given more than once")
        else:
            values[name] = value
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise convert_validation_error(error) from None


def describe_query_parameters(model: type[BaseModel]) -> dict[str, Any]:
    """Return the `openapi_extra` that lists the fields of `model` as optional query parameters."""
    schemas = model.model_json_schema(ref_template="#/components/schemas/{model}")["properties"]
    parameters = [
        {"name": name, "in": "query", "description": schema["description"], "schema": schema}
        for name, schema in schemas.items()
    ]
    return {"parameters": parameters}
