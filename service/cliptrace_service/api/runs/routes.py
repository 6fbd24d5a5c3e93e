from functools import partial

from fastapi import Request, Response

from cliptrace.core.paging import DEFAULT_PAGE_SIZE
from cliptrace.core.records import Page, Run
from cliptrace.core.roles import Role
from cliptrace_service.api.access import CallerDep, ServiceDep, create_authenticated_router
from cliptrace_service.api.errors import describe_route_errors
from cliptrace_service.api.fields import describe_query_parameters, validate_fields
from cliptrace_service.api.paging import Cursor, Limit
from cliptrace_service.api.runs.schemas import EXAMPLE_RUN, RunPage, SearchForm, SearchParameters
from cliptrace_service.api.uploads import (
    UPLOAD_ERRORS,
    Upload,
    acquire_slot,
    receive_upload,
    run_while_connected,
    submit_upload,
)
from cliptrace_service.api.visibility import VisibilityDep
from cliptrace_service.jobs.schemas import Job
from cliptrace_service.jobs.tasks import SearchTask

router = create_authenticated_router("runs", Role.SEARCH)

_SEARCH_ERRORS = ("unreadable_media", "processing_failed", "time_limit_exceeded", "damaged_data")


@router.post(
    "/search",
    operation_id="search",
    summary="Search",
    response_model=Run,
    responses={
        200: {"content": {"application/json": {"example": EXAMPLE_RUN}}},
        202: {"model": Job, "description": "With `wait=false`: a job whose result is the run."},
        **describe_route_errors(*UPLOAD_ERRORS, *_SEARCH_ERRORS),
    },
    openapi_extra=SearchForm.describe_request_body() | describe_query_parameters(SearchParameters),
)
async def search_clip(
    request: Request, service: ServiceDep, caller: CallerDep, visibility: VisibilityDep
) -> Run | Response:
    """Find which references a clip copies, and where. The run is stored, but the clip is not."""
    # FastAPI would inspect each field's type per request, using a tenth of the event loop's time.
    parameters = validate_fields(SearchParameters, request.query_params.multi_items())
    options = visibility.restrict_options(parameters.to_options())

    def create_task(upload: Upload[SearchForm]) -> SearchTask:
        return SearchTask(name=upload.name, options=options)

    max_size = service.settings.max_query_size
    if not parameters.wait:
        return await submit_upload(request, SearchForm, max_size, create_task)
    with acquire_slot(request, service.search_slots):
        async with receive_upload(request, SearchForm, max_size) as upload:
            run_search = partial(service.run_search, create_task(upload), upload.file, caller.id)
            return visibility.filter_run(await run_while_connected(request, run_search))


@router.get("/runs", operation_id="list_runs", response_model=RunPage)
def list_runs(
    service: ServiceDep,
    caller: CallerDep,
    visibility: VisibilityDep,
    cursor: Cursor = None,
    limit: Limit = DEFAULT_PAGE_SIZE,
) -> Page[Run]:
    """List the caller's runs, or all runs for an admin key, newest first."""
    page = service.collection.runs(owner=caller.owner_filter, cursor=cursor, limit=limit)
    return Page(tuple(map(visibility.filter_run, page.items)), page.next_cursor)


@router.get("/runs/{id}", operation_id="get_run", responses=describe_route_errors("not_found"))
def get_run(id: str, service: ServiceDep, caller: CallerDep, visibility: VisibilityDep) -> Run:
    """Return a stored run, with the verdicts on its matches."""
    return visibility.filter_run(service.collection.run(id, owner=caller.owner_filter))
