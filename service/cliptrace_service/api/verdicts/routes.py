from typing import Annotated

from fastapi import Path, Query, Response

from cliptrace.core.records import Run
from cliptrace.core.roles import Role
from cliptrace_service.api.access import CallerDep, ServiceDep, create_authenticated_router
from cliptrace_service.api.errors import JSON_ERRORS, describe_route_errors
from cliptrace_service.api.files import CsvResponse
from cliptrace_service.api.verdicts.schemas import VerdictChange
from cliptrace_service.api.visibility import VisibilityDep

router = create_authenticated_router("verdicts", Role.SEARCH)


@router.put(
    "/runs/{id}/matches/{index}/verdict",
    operation_id="set_verdict",
    responses=describe_route_errors(*JSON_ERRORS, "forbidden"),
)
def set_verdict(
    id: str,
    index: Annotated[int, Path(ge=0, description="The zero-based index of the match in the run.")],
    change: VerdictChange,
    service: ServiceDep,
    caller: CallerDep,
    visibility: VisibilityDep,
) -> Run:
    """Confirm or dismiss a match, and return its run.

    A search key cannot change an admin's verdict. A run with a verdict never expires.
    """
    visibility.require_match(service.collection.run(id, owner=caller.owner_filter), index)
    run = service.collection.verdicts.record(
        id, index, change.verdict, owner=caller.owner_filter, admin_key_id=caller.id
    )
    return visibility.filter_run(run)


@router.get(
    "/verdicts.csv",
    operation_id="export_verdicts",
    response_class=CsvResponse,
    responses=describe_route_errors("not_found"),
)
def export_verdicts(
    service: ServiceDep,
    caller: CallerDep,
    visibility: VisibilityDep,
    run_id: Annotated[str | None, Query(description="Only this run's verdicts.")] = None,
) -> Response:
    """Return the verdicts on the caller's runs (all runs for an admin) as CSV for `evaluate`."""
    truth_csv = service.collection.verdicts.truth(
        owner=caller.owner_filter, run_id=run_id, filter_run=visibility.filter_run
    )
    return CsvResponse.from_text("truth.csv", truth_csv)
