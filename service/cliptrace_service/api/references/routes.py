from typing import Annotated

from fastapi import Query, Request, Response

from cliptrace.core.paging import DEFAULT_PAGE_SIZE
from cliptrace.core.records import Page, Reference
from cliptrace.core.roles import Role
from cliptrace.text.records import Found
from cliptrace.text.terms import MAX_QUERY_CHARS
from cliptrace_service.api.access import ServiceDep, create_authenticated_router
from cliptrace_service.api.errors import JSON_ERRORS, describe_route_errors
from cliptrace_service.api.files import RANGE_ERRORS, RangedFileResponse
from cliptrace_service.api.paging import Cursor, Limit
from cliptrace_service.api.references.schemas import (
    Exclusions,
    ReferenceChanges,
    ReferenceForm,
    ReferencePage,
)
from cliptrace_service.api.uploads import UPLOAD_ERRORS, submit_upload
from cliptrace_service.jobs.schemas import Job
from cliptrace_service.jobs.tasks import AddReferenceTask

router = create_authenticated_router("references", Role.ADMIN)

_MP4_CONTENT = {"video/mp4": {"schema": {"type": "string", "format": "binary"}}}


@router.post(
    "/references",
    operation_id="add_reference",
    status_code=202,
    response_model=Job,
    responses=describe_route_errors(*UPLOAD_ERRORS),
    openapi_extra=ReferenceForm.describe_request_body(),
)
async def add_reference(request: Request, service: ServiceDep) -> Response:
    """Queue a job that adds a video. A file that is already in the collection is not added again.

    Its reference keeps its title, description and tags: the form only fills empty fields and adds
    tags. A missing or damaged proxy is rebuilt. A file whose reference was deleted is added again.
    """
    return await submit_upload(
        request,
        ReferenceForm,
        service.settings.max_reference_size,
        lambda upload: AddReferenceTask(name=upload.name, details=upload.form.to_details()),
    )


@router.get("/references", operation_id="list_references", response_model=ReferencePage)
def list_references(
    service: ServiceDep,
    q: Annotated[str, Query(max_length=MAX_QUERY_CHARS, description="A text search query.")] = "",
    cursor: Cursor = None,
    limit: Limit = DEFAULT_PAGE_SIZE,
) -> Page[Reference] | Page[Found]:
    """List the references, oldest first. With `q`, rank them by text, speech and concepts."""
    if q.strip():
        return service.collection.find(q, cursor=cursor, limit=limit)
    return service.collection.references(cursor=cursor, limit=limit)


@router.get(
    "/references/{id}", operation_id="get_reference", responses=describe_route_errors("not_found")
)
def get_reference(id: str, service: ServiceDep) -> Reference:
    """Return a reference, with the paths that it was indexed from."""
    return service.collection.reference(id)


@router.patch(
    "/references/{id}", operation_id="edit_reference", responses=describe_route_errors(*JSON_ERRORS)
)
def edit_reference(id: str, changes: ReferenceChanges, service: ServiceDep) -> Reference:
    """Change a reference's title, description or tags, and return the reference."""
    return service.collection.edit(id, changes.to_details())


@router.put(
    "/references/{id}/exclusions",
    operation_id="set_exclusions",
    responses=describe_route_errors(*JSON_ERRORS),
)
def set_exclusions(id: str, exclusions: Exclusions, service: ServiceDep) -> Reference:
    """Replace the intervals of a reference that searches ignore, and return the reference."""
    return service.collection.exclude(id, exclusions.to_exclusions())


@router.delete(
    "/references/{id}",
    operation_id="delete_reference",
    status_code=204,
    responses=describe_route_errors("not_found", "disk_full"),
)
def delete_reference(id: str, service: ServiceDep) -> None:
    """Delete a reference from all later searches. Its proxy and fingerprints are removed soon.

    Its details are erased from jobs and queued webhooks, and indexing a directory skips its file.
    """
    service.collection.remove(id)


@router.get(
    "/references/{id}/proxy",
    operation_id="get_reference_proxy",
    response_class=Response,
    responses={
        200: {"content": _MP4_CONTENT},
        206: {"content": _MP4_CONTENT, "description": "The requested range."},
        **describe_route_errors("not_found", "damaged_data", *RANGE_ERRORS),
    },
)
def get_reference_proxy(id: str, service: ServiceDep) -> Response:
    """Return the low-resolution MP4 that matches are verified against. Supports `Range`."""
    return RangedFileResponse(service.collection.proxy(id), media_type="video/mp4")
