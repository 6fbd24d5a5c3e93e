"""Errors as problem documents: in responses, and in the OpenAPI document."""

from collections import defaultdict
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import iter_route_contexts
from pydantic import ValidationError
from starlette.exceptions import HTTPException

from cliptrace.core.errors import CliptraceError, InvalidInputError
from cliptrace.core.names import escape_for_storage
from cliptrace_service.problems import PROBLEM_TYPES, Problem, convert_to_problem, create_problem

MEDIA_TYPE = "application/problem+json"
_HEADERS_BY_STATUS: dict[int, dict[str, str]] = {
    HTTPStatus.UNAUTHORIZED: {"WWW-Authenticate": "Bearer"},
    HTTPStatus.TOO_MANY_REQUESTS: {"Retry-After": "2"},
    HTTPStatus.SERVICE_UNAVAILABLE: {"Retry-After": "5"},
}
# The errors of a route that takes a JSON body and modifies one resource.
JSON_ERRORS = ("bad_request", "not_found", "upload_stalled", "limit_exceeded", "disk_full")
_AUTHENTICATED_ROUTE_ERRORS = (
    "unauthorized",
    "invalid_input",
    "internal_error",
    "catalog_unavailable",
    "resource_exhausted",
)
# A caller chooses the names of unknown fields, and without limits the size of the response.
_MAX_REPORTED_ERRORS = 5
_MAX_LOCATION_CHARS = 100


def create_problem_response(problem: Problem, headers: Mapping[str, str] | None = None) -> Response:
    """Return `problem` as a response, with `headers` and those that its status requires."""
    headers = {**_HEADERS_BY_STATUS.get(problem.status, {}), **(headers or {})}
    return Response(problem.model_dump_json(), problem.status, headers, MEDIA_TYPE)


def convert_validation_error(error: RequestValidationError | ValidationError) -> InvalidInputError:
    """Return an error that names the first few invalid fields, but not their values."""
    messages = (
        f"{'.'.join(map(str, details['loc']))[:_MAX_LOCATION_CHARS]}: {details['msg']}"
        for details in error.errors()[:_MAX_REPORTED_ERRORS]
    )
    return InvalidInputError(escape_for_storage("; ".join(messages)))


def install_error_handlers(app: FastAPI) -> None:
    """Make `app` respond with problem documents, also to the framework's own errors."""

    @app.exception_handler(CliptraceError)
    async def handle_cliptrace_error(_: Request, error: CliptraceError) -> Response:
        return create_problem_response(convert_to_problem(error))

    @app.exception_handler(RequestValidationError)
    async def handle_validation_error(_: Request, error: RequestValidationError) -> Response:
        return create_problem_response(convert_to_problem(convert_validation_error(error)))

    @app.exception_handler(HTTPException)
    async def handle_http_exception(request: Request, error: HTTPException) -> Response:
        codes = (
            code
            for code, problem_type in PROBLEM_TYPES.items()
            if problem_type.status == error.status_code
        )
        problem = create_problem(next(codes, "bad_request"), error.detail)
        headers = dict(error.headers or {})
        if "Allow" in headers:
            headers["Allow"] = _list_allowed_methods(request) or headers["Allow"]
        return create_problem_response(problem, headers)


def _list_allowed_methods(request: Request) -> str:
    """Return the `Allow` header value with the methods of all routes on the request path.

    Starlette lists only the methods of the first matching route.
    """
    path = getattr(request.scope.get("route"), "path", None)
    routes = [route for route in iter_route_contexts(request.app.routes) if route.path == path]
    methods = {method for route in routes for method in route.methods or ()}
    return ", ".join(sorted(methods | {"HEAD"} if "GET" in methods else methods))


def describe_errors(*codes: str) -> dict[int | str, dict[str, Any]]:
    """Return a route's OpenAPI `responses` for exactly `codes`, each with an example."""
    codes_by_status = defaultdict(list)
    for code in codes:
        codes_by_status[PROBLEM_TYPES[code].status].append(code)
    return {
        status: _describe_status(status, codes_by_status[status])
        for status in sorted(codes_by_status)
    }


def describe_route_errors(*codes: str) -> dict[int | str, dict[str, Any]]:
    """Return the OpenAPI `responses` for `codes` and the errors of every authenticated route."""
    return describe_errors(*_AUTHENTICATED_ROUTE_ERRORS, *codes)


def _describe_status(status: int, codes: list[str]) -> dict[str, Any]:
    """Return the OpenAPI response object for the error `codes` that share `status`."""
    content = {
        "schema": {"$ref": "#/components/schemas/Problem"},
        "examples": {code: {"value": create_problem(code).model_dump()} for code in codes},
    }
    headers = {name: {"schema": {"type": "string"}} for name in _HEADERS_BY_STATUS.get(status, ())}
    return {
        "description": "\n\n".join(
            f"`{code}`: {PROBLEM_TYPES[code].default_detail}" for code in codes
        ),
        "content": {MEDIA_TYPE: content},
        "headers": headers or None,
    }
