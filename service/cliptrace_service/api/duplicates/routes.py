from fastapi import Response

from cliptrace.core.roles import Role
from cliptrace.export.csv_tables import format_duplicates_csv
from cliptrace.postprocessing.duplicates.records import Duplicates
from cliptrace_service.api.access import CallerDep, ServiceDep, create_authenticated_router
from cliptrace_service.api.errors import describe_route_errors
from cliptrace_service.api.files import CsvResponse
from cliptrace_service.api.uploads import create_accepted_response
from cliptrace_service.jobs.schemas import Job
from cliptrace_service.jobs.tasks import FindDuplicatesTask

router = create_authenticated_router("duplicates", Role.ADMIN)


@router.post(
    "/duplicates",
    operation_id="find_duplicates",
    status_code=202,
    response_model=Job,
    responses=describe_route_errors("overloaded", "disk_full"),
)
def find_duplicates(service: ServiceDep, caller: CallerDep) -> Response:
    """Queue a job that compares the `pending` references with the rest of the collection."""
    return create_accepted_response(service.job_runner.submit_job(FindDuplicatesTask(), caller.id))


@router.get("/duplicates", operation_id="get_duplicates")
def get_duplicates(service: ServiceDep) -> Duplicates:
    """Return the stored duplicates and shared content. `pending` references are not included."""
    return service.collection.duplicates.known()


@router.get("/duplicates.csv", operation_id="export_duplicates", response_class=CsvResponse)
def export_duplicates(service: ServiceDep) -> Response:
    """Return the stored pairs of duplicates as CSV."""
    return CsvResponse.from_text(
        "duplicates.csv", format_duplicates_csv(service.collection.duplicates.known())
    )
