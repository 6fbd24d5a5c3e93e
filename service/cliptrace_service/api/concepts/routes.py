from typing import Annotated

from fastapi import Query, Response

from cliptrace.concepts.records import Models
from cliptrace.core.paging import DEFAULT_PAGE_SIZE
from cliptrace.core.pretrained import require_extra
from cliptrace.core.records import Page
from cliptrace.core.roles import Role
from cliptrace.text.records import Found
from cliptrace_service.api.access import CallerDep, ServiceDep, create_authenticated_router
from cliptrace_service.api.concepts.schemas import (
    ConceptList,
    DetectionList,
    FoundPage,
    TrainingRequest,
)
from cliptrace_service.api.errors import describe_route_errors
from cliptrace_service.api.paging import Cursor, Limit
from cliptrace_service.api.uploads import MODEL_JOB_ERRORS, create_accepted_response
from cliptrace_service.jobs.schemas import Job
from cliptrace_service.jobs.tasks import DetectConceptsTask, TrainConceptsTask

router = create_authenticated_router("concepts", Role.ADMIN)


@router.get("/concepts", operation_id="list_concepts")
def list_concepts(service: ServiceDep) -> ConceptList:
    """List the trained concepts, ordered by name."""
    return ConceptList(items=service.collection.concepts.listed())


@router.get(
    "/concepts/references",
    operation_id="list_concept_references",
    response_model=FoundPage,
    responses=describe_route_errors("not_found"),
)
def list_concept_references(
    concept: Annotated[str, Query(description="The concept's name.")],
    service: ServiceDep,
    cursor: Cursor = None,
    limit: Limit = DEFAULT_PAGE_SIZE,
) -> Page[Found]:
    """List the references by descending `score`, the likelihood that they show `concept`."""
    return service.collection.concepts.showing(concept, cursor=cursor, limit=limit)


@router.get(
    "/references/{id}/concepts",
    operation_id="list_reference_concepts",
    responses=describe_route_errors("not_found"),
)
def list_reference_concepts(id: str, service: ServiceDep) -> DetectionList:
    """List every concept's score in a reference, highest first."""
    return DetectionList(items=service.collection.concepts.seen_in(id))


@router.post(
    "/concepts/train",
    operation_id="train_concepts",
    status_code=202,
    response_model=Job,
    responses=describe_route_errors(*MODEL_JOB_ERRORS),
)
def train_concepts(body: TrainingRequest, service: ServiceDep, caller: CallerDep) -> Response:
    """Queue a job that replaces the detectors. Requires the extra `cliptrace[concepts]`."""
    require_extra("concepts")
    models = Models(service.settings.image_model, service.settings.word_model)
    task = TrainConceptsTask(labels=body.labels, options=body.options, models=models)
    return create_accepted_response(service.job_runner.submit_job(task, caller.id))


@router.post(
    "/concepts/detect",
    operation_id="detect_concepts",
    status_code=202,
    response_model=Job,
    responses=describe_route_errors(*MODEL_JOB_ERRORS),
)
def detect_concepts(service: ServiceDep, caller: CallerDep) -> Response:
    """Queue a job that runs the detectors on the references that have no scores yet."""
    require_extra("concepts")
    return create_accepted_response(service.job_runner.submit_job(DetectConceptsTask(), caller.id))
