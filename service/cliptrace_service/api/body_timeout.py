"""The minimum rate at which every request body must arrive."""

import asyncio
import time
from http import HTTPStatus

from fastapi import HTTPException
from starlette.types import Message, Receive

from cliptrace_service.rate_timeout import RateTimeout
from cliptrace_service.settings import Settings


def enforce_body_rate(receive: Receive, settings: Settings) -> Receive:
    """Wrap `receive` to raise a 408 for a body that stalls or stays below `min_upload_rate`.

    Only time spent waiting for the client counts. After the body, `receive` has no timeout.
    """
    timeout = RateTimeout(settings.upload_idle_s, settings.min_upload_rate)
    is_body_complete = False

    async def receive_with_timeout() -> Message:
        nonlocal is_body_complete
        if is_body_complete:
            return await receive()
        started_s = time.monotonic()
        try:
            async with asyncio.timeout(timeout.remaining_s):
                message = await receive()
        except TimeoutError:
            # FastAPI reports any other exception from reading a JSON body as a 400.
            raise HTTPException(
                HTTPStatus.REQUEST_TIMEOUT,
                f"The request body fell {settings.upload_idle_s:g} s behind the minimum upload "
                f"rate of {settings.min_upload_rate:,} bytes per second.",
            ) from None
        timeout.record_transfer(len(message.get("body", b"")), time.monotonic() - started_s)
        is_body_complete = not message.get("more_body", False)
        return message

    return receive_with_timeout
