from typing import Annotated

from fastapi import Path, Request, Response
from fastapi.concurrency import run_in_threadpool

from cliptrace.core.pretrained import require_extra
from cliptrace.core.roles import Role
from cliptrace.operations.transcripts import MAX_SUBTITLE_NAME_CHARS
from cliptrace.text.subtitles import MAX_BYTES
from cliptrace_service.api.access import CallerDep, ServiceDep, create_authenticated_router
from cliptrace_service.api.errors import describe_route_errors
from cliptrace_service.api.transcripts.schemas import TranscriptionRequest, TranscriptList
from cliptrace_service.api.uploads import (
    MODEL_JOB_ERRORS,
    UPLOAD_ERRORS,
    acquire_slot,
    create_accepted_response,
    iterate_body_batches,
)
from cliptrace_service.jobs.schemas import Job
from cliptrace_service.jobs.tasks import TranscribeTask

router = create_authenticated_router("words", Role.ADMIN)

SubtitleName = Annotated[str, Path(max_length=MAX_SUBTITLE_NAME_CHARS, examples=["en"])]
_SUBTITLES_REQUEST_BODY = {
    "required": True,
    "description": "A SubRip or WebVTT file, in UTF-8, UTF-16 or a code page.",
    "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
}


@router.get(
    "/references/{id}/transcripts",
    operation_id="list_transcripts",
    responses=describe_route_errors("not_found"),
)
def list_transcripts(id: str, service: ServiceDep) -> TranscriptList:
    """List a reference's subtitles and its speech transcript."""
    return TranscriptList(items=service.collection.words.transcripts(id))


@router.put(
    "/references/{id}/subtitles/{name}",
    operation_id="put_subtitles",
    status_code=204,
    responses=describe_route_errors("not_found", *UPLOAD_ERRORS),
    openapi_extra={"requestBody": _SUBTITLES_REQUEST_BODY},
)
async def put_subtitles(id: str, name: SubtitleName, request: Request, service: ServiceDep) -> None:
    """Create or replace the subtitles called `name`, such as a language code."""
    content = bytearray()
    with acquire_slot(request, service.upload_slots):
        async for batch in iterate_body_batches(request):
            content += batch
            if len(content) > MAX_BYTES:  # `set_subtitles` rejects it without the rest.
                break
        await run_in_threadpool(service.collection.words.set_subtitles, id, name, bytes(content))


@router.delete(
    "/references/{id}/subtitles/{name}",
    operation_id="delete_subtitles",
    status_code=204,
    responses=describe_route_errors("not_found", "disk_full"),
)
def delete_subtitles(id: str, name: SubtitleName, service: ServiceDep) -> None:
    """Delete the uploaded subtitles called `name`."""
    service.collection.words.set_subtitles(id, name, None)


@router.post(
    "/transcriptions",
    operation_id="transcribe",
    summary="Transcribe",
    status_code=202,
    response_model=Job,
    responses=describe_route_errors(*MODEL_JOB_ERRORS),
)
def transcribe_speech(
    body: TranscriptionRequest, service: ServiceDep, caller: CallerDep
) -> Response:
    """Queue a job that transcribes speech with Whisper. Requires the extra `cliptrace[speech]`."""
    require_extra("speech")
    task = TranscribeTask(model=service.settings.speech_model, **body.model_dump())
    return create_accepted_response(service.job_runner.submit_job(task, caller.id))
