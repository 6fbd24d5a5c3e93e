"""Middleware for every request: a request id, a log line, metrics and a fallback error handler."""

import asyncio
import re
import time
import uuid
from http import HTTPMethod

import structlog
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from cliptrace_service.api.errors import create_problem_response
from cliptrace_service.metrics import Metrics
from cliptrace_service.problems import convert_to_problem, create_problem

log = structlog.stdlib.get_logger(__name__)

# A client's request id is used only if it is safe in a header and in a log.
_REQUEST_ID_PATTERN = re.compile(r"[A-Za-z0-9_.-]{1,64}")
# nginx's status for a client that disconnected before the response. It is logged, never sent.
_CLIENT_CLOSED_REQUEST = 499


class ObservabilityMiddleware:
    """ASGI middleware. It logs the route's template, never the URL, which could contain a key."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        client_id = Headers(scope=scope).get("x-request-id", "")
        request_id = client_id if _REQUEST_ID_PATTERN.fullmatch(client_id) else uuid.uuid4().hex
        status = _CLIENT_CLOSED_REQUEST

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = int(message["status"])
                headers = MutableHeaders(scope=message)
                headers["X-Request-ID"] = request_id
                headers["X-Content-Type-Options"] = "nosniff"
                # Authenticated responses must not stay in a browser's cache after sign-out.
                headers.setdefault("Cache-Control", "no-store")
            await send(message)

        started_s = time.perf_counter()
        structlog.contextvars.clear_contextvars()
        structlog.contextvars.bind_contextvars(request_id=request_id)
        try:
            await self._app(scope, receive, send_with_headers)
        except ClientDisconnect:
            pass
        except (Exception, asyncio.CancelledError) as error:
            if status != _CLIENT_CLOSED_REQUEST:
                raise
            # uvicorn cancels requests that exceed `stop_grace_s`, and would send a plain-text 500.
            problem = (
                convert_to_problem(error)
                if isinstance(error, Exception)
                else create_problem("cancelled")
            )
            await create_problem_response(problem)(scope, receive, send_with_headers)
        finally:
            _record_request(scope, status, time.perf_counter() - started_s)


def _record_request(scope: Scope, status: int, duration_s: float) -> None:
    """Log a completed request and add it to the metrics."""
    # Both labels come from fixed sets, so that no client can increase their cardinality.
    route = getattr(scope.get("route"), "path", "other")
    method = scope["method"] if scope["method"] in HTTPMethod.__members__ else "other"
    metrics: Metrics = scope["state"]["service"].metrics
    metrics.requests.labels(method, route, status).inc()
    metrics.request_seconds.labels(method, route).observe(duration_s)
    write_log = log.debug if route == "/health" else log.info
    write_log("request", method=method, route=route, status=status, duration_s=round(duration_s, 4))
