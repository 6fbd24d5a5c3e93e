from cliptrace.core.paging import DEFAULT_PAGE_SIZE
from cliptrace.core.roles import Role
from cliptrace_service.api.access import CallerDep, ServiceDep, create_authenticated_router
from cliptrace_service.api.errors import describe_route_errors
from cliptrace_service.api.jobs.schemas import JobPage
from cliptrace_service.api.paging import Cursor, Limit
from cliptrace_service.api.visibility import VisibilityDep
from cliptrace_service.jobs.schemas import Job

router = create_authenticated_router("jobs", Role.SEARCH)


@router.get("/jobs", operation_id="list_jobs")
def list_jobs(
    service: ServiceDep,
    caller: CallerDep,
    visibility: VisibilityDep,
    cursor: Cursor = None,
    limit: Limit = DEFAULT_PAGE_SIZE,
) -> JobPage:
    """List the caller's jobs, or all jobs for an admin key, newest first."""
    page = service.job_queue.list_jobs(caller.owner_filter, cursor, limit)
    return JobPage(items=list(map(visibility.filter_job, page.items)), next_cursor=page.next_cursor)


@router.get("/jobs/{id}", operation_id="get_job", responses=describe_route_errors("not_found"))
def get_job(id: str, service: ServiceDep, caller: CallerDep, visibility: VisibilityDep) -> Job:
    """Return a job's progress and, once it has finished, its result or error."""
    return visibility.filter_job(service.job_queue.get_job(id, caller.owner_filter))


@router.post(
    "/jobs/{id}/cancel",
    operation_id="cancel_job",
    responses=describe_route_errors("not_found", "disk_full"),
)
def cancel_job(id: str, service: ServiceDep, caller: CallerDep, visibility: VisibilityDep) -> Job:
    """Cancel a job: immediately if queued, shortly if running. A finished job is unchanged."""
    return visibility.filter_job(service.job_runner.cancel_job(id, caller.owner_filter))
