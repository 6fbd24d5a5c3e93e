"""The response body of the job list."""

from pydantic import BaseModel

from cliptrace_service.jobs.schemas import Job


class JobPage(BaseModel):
    """A page of jobs."""

    items: list[Job]
    next_cursor: str | None
