"""File responses: a stored file with range support, and a CSV attachment."""

from pathlib import Path
from typing import Self

from fastapi import HTTPException
from fastapi.responses import FileResponse, Response
from starlette.datastructures import Headers
from starlette.types import Message, Receive, Scope, Send

from cliptrace.core.errors import NotFoundError

RANGE_ERRORS = ("bad_request", "range_not_satisfiable")


class CsvResponse(Response):
    """A CSV download."""

    media_type = "text/csv"

    @classmethod
    def from_text(cls, file_name: str, text: str) -> Self:
        """Return a response that a browser saves as `file_name`."""
        return cls(text, headers={"Content-Disposition": f'attachment; filename="{file_name}"'})


class RangedFileResponse(FileResponse):
    """Starlette's file response, with its plain-text errors converted to problem documents."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_checked_message(message: Message) -> None:
            """Send `message`, or raise `HTTPException` if it starts an error response."""
            if message["type"] == "http.response.start" and message["status"] >= 400:
                content_range = Headers(raw=message["headers"]).get("content-range")
                headers = {"Content-Range": content_range} if content_range else None
                raise HTTPException(
                    message["status"], "The Range header is malformed or not satisfiable.", headers
                )
            await send(message)

        try:
            await super().__call__(scope, receive, send_checked_message)
        except (FileNotFoundError, RuntimeError):
            if Path(self.path).exists():
                raise
            raise NotFoundError("The file was deleted during the request.") from None
