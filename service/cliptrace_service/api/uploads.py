"""Receiving an uploaded file, and processing it synchronously or as a job."""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any, Generic, TypeVar

import anyio
from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, ByteSize, ConfigDict
from starlette.requests import ClientDisconnect

from cliptrace.core.errors import CancelledError, LimitError
from cliptrace_service.api.fields import validate_fields
from cliptrace_service.api.multipart import FormReader
from cliptrace_service.jobs.schemas import Job
from cliptrace_service.jobs.tasks import Task
from cliptrace_service.service import Service
from cliptrace_service.slots import SlotPool
from cliptrace_service.spool import SpooledFile

UPLOAD_ERRORS = ("upload_stalled", "limit_exceeded", "overloaded", "cancelled", "disk_full")
# The errors of a route that starts a job with a pretrained model.
MODEL_JOB_ERRORS = (
    "bad_request",
    "upload_stalled",
    "limit_exceeded",
    "overloaded",
    "disk_full",
    "model_unavailable",
)
# The bytes buffered per write. More saves thread switches, and costs memory for each upload.
_BATCH_BYTES = 1 << 20
# The allowance for the rest of a body: the other fields, and every part's headers.
_ENVELOPE_BYTES = 4 << 20


class Form(BaseModel):
    """The form fields that accompany a file. A list field may be repeated."""

    model_config = ConfigDict(extra="forbid")

    @classmethod
    def describe_request_body(cls) -> dict[str, Any]:
        """Return the `openapi_extra` that describes this form, which FastAPI does not parse."""
        schema = cls.model_json_schema()
        file_schema = {
            "type": "string",
            "format": "binary",
            "description": "A video or audio file.",
        }
        schema["properties"] = {"file": file_schema, **schema["properties"]}
        schema["required"] = ["file", *schema.get("required", ())]
        content = {"multipart/form-data": {"schema": schema}}
        return {"requestBody": {"required": True, "content": content}}


FormT = TypeVar("FormT", bound=Form)
ResultT = TypeVar("ResultT")


@dataclass(frozen=True)
class Upload(Generic[FormT]):
    """A received `file`, the client's `name` for it, and the validated `form` fields."""

    file: SpooledFile
    name: str
    form: FormT


@contextmanager
def acquire_slot(request: Request, pool: SlotPool) -> Iterator[None]:
    """Hold one of the caller's slots, which also exempts the connection from eviction."""
    with pool.acquire_slot(request.state.caller.id):
        request.state.holds_slot = True
        yield


@asynccontextmanager
async def receive_upload(
    request: Request, form_type: type[FormT], max_size: ByteSize
) -> AsyncIterator[Upload[FormT]]:
    """Spool the file in `request`, and yield it with the form fields as an `Upload`.

    On exit, the spooled file is removed unless its ownership was transferred to a job.
    """
    service: Service = request.state.service
    size_error = LimitError(f"The file exceeds the limit of {max_size:,} bytes for this upload.")
    declared_size = int(request.headers.get("content-length", 0))
    if declared_size > max_size + _ENVELOPE_BYTES:
        raise size_error
    service.spool.require_free_space(declared_size)
    with service.spool.create_file() as file:
        file_size = body_size = 0

        def write_file(data: memoryview) -> None:
            nonlocal file_size
            file_size += len(data)
            if file_size > max_size:
                raise size_error
            service.spool.require_free_space(len(data))
            file.append_bytes(data)

        reader = FormReader(request.headers.get("content-type", ""), write_file)
        async for batch in iterate_body_batches(request):
            body_size += len(batch)
            if body_size > max_size + _ENVELOPE_BYTES:
                raise size_error
            if body_size < _BATCH_BYTES:  # Parsing it costs less than a thread switch.
                reader.feed_bytes(batch)
            else:
                await run_in_threadpool(reader.feed_bytes, batch)
        fields = [(name, bytes(value)) for name, value in reader.fields]
        yield Upload(file, reader.finish_parsing(), validate_fields(form_type, fields))


async def submit_upload(
    request: Request,
    form_type: type[FormT],
    max_size: ByteSize,
    create_task: Callable[[Upload[FormT]], Task],
) -> Response:
    """Store the request's file, queue the task that `create_task` returns, and return a 202."""
    service: Service = request.state.service
    owner = request.state.caller.id
    with acquire_slot(request, service.upload_slots):
        await run_in_threadpool(service.job_queue.require_capacity, owner)
        async with receive_upload(request, form_type, max_size) as upload:
            task = create_task(upload)
            job = await run_in_threadpool(service.job_runner.submit_job, task, owner, upload.file)
    return create_accepted_response(job)


def create_accepted_response(job: Job) -> Response:
    """Return a 202 with `job` as its body, and the job's URL as its Location."""
    headers = {"Location": f"/v1/jobs/{job.id}"}
    return Response(job.model_dump_json(), HTTPStatus.ACCEPTED, headers, "application/json")


async def run_while_connected(
    request: Request, function: Callable[[threading.Event], ResultT]
) -> ResultT:
    """Return `function(cancel_event)`, called on a thread.

    The event is set if the client disconnects or the server stops.
    """
    cancel_event = threading.Event()

    async def cancel_on_disconnect() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass
        cancel_event.set()

    disconnect_task = asyncio.create_task(cancel_on_disconnect())
    try:
        # A separate limiter keeps waiting searches from exhausting the threads of other routes.
        # Without `abandon_on_cancel`, anyio defers a cancellation until `function` returns.
        return await anyio.to_thread.run_sync(
            function, cancel_event, abandon_on_cancel=True, limiter=anyio.CapacityLimiter(1)
        )
    except CancelledError:
        if disconnect_task.done():
            raise ClientDisconnect from None
        raise
    finally:
        disconnect_task.cancel()
        cancel_event.set()


async def iterate_body_batches(request: Request) -> AsyncIterator[bytes]:
    """Yield the request body in batches of at least `_BATCH_BYTES`, and then the remainder."""
    batch = bytearray()
    async for chunk in request.stream():
        batch += chunk
        if len(batch) >= _BATCH_BYTES:
            yield bytes(batch)
            batch.clear()
    yield bytes(batch)
