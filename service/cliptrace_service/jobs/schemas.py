"""The API's representation of a job, and the webhook events.

Events are stored until they are delivered, so their types and field names are a stored format.
"""

from datetime import UTC, datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from cliptrace.core.records import Run
from cliptrace.operations.jobs import JobStatus
from cliptrace_service.jobs.tasks import JobResult
from cliptrace_service.problems import Problem


class Job(BaseModel):
    """An asynchronous operation. It continues after its request ends, and after a restart."""

    model_config = ConfigDict(from_attributes=True)

    id: str
    kind: str = Field(examples=["add_reference", "search"])
    status: JobStatus
    progress: float = Field(description="The completed fraction, from 0 to 1.")
    result: JobResult | None = Field(description="Set once the job has succeeded.")
    error: Problem | None = Field(description="Set once the job has failed.")
    failures: int = Field(description="The number of failed attempts. A server restart is not one.")
    owner: str = Field(description="The id of the key that submitted the job.")
    created_at: datetime
    finished_at: datetime | None


class Event(BaseModel):
    """The body of a webhook request, as the Standard Webhooks specification defines it."""

    type: Literal["job.finished", "run.matched"]
    timestamp: datetime = Field(default_factory=lambda: datetime.now(UTC))
    data: Job | Run
