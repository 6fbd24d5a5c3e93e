"""The response body of the health check."""

from typing import Literal

from pydantic import BaseModel


class Health(BaseModel):
    """The status of a server that is ready."""

    status: Literal["ok"]
