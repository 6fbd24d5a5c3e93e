from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from cliptrace.core.roles import Role
from cliptrace_service.api.access import ServiceDep, create_authenticated_router
from cliptrace_service.api.errors import describe_errors
from cliptrace_service.api.status.schemas import Health
from cliptrace_service.problems import StartingError

public_router = APIRouter(tags=["status"])
router = create_authenticated_router("status", Role.ADMIN, prefix="")


# Async, so that it responds even when the thread pool is exhausted.
@public_router.get("/health", operation_id="get_health", responses=describe_errors("starting"))
async def get_health(service: ServiceDep) -> Health:
    """Return 200 once the workers are warmed up, so that a search runs at full speed."""
    if not service.is_ready:
        raise StartingError("The server is still loading.")
    return Health(status="ok")


@router.get("/metrics", operation_id="get_metrics", response_class=PlainTextResponse)
def get_metrics(service: ServiceDep) -> Response:
    """Return the metrics in the Prometheus text format."""
    return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)
