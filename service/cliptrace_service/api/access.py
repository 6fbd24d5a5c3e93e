"""Authentication and authorization, which run before any of the request body is read.

FastAPI reads a body before it resolves dependencies, so the check is part of the route class.
"""

import hmac
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from http import HTTPStatus
from typing import Annotated, Any

import structlog
from fastapi import APIRouter, Depends, HTTPException, Request, Response, Security
from fastapi.concurrency import run_in_threadpool
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer
from starlette.types import Message, Receive

from cliptrace.core.errors import ForbiddenError
from cliptrace.core.roles import Role
from cliptrace.operations.keys import find_key
from cliptrace_service.api.body_timeout import enforce_body_rate
from cliptrace_service.api.errors import describe_errors, describe_route_errors
from cliptrace_service.problems import UnauthorizedError
from cliptrace_service.service import Service

MAX_JSON_BYTES = 1 << 20
_bearer = HTTPBearer(
    scheme_name="key", description="A key from `cliptrace keys create`.", auto_error=False
)


@dataclass(frozen=True)
class Caller:
    """The key of a request. Its `id` is public: it identifies the owner of runs and jobs."""

    id: str
    role: Role

    @property
    def owner_filter(self) -> str | None:
        """The owner whose runs and jobs this caller sees, or None for all owners."""
        return None if self.role is Role.ADMIN else self.id


async def _get_service(request: Request) -> Service:
    service: Service = request.state.service
    return service


async def _get_caller(request: Request) -> Caller:
    caller: Caller = request.state.caller
    return caller


ServiceDep = Annotated[Service, Depends(_get_service)]
CallerDep = Annotated[Caller, Depends(_get_caller)]


def create_authenticated_router(tag: str, role: Role, prefix: str = "/v1") -> APIRouter:
    """Return a router whose routes all require a key with at least `role`."""

    class AuthenticatedRoute(APIRoute):
        def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
            """Return FastAPI's handler, preceded by the key check and the body limits."""
            handle_request = super().get_route_handler()

            async def authorize_and_handle(request: Request) -> Response:
                await _authorize_request(request, role)
                receive = enforce_body_rate(request.receive, request.state.service.settings)
                if self.body_field:
                    receive = _limit_body_size(receive)
                return await handle_request(Request(request.scope, receive))

            return authorize_and_handle

    return APIRouter(
        prefix=prefix,
        tags=[tag],
        route_class=AuthenticatedRoute,
        dependencies=[Security(_bearer)],
        responses=describe_route_errors()
        | (describe_errors("forbidden") if role is Role.ADMIN else {}),
    )


async def _authorize_request(request: Request, role: Role) -> None:
    """Set `request.state.caller`, or raise if the key is missing, invalid or lacks `role`."""
    credentials = await _bearer(request)
    if credentials is None:
        raise UnauthorizedError("Send a key in the header `Authorization: Bearer KEY`.")
    caller = await _identify_caller(await _get_service(request), credentials.credentials)
    structlog.contextvars.bind_contextvars(key_id=caller.id)
    if role is Role.ADMIN and caller.role is not Role.ADMIN:
        raise ForbiddenError("This needs an admin key.")
    request.state.caller = caller


async def _identify_caller(service: Service, secret: str) -> Caller:
    """Return the caller whose key is `secret`, or raise `UnauthorizedError`."""
    configured_key = service.settings.admin_key
    if configured_key and hmac.compare_digest(
        secret.encode(), configured_key.get_secret_value().encode()
    ):
        return Caller("environment", Role.ADMIN)
    # Never cached, so that a revocation applies to the next request on every server.
    if key := await run_in_threadpool(find_key, service.collection.catalog, secret):
        return Caller(key.id, key.role)
    raise UnauthorizedError("The key is unknown or revoked.")


def _limit_body_size(receive: Receive) -> Receive:
    """Wrap `receive` to raise a 413 once the body exceeds `MAX_JSON_BYTES`.

    FastAPI reads such a body into memory, and its own limit responds in plain text.
    """
    body_size = 0

    async def receive_with_limit() -> Message:
        nonlocal body_size
        message = await receive()
        body_size += len(message.get("body", b""))
        if body_size > MAX_JSON_BYTES:
            detail = f"The request body exceeds the limit of {MAX_JSON_BYTES:,} bytes."
            raise HTTPException(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, detail)
        return message

    return receive_with_limit
