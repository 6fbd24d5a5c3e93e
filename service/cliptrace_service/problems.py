"""The table of error codes, shared by responses, failed jobs and the OpenAPI document."""

import errno
from dataclasses import dataclass
from http import HTTPStatus

import structlog
from pydantic import BaseModel, Field

from cliptrace.core.errors import CliptraceError, ResourceExhaustedError, StorageError

log = structlog.stdlib.get_logger(__name__)


class UnauthorizedError(CliptraceError):
    """The request has no valid key."""

    code = "unauthorized"


class OverloadedError(CliptraceError):
    """No search or upload slot is available to the caller."""

    code = "overloaded"


class StartingError(CliptraceError):
    """The workers have not finished their warm-up."""

    code = "starting"


@dataclass(frozen=True)
class ProblemType:
    """An error code's HTTP status and default detail. A job is retried if `is_transient`."""

    status: int
    default_detail: str
    is_transient: bool = False


PROBLEM_TYPES = {
    "bad_request": ProblemType(400, "The request cannot be parsed."),
    "unauthorized": ProblemType(401, "The key is missing, wrong or revoked."),
    "forbidden": ProblemType(403, "This needs an admin key."),
    "not_found": ProblemType(404, "There is no such thing, or it belongs to another key."),
    "method_not_allowed": ProblemType(405, "The route does not support this method."),
    "upload_stalled": ProblemType(408, "The request body stopped arriving, or arrived too slowly."),
    "conflict": ProblemType(409, "The collection changed during the operation.", is_transient=True),
    "limit_exceeded": ProblemType(413, "The input is past a limit, which the detail names."),
    "time_limit_exceeded": ProblemType(413, "The file took longer than the time limit."),
    "range_not_satisfiable": ProblemType(416, "The range lies outside the file."),
    "invalid_input": ProblemType(422, "A parameter or field is not valid."),
    "unreadable_media": ProblemType(422, "The file is not media, or nothing in it decodes."),
    "processing_failed": ProblemType(
        422, "The file stopped the process that read it.", is_transient=True
    ),
    "overloaded": ProblemType(429, "The queue is full.", is_transient=True),
    "internal_error": ProblemType(
        500, "The server failed. Its log has the cause.", is_transient=True
    ),
    "damaged_data": ProblemType(500, "The data folder is damaged: run `cliptrace check`."),
    "bad_data_folder": ProblemType(500, "The data directory cannot be used.", is_transient=True),
    "model_unavailable": ProblemType(
        501, "An optional model, or the extra that runs it, is missing."
    ),
    "starting": ProblemType(503, "The server is still loading.", is_transient=True),
    "cancelled": ProblemType(503, "The work was stopped before its end.", is_transient=True),
    "catalog_unavailable": ProblemType(503, "The catalog does not answer.", is_transient=True),
    "cluster_unavailable": ProblemType(503, "The cluster cannot run the tasks.", is_transient=True),
    "resource_exhausted": ProblemType(
        503, "The server is out of file descriptors or memory.", is_transient=True
    ),
    "disk_full": ProblemType(507, "The server's disk is full.", is_transient=True),
}

# RFC 9110's reason phrases, which `HTTPStatus` has only from Python 3.13 on.
_STATUS_TITLES = {
    413: "Content Too Large",
    416: "Range Not Satisfiable",
    422: "Unprocessable Content",
}


class Problem(BaseModel):
    """An RFC 9457 problem document."""

    type: str = Field(description="Always `about:blank`: `code` identifies the problem.")
    title: str = Field(description="The reason phrase of `status`.")
    status: int
    code: str = Field(
        description="A stable, machine-readable identifier.", examples=["unreadable_media"]
    )
    detail: str = Field(description="A human-readable explanation of this occurrence.")


def create_problem(code: str, detail: str | None = None) -> Problem:
    """Return the problem document for `code`, with `detail` or else the code's default."""
    problem_type = PROBLEM_TYPES[code]
    return Problem(
        type="about:blank",
        title=_STATUS_TITLES.get(problem_type.status) or HTTPStatus(problem_type.status).phrase,
        status=problem_type.status,
        code=code,
        detail=detail or problem_type.default_detail,
    )


def convert_to_problem(error: Exception) -> Problem:
    """Return the problem document for `error`.

    The message of a server-side error may contain paths, so it is logged and not returned.
    """
    if isinstance(error, OSError) and error.errno in (errno.EMFILE, errno.ENFILE):
        code = ResourceExhaustedError.code
    elif not isinstance(error, CliptraceError) or error.code not in PROBLEM_TYPES:
        code = "internal_error"
    elif isinstance(error, StorageError):
        code = error.code
    else:
        return create_problem(error.code, str(error))
    log.error("failure", code=code, exc_info=error)
    return create_problem(code)
