"""The FastAPI application.

Every route sets its `operation_id`, which is the name of its function in generated clients.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from cliptrace_service.api.concepts import routes as concepts
from cliptrace_service.api.duplicates import routes as duplicates
from cliptrace_service.api.errors import install_error_handlers
from cliptrace_service.api.jobs import routes as jobs
from cliptrace_service.api.keys import routes as keys
from cliptrace_service.api.middleware import ObservabilityMiddleware
from cliptrace_service.api.references import routes as references
from cliptrace_service.api.review_page import install_review_page
from cliptrace_service.api.runs import routes as runs
from cliptrace_service.api.status import routes as status
from cliptrace_service.api.transcripts import routes as transcripts
from cliptrace_service.api.verdicts import routes as verdicts
from cliptrace_service.jobs.schemas import Event
from cliptrace_service.service import Service

_DESCRIPTION = """\
Finds which parts of a clip were copied from which of your videos, and where.

Every `/v1` route requires the header `Authorization: Bearer KEY`. Times are in seconds of
playback. Errors are RFC 9457 problem documents with a stable `code`.
"""


def create_app(service: Service | None) -> FastAPI:
    """Return the application. If `service` is None, it can only generate its OpenAPI document."""

    @asynccontextmanager
    async def provide_state(_: FastAPI) -> AsyncIterator[dict[str, Service | None]]:
        yield {"service": service}

    app = FastAPIOffline(
        title="cliptrace",
        version=version("cliptrace"),
        description=_DESCRIPTION,
        license_info={"name": "Apache-2.0", "identifier": "Apache-2.0"},
        lifespan=provide_state,
        redoc_url=None,
        static_url="/docs/static",
        # Swagger UI would otherwise send this server's address to a public validator.
        swagger_ui_parameters={"validatorUrl": None},
        redirect_slashes=False,
    )
    app.add_middleware(ObservabilityMiddleware)
    install_error_handlers(app)
    for resource in (runs, verdicts, references, transcripts, concepts, duplicates, jobs, keys):
        app.include_router(resource.router)
    app.include_router(status.router)
    app.include_router(status.public_router)
    install_review_page(app)

    @app.webhooks.post("event", operation_id="receive_eventevent_post")
    def receive_event(event: Event) -> None:
        """Receive an event at each of `CLIPTRACE_WEBHOOK_URLS`, signed per Standard Webhooks."""

    return app
